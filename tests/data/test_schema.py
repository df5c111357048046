"""A run saves how its table was read, and reads every later one that way."""

import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import toy

import secondguess
from secondguess import SecondguessError
from secondguess.data.rows import Rows
from secondguess.data.user import UserFiles
from secondguess.files.answers import Answers
from secondguess.serving.reading import Reader
from secondguess.store.runs import Run

pytestmark = pytest.mark.usefixtures("no_report")
QUICK = ["calibration.folds=2"]
LOG = toy.log(240)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    rows = LOG.rename(columns={"text": "Message", "label": "intent", "prediction": "pred", "confidence": "prob"})
    rows = rows.assign(prob=100 * rows["prob"], sent=pd.date_range("2024-01-01", periods=len(rows)))
    folder = tmp_path_factory.mktemp("audited")
    return secondguess.audit(rows, output=folder, overrides=QUICK), rows, folder


def test_every_guess_is_saved(audited):
    saved = json.loads((audited[2] / "model/schema.json").read_text())
    assert [saved[role] for role in ("text", "label", "group", "time")] == ["Message", "intent", None, "sent"]
    (model,) = saved["models"].values()
    assert (model["prediction"], model["confidence"]) == ("pred", "prob")
    assert model["scales"] == {"confidence": ["percent", None]}


def test_columns_with_more_obvious_names_do_not_replace_those_of_the_run(audited):
    model, rows, _ = audited
    decoys = rows.assign(text="thanks", label="login", prediction="login", confidence=0.5)
    found, expected = model.predict_frame(decoys), model.predict_frame(rows)
    assert found["prediction"].tolist() == rows["pred"].tolist()
    assert found["confidence"].equals(expected["confidence"])
    assert model.evaluate(decoys)["accuracy"] == model.evaluate(rows)["accuracy"]


def test_a_text_may_go_by_an_obvious_name_later_but_a_models_columns_may_not(audited):
    model, rows, _ = audited
    renamed = rows.rename(columns={"Message": "text"}).assign(body="other words")
    assert model.predict(renamed) == model.predict(rows)
    with pytest.raises(SecondguessError, match="confidence in 'prob'"):
        model.predict(rows.rename(columns={"prob": "score"}))
    with pytest.raises(SecondguessError, match="needs that model's answers"):
        model.predict(rows.rename(columns={"pred": "answer"}))


def test_a_frame_is_read_as_it_is_and_its_copy_repeats_the_run(cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("secondguess.files.schema.open_table", None)
        secondguess.audit(LOG, output=tmp_path / "run", overrides=QUICK)
    assert "Metrics: identical" in cli("rerun", tmp_path / "run").out


def test_an_old_audit_is_read_by_its_config_and_its_saved_scale(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "saved/format_3_untidy/softmax", tmp_path / "run")
    rows = pd.DataFrame({"query": ["refund my invoice"], "pred": ["billing"], "prob": [0.75]})
    assert secondguess.load(run).predict(rows)[0].confidence == pytest.approx(0.75)
    with pytest.raises(SecondguessError, match="should be given as shares"):
        secondguess.load(run).predict(rows.assign(prob=75))


def codes(count, start=0):
    """One template, whose first number decides the label."""
    lines = np.random.default_rng(0).permutation(range(10_000, 100_000))[start : start + count]
    rows = [(f"error code {100 * (1 + n % 3)} on line {line}", "abc"[n % 3]) for n, line in enumerate(lines)]
    return pd.DataFrame(rows, columns=["text", "label"])


def test_texts_that_differ_in_their_digits_are_certified_and_evaluated_without_fold_digits(cli, tmp_path):
    overrides = ["model=lexical", "dataset.fold_digits=false", *QUICK]
    model = secondguess.fit(codes(1200), output=tmp_path / "run", overrides=overrides)
    new = codes(200, start=5000)
    assert model.evaluate(new)["rows"] == 200
    assert model.evaluate(codes(1200))["rows"] < 400  # The fitted rows are still known.
    new.to_csv(tmp_path / "new.csv", index=False)
    decided = pd.read_csv(io.StringIO(cli("predict", tmp_path / "run", tmp_path / "new.csv", "--max-error", 0.1).out))
    assert (decided["decision"] == "accept").mean() > 0.5
    assert [found.decision for found in model.predict(new["text"].tolist(), max_error=0.1)] == [*decided["decision"]]
    (bare,) = Reader(Run.open(tmp_path / "run"), SimpleNamespace(needs_answers=False, labels=[])).texts(["a 1", "a 2"])
    assert len(set(bare.hashes)) == 2


@pytest.mark.parametrize(("fold_digits", "groups"), [(True, 41), (False, 120)])
def test_rows_without_a_group_follow_fold_digits(tmp_path, fold_digits, groups):
    codes(120).assign(user=[f"u{n}" if n < 40 else "" for n in range(120)]).to_csv(tmp_path / "a.csv", index=False)
    source = UserFiles(name="file", path=str(tmp_path / "a.csv"), group="user", fold_digits=fold_digits)
    assert len(set(source.unsplit("classification", []).parts["train"].groups)) == groups


def test_dates_that_cannot_be_read_do_not_stop_a_run_that_did_not_ask_for_them(tmp_path):
    rows = LOG.assign(date=["01/02/2024", "02/01/2024"] * 120)
    secondguess.audit(rows, output=tmp_path, overrides=QUICK)
    assert "time" not in pd.read_parquet(tmp_path / "predictions.parquet")


def test_rows_keep_each_models_answers():
    rows = Rows(
        ["a", "b"], ["x", "y"], {"first": Answers(["x", "x"], np.array([0.1, 0.2])), "other": Answers(["y", ""])}
    )
    joined = Rows.join([rows.take([1]), rows])
    assert (joined.logged.confidence.tolist(), joined.answers["other"].answers) == ([0.2, 0.1, 0.2], ["", "y", ""])


@pytest.mark.parametrize(
    ("command", "override"),
    [
        ("label", "dataset.group=nosuch"),
        ("label", "ensemble.size=-4"),
        ("label", "dataset.test=more.csv"),
        ("label", "dataset.extract=maybe"),
        ("check-labels", "ensemble.size=3"),
        ("check-labels", "dataset.time=date"),
        ("check-labels", "dataset.group=nosuch"),
        ("check-labels", "model.dropout=0.1"),
    ],
)
def test_a_setting_takes_effect_or_is_refused(cli, few_tickets, tmp_path, command, override):
    flags = ["--folder", tmp_path / "rounds", "--max-error", 0.1] if command == "label" else []
    message = cli(command, few_tickets, override, *flags, fails=True).err
    assert any(part in message for part in override.split("="))
    assert not (tmp_path / "rounds").exists()
