import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toy

import secondguess
from secondguess import SecondguessError
from secondguess.store.runs import Run

SAVED = Path(__file__).parents[1] / "saved"


def log(count, seed=0):
    """The model takes most rows of a rare class for billing, is sure of it, and their texts hardly give them away."""
    rows, random = toy.log(count, seed), np.random.default_rng(seed)
    rare = (rows["label"] == "billing") & (random.random(count) < 0.07)
    return rows.assign(label=rows["label"].mask(rare, "fraud"))


NEW = log(3000, seed=1)


@pytest.fixture(scope="module")
def audited(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("by_class")
    log(2400).assign(day=pd.date_range("2024-01-01", periods=2400, freq="h")).to_csv(folder / "log.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    return folder / "run", folder / "new.csv", cli("audit", folder / "log.csv", f"hydra.run.dir={folder / 'run'}")


def test_the_decision_comes_first_and_names_the_class_that_is_missed(audited):
    first, *lines = audited[2].out.splitlines()
    assert first.startswith("At most 5% errors: accept")
    lead = "\n".join(lines[: lines.index("")])
    assert "rows of 'fraud' are accepted under another answer" in lead
    assert "--recall fraud=0.95" in lead
    assert lead.endswith("NEW_FILE --max-error 0.05")
    assert "Pearson" not in lead


def test_the_report_has_precision_recall_and_periods(audited):
    page, rows = (audited[0] / "report.html").read_text(), Run.open(audited[0]).predictions
    said, true = (rows["correct"][rows[column] == "login"] for column in ("prediction", "label"))
    cells = "".join(f"<td>{f'{100 * one.mean():.1f}'.removesuffix('.0')}% of {len(one)}</td>" for one in (said, true))
    assert f"<td>login</td>{cells}" in page
    assert "Accuracy by period" in page
    assert "<td>2024-01-01 to" in page


def test_precision_and_recall_hold_on_new_rows_and_evaluate_checks_them(cli, audited):
    asked = ["--precision", "LOGIN=0.97", "delivery=0.9", "--recall", "billing=0.97", "--max-error", 0.1]
    found = pd.read_csv(io.StringIO(cli("predict", audited[0], *asked, audited[1]).out))
    accepted, wrong = found["decision"] == "accept", found["prediction"] != found["label"]
    errors = [
        wrong[accepted].mean(),
        *(wrong[accepted & (found["prediction"] == name)].mean() for name in ("login", "delivery")),
    ]
    errors.append((wrong & accepted)[found["label"] == "billing"].mean())
    assert np.less(errors, np.add([0.1, 0.03, 0.1, 0.03], 0.012)).all()  # two standard errors of these rows
    assert accepted.mean() > 0.7
    model = secondguess.load(audited[0])
    keywords = {"max_error": 0.1, "precision": {"login": 0.97, "delivery": 0.9}, "recall": {"billing": 0.97}}
    assert model.predict_frame(NEW, **keywords)["decision"].tolist() == found["decision"].tolist()
    checked = json.loads(cli("evaluate", *audited[:2], *asked, "--json").out)["promises"]
    assert checked == model.evaluate(NEW, **keywords)["promises"]
    assert [one["error"] for one in checked] == pytest.approx(errors, abs=0.003)
    assert {one["verdict"] for one in checked} == {"consistent"}
    swapped = NEW.assign(label=NEW["label"].mask(NEW.index % 5 == 0, "billing"))
    assert [one["verdict"] for one in model.evaluate(swapped, **keywords)["promises"]] == ["contradicted"] * 4


def test_what_cannot_be_certified_goes_to_review_and_says_how_many_rows_it_takes(audited):
    model = secondguess.load(audited[0])
    with pytest.warns(
        UserWarning, match="every answer but 'fraud' goes to review. It takes at least 59 .* of that class"
    ):
        assert set(model.predict_frame(NEW, recall={"fraud": 0.95})["decision"]) == {"review"}
    with pytest.warns(UserWarning, match="every answer 'login' goes to review. It takes at least 598"):
        found = model.predict_frame(NEW, precision={"login": 0.995}, max_error=0.1)
    shares = (found["decision"] == "accept").groupby(found["prediction"]).mean()
    assert (shares["login"], shares["delivery"] > 0.7) == (0, True)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"recall": {"frod": 0.9}}, "nearest are: fraud"),
        ({"precision": {"login": 98}}, "between 0 and 1"),
        ({"recall": 0.9}, "must map"),
    ],
)
def test_a_wrong_promise_is_refused(audited, asked, message):
    with pytest.raises(SecondguessError, match=message):
        secondguess.load(audited[0]).predict(NEW, **asked)


