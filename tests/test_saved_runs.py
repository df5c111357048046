"""What earlier releases saved must open, whole. Never regenerate a folder under `saved`."""

import json
import shutil
from pathlib import Path

import pytest
import toy

import secondguess
from secondguess import SecondguessError
from secondguess.confidence.scored import Scored
from secondguess.store.files import read_json
from secondguess.store.guarantees import load_certificate, load_held_out
from secondguess.store.runs import Run

SAVED = Path(__file__).parent / "saved"
CLASSIFIERS = [path.parent for path in sorted(SAVED.glob("format_*/*/manifest.json")) if path.parent.name != "rewriter"]


def assert_recorded(found, recorded, tolerance=1e-4):
    for prediction, expected in zip(found, recorded, strict=True):
        assert {key: getattr(prediction, key) for key in expected} == {
            key: pytest.approx(value, abs=tolerance) if isinstance(value, float) else value
            for key, value in expected.items()
        }


@pytest.mark.filterwarnings("ignore:An error rate")
@pytest.mark.parametrize("name", ["fused", "paper", "rewriter"])
def test_runs_of_format_1_give_their_recorded_answers(name, cli, tmp_path):
    folder = SAVED / "format_1" / name
    model, recorded = secondguess.load(folder), read_json(SAVED / "format_1/answers.json")[name]
    found = model.predict([row["text"] for row in recorded["predictions"]], max_error=0.1)
    assert_recorded(found, recorded["predictions"])
    if model.labels:
        assert model.explain(found[0].text).final == pytest.approx(recorded["final"], abs=1e-4)
    assert f"{Run.open(folder).metrics['accuracy']:.3f}" in cli("tables", folder, "--output", tmp_path).out


@pytest.mark.parametrize("name", ["fused", "paper", "rewriter"])
def test_runs_of_format_1_are_repeated_with_their_old_names(name, cli, no_report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_csv(tmp_path / "tickets_.csv", toy.tickets(1200))
    toy.write_csv(tmp_path / "pairs.csv", toy.corrections(600), ("source", "target"))
    # Another processor rounds otherwise. Then the metrics differ, and the exit status is 1.
    outcome = cli("rerun", SAVED / "format_1" / name, "--output", "again", fails=None)
    assert (outcome.code, "Data: identical" in outcome.out) == (int("Metrics: different" in outcome.out), True)
    old, new = Run.open(SAVED / "format_1" / name), Run.open(tmp_path / "again")
    assert new.predictions[["text", "label"]].equals(old.predictions[["text", "label"]])
    assert list(new.metrics["importance"]) == list(old.metrics["importance"])
    assert new.metrics["accuracy"] == pytest.approx(old.metrics["accuracy"], abs=0.05)


@pytest.mark.parametrize("name", ["fused", "audit", "transformer"])
def test_runs_of_format_2_give_their_recorded_answers(name):
    model, recorded = secondguess.load(SAVED / "format_2" / name), read_json(SAVED / "format_2/answers.json")
    found = model.predict(recorded["rows"], max_error=0.1, assurance=0.9, cover=0.99)
    assert_recorded(found, recorded[name])
    assert model.evaluate(recorded["rows"])["rows"] == len(found)


@pytest.mark.parametrize("name", ["cosine", "quick", "audit"])
def test_runs_of_format_3_give_their_recorded_answers(name, cli, tmp_path):
    folder, recorded = SAVED / "format_3" / name, read_json(SAVED / "format_3/answers.json")
    model = secondguess.load(folder)
    for asked, answers in zip(recorded["asked"], recorded[name], strict=True):
        assert_recorded(model.predict(recorded["rows"], **asked), answers, 1e-3)
    assert f"{Run.open(folder).metrics['accuracy']:.3f}" in cli("tables", folder, "--output", tmp_path).out


@pytest.mark.parametrize("name", ["softmax", "repeats"])
def test_untidy_runs_of_format_3_give_their_recorded_decisions(name):
    model, recorded = (
        secondguess.load(SAVED / "format_3_untidy" / name),
        read_json(SAVED / "format_3_untidy/answers.json"),
    )
    for asked, answers in zip(recorded["asked"], recorded[name], strict=True):
        assert_recorded(model.predict(recorded["rows"], **asked), answers)


@pytest.mark.parametrize("folder", CLASSIFIERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_saved_run_keeps_its_thresholds_and_can_be_certified_again(folder, tmp_path, monkeypatch):
    run = Run.open(folder)
    certificate, saved = load_certificate(run), run.metrics["guarantee"]
    assert certificate.lowest_rate() == saved["lowest_rate"]
    for rate in saved["rates"]:
        assert certificate.at(rate["max_error"]).thresholds == [rate["threshold"] or float("inf")]

    monkeypatch.setattr("secondguess.serving.recertifying.write_report", lambda *_: None)
    rows, later = toy.log(600, seed=21).assign(customer=range(600)), toy.log(100, seed=22)
    model = secondguess.load(folder)
    model.evaluate(rows, certify=tmp_path / "again")
    before, after = model.predict(later), secondguess.load(tmp_path / "again").predict(later, max_error=0.3, cover=0.9)
    assert [found.confidence for found in after] == [found.confidence for found in before]
    assert sum(found.decision == "accept" for found in after) > 50


def test_early_formats_say_what_they_lack():
    first, second = (secondguess.load(SAVED / name / "fused") for name in ("format_1", "format_2"))
    for model, asked in [
        (first, {"max_error": 0.05, "assurance": 0.5}),
        (first, {"cover": 0.9}),
        (second, {"recall": {"login": 0.9}}),
    ]:
        with pytest.raises(SecondguessError, match="--certify NEW_RUN"):
            model.predict("refund", **asked)
    with pytest.warns(UserWarning, match="lowest error rate"):
        assert first.predict("refund", max_error=0.001)[0].decision == "review"


@pytest.mark.parametrize(("name", "accepted"), [("fused", False), ("audit", True)])
def test_format_2_no_longer_trusts_the_copies_that_its_model_was_trained_on(name, accepted, tmp_path):
    run = Run.open(shutil.copytree(SAVED / "format_2" / name, tmp_path / name))
    fitted, saved = load_held_out(run).fitted[:1], read_json(run.folder / "model/guarantee.json")
    saved["repeats"] = [{"hash": int(fitted[0]), "stock": True, "copies": 500.0, "errors": 0.0, "lowest": 0.5}]
    (run.folder / "model/guarantee.json").write_text(json.dumps(saved))
    assert load_certificate(run).at(0.1).accepts(Scored.of(fitted, confidence=1, baseline=1)).tolist() == [accepted]
