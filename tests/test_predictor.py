import dataclasses
import math
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import toy

import secondguess
from secondguess import SecondguessError

ODD = ["", "   \n", "zzz qqq", "?!", "\ud800", "我的卡", "refund " * 600]


@pytest.mark.parametrize("overrides", [(), ("features=paper", "calibrator=gbdt")])
def test_a_loaded_run_gives_its_saved_answers_in_any_batch(train, run, overrides):
    folder = train(*overrides) if overrides else run
    saved, model = pd.read_parquet(folder / "predictions.parquet").head(25), secondguess.load(folder)
    for found in (model.predict([*saved["text"], *ODD])[:25], [model.predict(text)[0] for text in saved["text"]]):
        assert [one.label for one in found] == saved["prediction"].tolist()
        assert [one.confidence for one in found] == pytest.approx(saved["confidence"].tolist(), abs=1e-4)
        assert [one.novelty for one in found] == pytest.approx(saved["novelty"].tolist(), abs=1e-4)
    for text in [*ODD, "My PARCEL is late, again!"]:
        explanation = model.explain(text, passes=3)
        assert 0 <= explanation.confidence <= 1
        for name, value in explanation.final.items():
            assert math.isfinite(value)
            assert explanation.empty[name] + sum(getattr(word, name) for word in explanation.words) == pytest.approx(
                value
            )


def test_a_default_run_predicts_without_importing_torch(run):
    """300 texts make several chunks, which go through the thread pool."""
    script = (
        "import sys, secondguess\n"
        "model = secondguess.load(sys.argv[1])\n"
        "print(model.predict(['refund my payment'] + [f'late {n}' for n in range(300)], top=2)[0].confidence)\n"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, run], text=True)
    assert float(printed) == pytest.approx(secondguess.load(run).predict("refund my payment")[0].confidence, abs=1e-5)


def test_a_loaded_run_builds_its_networks_after_its_folder_is_gone(run, tmp_path):
    model = secondguess.load(shutil.copytree(run, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy")
    assert model.explain("refund", passes=2).final == secondguess.load(run).explain("refund", passes=2).final


def test_relevance_is_for_the_predicted_class_unless_another_is_named(run):
    model, text = secondguess.load(run), "Please: REFUND my payment"
    own, other = model.explain(text), model.explain(text, "login", pool=True)
    assert (own.label, own.members, other.label, other.members) == ("billing", [0], "login", [0, 1])
    assert [text[word.start : word.end] for word in own.words] == ["Please", ":", "REFUND", "my", "payment"]
    assert own.words[2].relevance > 0 > other.words[2].relevance
    assert sum(one["epistemic"] for one in own.by_class.values()) == pytest.approx(own.final["epistemic"])
    assert "REFUND</span>" in own._repr_html_()


def test_the_explanation_says_what_was_not_read_and_when_it_was_overruled(run):
    model = secondguess.load(run)
    long = model.explain("late " * 400 + "the end", passes=2)
    assert (long.unread, long.notes[:1]) == ([(1999, 2007)], ["The networks read only the first 400 words."])
    overruled = [
        model.explain(word, passes=2) for word in ("refunds invoices", "parcels couriers", "passwords accounts")
    ]
    assert [one.prediction for one in overruled] == ["billing", "delivery", "login"]  # The RNN knows none of the words.
    assert sum("second opinion changed the answer" in " ".join(one.notes) for one in overruled) == 2


def test_mistakes_get_a_message(run, train, few_tickets):
    model, uncertified = secondguess.load(run), secondguess.load(train("dataset.certify=0", file=few_tickets))
    assert model.predict([]) == []
    for call, message in [
        (lambda: model.explain("x", "Billing"), "nearest are: billing"),
        (lambda: model.explain("x", passes=-1), "passes"),
        (lambda: model.predict([None]), "must be a string"),
        (lambda: model.predict(["x" * 1_000_001]), "at most 1,000,000"),
        (lambda: model.predict(["x"], max_error=2), "0.02 for 2%"),
        (lambda: uncertified.predict(["x"], max_error=0.1), "dataset.certify=0.5"),
    ]:
        with pytest.raises(SecondguessError, match=message):
            call()


def test_python_warns_of_all_that_the_command_line_prints(run, cli, tmp_path):
    file = toy.write_csv(tmp_path / "new.csv", [[f"zzz {text}"[:12]] for text, _ in toy.tickets(300, seed=5)], ["text"])
    printed = cli("predict", run, file, "--precision", "billing=0.9", "login=0.9999").err.splitlines()
    assert any("may be wrong at any rate" in line for line in printed)
    model, asked = secondguess.load(run), {"precision": {"billing": 0.9, "login": 0.9999}}
    for call in (
        lambda: model.predict(pd.read_csv(file)["text"], **asked),
        lambda: model.predict_frame(pd.read_csv(file), **asked),
        lambda: model.predict_file(file, tmp_path / "decided.csv", **asked),
    ):
        with pytest.warns(UserWarning, match=".") as caught:
            call()
        assert [str(warning.message) for warning in caught] == printed
        assert {warning.filename for warning in caught} == {__file__}


def test_a_prediction_always_has_the_same_fields(run):
    model = secondguess.load(run)
    plain, full = model.predict("refund")[0], model.predict("refund", max_error=0.05, top=2, cover=0.9)[0]
    fields = [
        "text",
        "prediction",
        "confidence",
        "novelty",
        "decision",
        "suggestion",
        "top",
        "candidates",
        "spot_check",
    ]
    assert list(dataclasses.asdict(plain)) == list(dataclasses.asdict(full)) == fields
    assert (plain.top, len(full.top)) == (None, 2)