def test_an_older_run_is_told_how_to_get_them(cli, audited, tmp_path):
    old = SAVED / "format_2/audit"
    assert "--certify NEW_RUN" in cli("predict", old, audited[1], "--recall", "login=0.9", fails=True).err
    cli("evaluate", old, audited[1], "--certify", tmp_path / "new")
    assert ",accept," in cli("predict", tmp_path / "new", audited[1], "--recall", "login=0.9").out


def test_label_sets_cover_the_reviewed_rows_too_and_hold_the_answer(audited):
    found = secondguess.load(audited[0]).predict_frame(NEW, max_error=0.05, cover=0.9)
    covered = found.apply(lambda row: row["label"] in row["candidates"], axis=1).groupby(found["decision"]).mean()
    assert covered.min() > 0.86
    assert all(row.prediction in row.candidates for row in found.itertuples())


def test_rows_that_lost_their_confidence_go_to_review_in_older_runs_too(cli, audited, tmp_path):
    NEW.assign(confidence=np.nan)[:200].to_csv(tmp_path / "empty.csv", index=False)
    for run in (audited[0], SAVED / "format_2/audit"):
        outcome = cli("predict", run, tmp_path / "empty.csv", "--max-error", 0.1)
        assert (",accept," in outcome.out, "no such row was certified: 200" in outcome.err) == (False, True)


def test_our_own_decisions_are_evaluated_by_the_models_confidence(cli, audited, tmp_path):
    assert "unlike" not in cli("predict", *audited[:2], "--max-error", 0.05, "--output", tmp_path / "decided.csv").err
    theirs, ours = (cli("evaluate", audited[0], file, "--json").out for file in (audited[1], tmp_path / "decided.csv"))
    assert json.loads(ours) == json.loads(theirs)
    decided = pd.read_csv(tmp_path / "decided.csv")
    corrected = decided.assign(label=decided["label"].where(decided["decision"] == "review", decided["prediction"]))
    corrected.to_csv(tmp_path / "corrected.csv", index=False)
    assert "stop dead" in cli("evaluate", audited[0], tmp_path / "corrected.csv").out


def test_certifying_on_the_most_confident_rows_promises_nothing_of_the_others(cli, audited, tmp_path):
    sure = NEW["confidence"] > 0.85
    NEW[sure].to_csv(tmp_path / "sure.csv", index=False)
    cli("evaluate", audited[0], tmp_path / "sure.csv", "--certify", tmp_path / "new")
    outcome = cli("predict", tmp_path / "new", audited[1], "--max-error", 0.1, "--ignore-drift")
    accepted = pd.read_csv(io.StringIO(outcome.out))["decision"] == "accept"
    assert (accepted[~sure].any(), accepted[sure].mean() > 0.9) == (False, True)
    assert "unlike those" in cli("predict", tmp_path / "new", audited[1], "--cover", 0.9).err
    NEW.assign(label=NEW["label"].where(sure)).to_csv(tmp_path / "partly.csv", index=False)
    refusal = cli("evaluate", audited[0], tmp_path / "partly.csv", "--certify", tmp_path / "other", fails=True).err
    assert ("secondguess label" in refusal, (tmp_path / "other").exists()) == (True, False)


def test_certifying_on_near_copies_warns_once(cli, audited, tmp_path):
    pd.concat([NEW[:300], NEW[:300].assign(text="Re: " + NEW["text"])]).to_csv(tmp_path / "threads.csv", index=False)
    outcome = cli("evaluate", audited[0], tmp_path / "threads.csv", "--certify", tmp_path / "new")
    assert outcome.out.count("are near copies") == 1


def test_no_accepted_row_is_no_verdict(audited):
    doubtful = NEW.assign(confidence=0.01)[:50]
    assert secondguess.load(audited[0]).evaluate(doubtful)["guarantee"]["0.05"]["verdict"] == "untested"
