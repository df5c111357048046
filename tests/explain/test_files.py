import json

import pytest
import toy

import secondguess


def test_every_row_of_a_file_is_explained(cli, run, tmp_path):
    texts = ["refund my invoice", "", "my parcel is late"]
    file = toy.write_csv(tmp_path / "new.csv", enumerate(texts), ["id", "text"])
    found = [json.loads(line) for line in cli("explain", run, "--file", file, "--json", "--passes", 2).out.splitlines()]
    assert found == [json.loads(cli("explain", run, "--json", "--passes", 2, text).out) for text in texts]
    assert [row.text for row in secondguess.load(run).explain(file=file, passes=0)] == texts
    assert "--file" in cli("explain", run, file, fails=True).err
    assert "either" in cli("explain", run, fails=True).err


def test_an_audit_explains_the_logged_answer(cli, no_report, tmp_path):
    model = secondguess.audit(toy.log(150), output=tmp_path / "run", overrides=["calibration.folds=2"])
    file = toy.write_csv(
        tmp_path / "new.csv", [("refund my invoice", "login", 0.6)], ["text", "prediction", "confidence"]
    )
    found = json.loads(cli("explain", tmp_path / "run", "--file", file, "--json").out)
    (predicted,) = model.predict({"text": ["refund my invoice"], "prediction": ["login"], "confidence": [0.6]})
    assert (found["class"], found["runner_up"], predicted.suggestion) == ("login", "billing", "billing")
    assert found["confidence"] == pytest.approx(predicted.confidence)
    assert found["words"][0]["support"] < 0
