"""What `evaluate` makes of scored rows."""

import json

import numpy as np
import pytest
import toy
from made_up import scored

import secondguess
from secondguess.classifiers.outputs import class_numbers
from secondguess.data.copies import text_hashes
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut
from secondguess.serving import findings
from secondguess.serving.recertifying import recertified
from secondguess.serving.scored_file import ScoredFile

WORDS = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(2000)]
# The 400 confident rows are right, which proves 1%. All 800 have 20 errors, which proves 5%.
CERTIFYING = scored(WORDS[1200:], [0.95] * 400 + [0.65] * 400, np.arange(800) < 780)
CERTIFICATE = Certificate(HeldOut(CERTIFYING, None), Forecast([0.9, 0.5], [0.001, 0.03]), 0.95)
HELD_OUT = scored(WORDS[1000:1200], [0.95, 0.65] * 100, np.arange(200) >= 20, novelty=np.linspace(0, 1, 200))
REFERENCE = HeldOut(HELD_OUT, np.sort(text_hashes(["trained on 1"])))


def summary(texts, correct=None, labels=None, novelty=None, reference=REFERENCE):
    classes = class_numbers(["a", "b"], labels or np.resize(["a", "b"], len(texts)))
    rows = scored(texts, np.resize([0.95, 0.65], len(texts)), correct, novelty=novelty, labels=classes)
    found = findings.summary(ScoredFile(reference, rows), CERTIFICATE, None, ["a", "b"])
    return json.loads(json.dumps(found, allow_nan=False))


def test_without_labels():
    found = summary([*WORDS[:200], "Trained on 22"], novelty=np.linspace(0, 1, 201))
    assert (found["rows"], found["fitted_rows"], found["drift"]["found"]) == (200, 1, False)
    assert found["estimated_accuracy"] == pytest.approx(0.9)  # 0.8, and the 0.1 that the held-out rows did better
    assert "accuracy" not in found


@pytest.mark.parametrize(("wrong", "counted"), [(10, 300), (40, 400)])
def test_fitted_rows_count_only_if_they_are_clearly_wrong_more_often(wrong, counted):
    reference = HeldOut(HELD_OUT, np.sort(text_hashes(WORDS[:100])))
    correct = np.append(np.arange(100) >= wrong, np.arange(300) >= 24)
    found = summary(WORDS[:400], correct, reference=reference)
    assert (found["rows"], "so they count too" in found["notes"][0]) == (counted, counted == 400)
    assert recertified(ScoredFile(reference, scored(WORDS[:400], 0.9, correct)), None, 0.95).size == counted


def test_drift_warns_of_the_estimate():
    found = summary(WORDS[:200], novelty=1.0)
    assert found["drift"]["found"]
    assert "probably too high" in found["notes"][0]


def test_verdicts():
    wrong = (np.arange(400) < 20) & (np.arange(400) % 2 == 0)  # ten of the 200 confident rows
    found = summary(WORDS[:400], ~wrong)
    assert found["accuracy"] == 0.975
    assert {rate: [one["accepted"], one["error"], one["verdict"]] for rate, one in found["guarantee"].items()} == {
        "0.01": [0.5, 0.05, "contradicted"],
        "0.02": [0.5, 0.05, "contradicted"],
        "0.05": [1, 0.025, "consistent"],
    }


def test_copies_contradict_nothing_but_are_pointed_out():
    found = summary(WORDS[:400] + ["wrong"] * 100, np.arange(500) < 400)
    assert (found["guarantee"]["0.05"]["error"], found["guarantee"]["0.05"]["verdict"]) == (0.2, "consistent")
    assert "copies of a few texts" in found["notes"][-1]


def test_the_strangest_texts_are_found_across_batches(run):
    texts = [text for text, _ in toy.tickets(5000, seed=9)]
    texts[10], texts[4500], texts[4600] = "zzz qqq", "yyy www", "ZZZ  qqq"
    model = secondguess.load(run)
    strangest = model.evaluate(texts)["strangest"]
    assert {("zzz qqq", 11), ("yyy www", 4501)} <= {(entry["text"], entry["line"]) for entry in strangest}
    assert len({entry["text"].lower() for entry in strangest}) == 10
    assert strangest[-1]["novelty"] >= np.quantile([found.novelty for found in model.predict(texts)], 0.99)


@pytest.mark.parametrize(
    ("arguments", "note"),
    [
        ((WORDS[:5], True, list("ababa")), "Drift cannot be told"),
        ((WORDS[:5], True, list("ababa")), "cannot tell the rate"),
        ((WORDS[:50], True, ["a"] * 50), "the same label"),
        ((WORDS[:50], False, ["z"] * 50), "Every label is unknown"),
        ((WORDS[:3], [1, 1, 0], list("abz")), "count as errors: 1"),
        ((WORDS[:3], [1, 1, np.nan], ["a", "b", None]), "without a label, left out of accuracy and the verdicts: 1"),
        ((["trained on 5"], True, ["a"]), "No row is left"),
        (([],), "No row is left"),
    ],
)
def test_it_says_what_it_cannot_tell(arguments, note):
    assert note in " ".join(summary(*arguments)["notes"])


def test_a_format_1_run_cannot_leave_fitted_texts_out():
    found = summary(["trained on 1"], reference=HeldOut(HELD_OUT, None))
    assert found["rows"] == 1
    assert "cannot be left out" in found["notes"][0]
