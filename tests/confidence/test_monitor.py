import json

import numpy as np
import pytest

from secondguess.confidence.certification import Reference
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.scored import Scored
from secondguess.data.copies import text_hashes
from secondguess.evaluation.monitor import Monitor

WORDS = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(2000)]
GUARANTEE = Guarantee(0.95, 200, [0.9, 0.5], [0.5, 1.0], [0.015, 0.04])
HELD_OUT = Scored.of(WORDS[1000:1200], [0.95, 0.65] * 100, np.arange(200) >= 20, novelty=np.linspace(0, 1, 200))
REFERENCE = Reference(HELD_OUT, np.sort(text_hashes(["trained on 1"])))


def summary(texts, correct=None, labels=None, novelty=None, chunk=1000, reference=REFERENCE):
    monitor = Monitor(reference, GUARANTEE, ["a", "b"])
    rows = Scored.of(texts, np.resize([0.95, 0.65], len(texts)), correct, novelty=novelty)
    for start in range(0, len(texts), chunk):
        part = slice(start, start + chunk)
        monitor.add(texts[part], rows.take(part), labels and labels[part], range(len(texts))[part])
    return json.loads(json.dumps(monitor.summary(), allow_nan=False))


def test_without_labels(tmp_path):
    REFERENCE.save(tmp_path)
    found = summary([*WORDS[:200], "Trained on 22"], novelty=np.linspace(0, 1, 201), reference=Reference.load(tmp_path))
    assert (found["rows"], found["fitted_rows"], found["drift"]["found"]) == (200, 1, False)
    assert found["estimated_accuracy"] == pytest.approx(0.9)  # 0.8, and the 0.1 that the held-out rows did better
    assert [entry["line"] for entry in found["strangest"]] == list(range(199, 189, -1))
    assert "accuracy" not in found


@pytest.mark.parametrize(("wrong", "counted"), [(10, 300), (40, 400)])
def test_fitted_rows_count_only_if_they_are_clearly_wrong_more_often(wrong, counted):
    reference = Reference(HELD_OUT, np.sort(text_hashes(WORDS[:100])))
    correct = np.append(np.arange(100) >= wrong, np.arange(300) >= 24)
    found = summary(WORDS[:400], correct, reference=reference)
    assert (found["rows"], "so they count too" in found["notes"][0]) == (counted, counted == 400)
    assert len(reference.certification_set(Scored.of(WORDS[:400], 0.9, correct)).held_out) == counted


def test_drift_warns_of_the_estimate():
    found = summary(WORDS[:200], novelty=1.0)
    assert found["drift"]["found"]
    assert "probably too high" in found["notes"][0]


def test_verdicts():
    wrong = (np.arange(400) < 20) & (np.arange(400) % 2 == 0)  # ten of the 200 confident rows
    found = summary(WORDS[:400], ~wrong)
    assert found["accuracy"] == 0.975
    assert {rate: [one["accepted"], one["error"], one["verdict"]] for rate, one in found["guarantee"].items()} == {
        "0.01": [0, None, "not certified"],
        "0.02": [0.5, 0.05, "contradicted"],
        "0.05": [1, 0.025, "consistent"],
    }


def test_copies_contradict_nothing_but_are_pointed_out():
    found = summary(WORDS[:400] + ["wrong"] * 100, np.arange(500) < 400)
    assert (found["guarantee"]["0.05"]["error"], found["guarantee"]["0.05"]["verdict"]) == (0.2, "consistent")
    assert "copies of a few texts" in found["notes"][-1]


def test_chunks_change_nothing():
    random = np.random.default_rng(0)
    text = random.integers(100, size=300)
    arguments = [WORDS[n] for n in text], random.random(300) < 0.9, ["a", "b", "c"] * 100, np.minimum(text / 80, 1)
    whole = summary(*arguments)
    assert summary(*arguments, chunk=7) == whole
    assert len({entry["text"] for entry in whole["strangest"]}) == 10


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
    found = summary(["trained on 1"], reference=Reference(HELD_OUT, None))
    assert found["rows"] == 1
    assert "cannot be left out" in found["notes"][0]
