import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import toy
from sklearn.metrics import roc_auc_score

import secondguess
from secondguess.store.runs import Run

NEW = [(f"{text} today", label) for text, label in toy.tickets(1200, seed=3)]
FOREIGN = toy.tickets(200, topics={"music": "song album play singer", "weather": "rain sun forecast cold"})
FORMAT_1 = Path(__file__).parents[1] / "saved/format_1/fused"


@pytest.fixture
def evaluate(cli, run, tmp_path):
    def call(rows, *flags, header=("text", "label"), of=run):
        file = toy.write_csv(tmp_path / "new.csv", rows, header)
        return json.loads(cli("evaluate", of, file, "--json", *flags).out)

    return call


def test_with_labels_it_agrees_with_predict(cli, evaluate, run, tmp_path):
    found = evaluate(NEW)
    rows = pd.read_csv(
        io.StringIO(cli("predict", run, tmp_path / "new.csv", "--max-error", 0.05, "--ignore-drift").out)
    )
    right, accepted = rows["prediction"] == rows["label"], rows["decision"] == "accept"
    assert found["rows"] > 0.99 * len(NEW)
    assert found["accuracy"] == pytest.approx(right.mean(), abs=0.003)
    assert found["estimated_accuracy"] == pytest.approx(right.mean(), abs=0.03)
    assert found["confidence"]["calibrated"]["auroc"] == pytest.approx(
        roc_auc_score(right, rows["confidence"]), abs=0.003
    )
    rate = found["guarantee"]["0.05"]
    assert (rate["accepted"], rate["error"]) == pytest.approx((accepted.mean(), 1 - right[accepted].mean()), abs=0.003)
    assert rate["verdict"] == "consistent"


def test_without_labels_it_finds_foreign_texts(evaluate):
    usual = [(text,) for text, _ in toy.tickets(500, seed=4)]
    assert not evaluate(usual, header=["text"])["drift"]["found"]
    found = evaluate(usual + [(text,) for text, _ in FOREIGN[:120]], header=["text"])
    assert found["drift"]["found"]
    assert "accuracy" not in found
    assert sum(one["line"] > 501 for one in found["strangest"]) > len(found["strangest"]) / 2


def test_a_broken_promise_is_said_first_and_texts_stay_text(cli, run, tmp_path):
    rows = [(f"{text} <script>", "login" if n % 4 else label) for n, (text, label) in enumerate(NEW)]
    shown = cli("evaluate", run, toy.write_csv(tmp_path / "a.csv", rows), "--html", tmp_path / "a.html").out
    assert shown.startswith("These rows contradict an error rate")
    page = (tmp_path / "a.html").read_text()
    assert ("<script>" in page, "&lt;script&gt;" in page) == (False, True)
    assert ("Pearson" in shown, "Pearson" in page) == (False, True)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        (NEW[:5], "Too few rows"),
        ([row for row in NEW if row[1] == "login"], "the same label"),
        (FOREIGN, "Every label is unknown"),
        (toy.tickets(2400), "fitted on their text"),
    ],
)
def test_it_says_what_it_cannot_tell(evaluate, rows, said):
    assert said in " ".join(evaluate(rows)["notes"])


def test_certify_gives_an_old_run_the_new_flags(cli, evaluate, tmp_path):
    old, file = shutil.copytree(FORMAT_1, tmp_path / "old"), toy.write_csv(tmp_path / "few.csv", NEW[:50])
    for flags in (("--cover", 0.9), ("--max-error", 0.1, "--assurance", 0.5)):
        assert "--certify" in cli("predict", old, file, *flags, fails=True).err
    evaluate(NEW, "--certify", tmp_path / "new", of=old)
    before, after = (secondguess.load(tmp_path / name) for name in ("old", "new"))
    texts = [text for text, _ in NEW[:50]]
    assert after.predict(texts) == before.predict(texts)
    assert all(
        one.prediction in one.candidates for one in after.predict(texts, max_error=0.1, assurance=0.5, cover=0.9)
    )
    assert Run.open(tmp_path / "new").metrics["guarantee"]["rows"] == len(NEW)
    assert "is taken" in cli("evaluate", old, file, "--certify", tmp_path / "new", fails=True).err


def test_the_training_file_cannot_certify_again(cli, run, tickets, tmp_path, evaluate):
    before = Run.open(run).metrics["guarantee"]["rows"]
    evaluate(toy.tickets(2400), "--certify", tmp_path / "again")
    assert Run.open(tmp_path / "again").metrics["guarantee"]["rows"] == before


def test_drift_advises_certifying_unless_that_is_being_done(evaluate, tmp_path):
    for flags in ((), ("--certify", tmp_path / "new")):
        notes = " ".join(evaluate(NEW[:200] + FOREIGN, *flags)["notes"])
        assert "These texts differ" in notes
        assert ("--certify" in notes) == (not flags)


def test_a_file_without_rows_is_refused_before_near_copies_are_grouped(cli, train, few_tickets, tmp_path):
    run = train("model=lexical", "dataset.group=similar", file=few_tickets, small=False)
    assert "has no rows" in cli("evaluate", run, toy.write_csv(tmp_path / "a.csv", []), fails=True).err
