import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from secondguess import SecondguessError
from secondguess.confidence.certification import CertificationSet, Reference
from secondguess.confidence.guarantee import Guarantee, recertify
from secondguess.confidence.sample_size import estimate_sample_size
from secondguess.confidence.scored import Scored
from secondguess.evaluation.decisions import decisions
from secondguess.report.guarantee_text import answers, out_of_reach
from secondguess.risk.bounds import lower_bound, upper_bound
from secondguess.risk.counts import Counts
from secondguess.risk.search import ThresholdGrid
from secondguess.store.runs import Run

TESTS = Path(__file__).parents[1]
FILES = runpy.run_path(str(TESTS.parent / "scripts" / "simulated_files.py"))
TEXTS, NOTHING, NO_HASHES = FILES["TEXTS"], Scored.join([]), np.array([], dtype=np.uint64)
ONE_THRESHOLD = ThresholdGrid([0.5], [1.0], [0.01])


def rows(count, errors=0, start=0):
    return Scored.of(TEXTS[start : start + count], 0.9, np.arange(count) >= errors)


def copies(text, count, errors=0, confidence=0.9):
    return Scored.of([text] * count, confidence, np.arange(count) >= errors)


def certify(held_out, fitted=NOTHING, plan=ONE_THRESHOLD):
    return Guarantee.fit(plan, CertificationSet.gather(held_out, fitted, 3000), 0.95)


@pytest.mark.parametrize(
    "kind",
    [
        "hard_texts_repeat",
        "pasted_twice",
        "three_raters",
        "templates",
        "dev_overlaps_train",
        "hard_stock_text",
        "mixed",
    ],
)
def test_the_promise_holds_on_untidy_files(kind):
    asks = [(0.05, 0.95), (0.1, 0.95), (0.05, 0.8), (0.1, 0.8), (0.2, 0.5)]
    outcomes = FILES["simulate"](kind, 480, 200, asks)
    for (_, assurance), outcome in zip(asks, outcomes, strict=True):
        assert round(200 * outcome["broken"]) <= binom.ppf(0.99, 200, 1 - assurance)
    assert outcomes[-1]["accepted"] > 0.25  # It is not bought by accepting nothing.


def test_the_bounds_are_clopper_and_pearsons():
    assert upper_bound(0, 299, 0.95) < 0.01 < upper_bound(0, 298, 0.95)
    assert [lower_bound(7, 90, 0.95), upper_bound(7, 90, 0.95)] == pytest.approx(binomtest(7, 90).proportion_ci(0.9))
    assert upper_bound([0, 3], [0, 3], 0.95).tolist() == [1, 1]


def test_effective_sizes_worked_by_hand():
    easy = Counts.of(Scored.join([rows(6, errors=1), copies("easy", 4)]).views(), [0.5])  # Σw² / Σw = 22 / 10
    assert [*easy.errors[:, 0], *easy.rows[:, 0]] == pytest.approx([1, 1 / 2.2, 7, 10 / 2.2])
    hard = Counts.of(
        Scored.join([rows(6), copies("hard", 4, 4, 0.6)]).views(), [0.8, 0.5]
    )  # Σe² / Σe = 4, also above it
    assert (hard.errors.tolist(), hard.rows.tolist()) == ([[0, 1], [0, 1]], [[6, 7], [1.5, 2.5]])


def test_each_rater_is_as_likely_to_count_whatever_the_order():
    rated = Scored.of(TEXTS[:3000].repeat(3), 0.9, np.tile([1, 1, 0], 3000))
    assert rated.deduplicated().correct.mean() == pytest.approx(2 / 3, abs=0.025)
    assert np.array_equal(rated.deduplicated().correct, rated.take(np.arange(9000)[::-1]).deduplicated().correct)


def test_the_start_suits_the_rate():
    """The most confident rows are too few to prove 1%, and the laxest threshold has too many errors for 2%."""
    plan = ThresholdGrid([0.99, 0.9, 0.5], [0.1, 0.5, 1.0], [0.0001, 0.004, 0.1])
    assert [plan.likeliest(rate, 0.95, 1000) for rate in (0.01, 0.02, 0.5)] == [1, 1, 2]
    assert plan.likeliest(0.005, 0.95, 20_000) == 0


def test_less_assurance_certifies_a_lower_rate():
    guarantee = certify(rows(100))  # 1 − 0.05^(1/100) = .0295, and 1 − 0.5^(1/100) = .0069
    assert (guarantee.lowest_rate(), guarantee.lowest_rate(0.5)) == (0.03, 0.007)
    assert (guarantee.threshold(0.02), guarantee.threshold(0.02, 0.5)) == (None, 0.5)
    for rate, assurance in ((2, 0.9), (0.1, 95), (0.1, float("nan"))):
        with pytest.raises(SecondguessError, match="between 0 and 1"):
            guarantee.threshold(rate, assurance)


def test_ineligible_rows_neither_certify_nor_pass():
    guarantee = certify(Scored.of(TEXTS[:200], 0.9, np.arange(200) < 100, eligible=np.arange(200) < 100))
    assert guarantee.rule(0.03).share == 0.5
    assert guarantee.accept(["a", "b", "c"], [0.9, 0.9, 0.4], 0.03, eligible=[1, 0, 1]).tolist() == [True, False, False]


def test_repeated_texts_answer_for_themselves(tmp_path):
    fitted = [copies("order 1", 500, 2, 0.3), copies("unproven", 40), copies("wrong", 5, 2), copies("right", 5)]
    certify(Scored.join([rows(400), copies("held out", 500, 100)]), Scored.join(fitted)).save(tmp_path)
    guarantee = Guarantee.load(tmp_path)
    texts = ["ORDER  77", "order 1", "unproven", "wrong", "right", "held out", "new"]
    accepted = guarantee.accept(texts, [0.3, 0.1, 0.9, 0.9, 0.9, 0.9, 0.9], 0.05)
    assert accepted.tolist() == [True, False, False, False, True, False, True]
    assert guarantee.rows == 400
    assert guarantee.accept(texts, [0.9] * 7, 0.5, 0.9).all()


def test_pasting_twice_proves_no_stock_text():
    for stock, proven in ((120, False), (240, True)):  # At 5% with a risk of 1% it takes 90 rows.
        guarantee = certify(Scored.join([rows(400), rows(400)]), copies("stock", stock))
        assert guarantee.accept(["stock"], [0.9], 0.05).tolist() == [proven]


def test_nothing_but_templates_certifies_nothing_and_says_why():
    guarantee = certify(Scored.of([f"order {n}" for n in range(700)], 0.9, True))
    assert not guarantee.accept(["order 1", "new"], [1, 1], 0.5).any()
    assert "copies of a few texts" in answers(decisions(guarantee, rows(5), True, NO_HASHES))[0]
    assert "copies of a few texts" in out_of_reach(guarantee, 0.5)


def test_a_rate_out_of_reach_gets_an_estimate():
    guarantee = certify(rows(200, errors=1))
    found = estimate_sample_size(guarantee, 0.02)
    assert (guarantee.threshold(0.02), found["estimated_share"], found["estimated_interval"]) == (None, 1, [0, 1])
    total = 200 + found["more_rows"]
    assert certify(rows(total, errors=total // 200)).threshold(0.02) == 0.5
    assert total < 500
    assert f"About {found['more_rows']} more" in out_of_reach(guarantee, 0.02)
    assert estimate_sample_size(certify(rows(200, errors=40)), 0.02)["more_rows"] is None
    assert [guarantee.rule(rate).share for rate in (0.02, 0.025)] == [0, 1]


def test_a_contradiction_comes_first():
    guarantee, test = certify(rows(100)), rows(100, errors=20, start=100)
    sentences = answers(decisions(guarantee, test, False, NO_HASHES))
    assert "contradict the certified rate of 5%: 20 of the 100" in sentences[0]
    assert "one rate at a time" in sentences[-1]
    for harmless in (rows(100, errors=7, start=100), Scored.join([rows(99), copies("one text", 50, 50)])):
        assert decisions(guarantee, harmless, False, NO_HASHES)["rates"][2]["verdict"] == "consistent"
    flattered = Scored.join([test, rows(2000, start=500)])
    assert decisions(guarantee, flattered, False, flattered.hashes[100:])["rates"][2]["verdict"] == "contradicted"


def test_a_test_split_that_certified_is_no_check():
    metrics = decisions(certify(rows(100)), rows(50), True, NO_HASHES)
    text = " ".join(answers(json.loads(json.dumps(metrics, allow_nan=False))))
    assert "do not test it independently" in text
    assert "On the test split" not in text


@pytest.mark.parametrize("name", ["fused", "paper", "rewriter"])
def test_format_1_keeps_its_thresholds(name):
    run = TESTS / "saved" / "format_1" / name
    guarantee, metrics = Guarantee.load(run / "model"), Run.open(run).metrics["guarantee"]
    assert guarantee.lowest_rate() == metrics["lowest_rate"]
    for rate in metrics["rates"]:
        assert guarantee.threshold(rate["max_error"], 0.95) == rate["threshold"]
        assert guarantee.rule(rate["max_error"]).share == rate.get("certified_share", 0)
    assert "one rate at a time" in answers(metrics)[-1]
    assert "lowest error rate" in out_of_reach(guarantee, 0.001)
    with pytest.raises(SecondguessError, match="--certify NEW_RUN"):
        guarantee.threshold(0.05, 0.5)


def test_the_search_stops_at_the_first_failure():
    guarantee = Guarantee(0.95, 100, [0.9, 0.8, 0.7, 0.6], [0.1, 0.2, 0.3, 0.4], [0.0101, 0.015, 0.03, 0.018])
    assert [guarantee.threshold(rate) for rate in (0.01, 0.02, 0.03)] == [None, 0.8, 0.6]
    assert guarantee.lowest_rate() == 0.011


def test_certifying_again_leaves_out_what_was_fitted_and_reads_no_old_label():
    reference = Reference(rows(50), np.sort(rows(300, start=1000).hashes))
    evidence = reference.certification_set(rows(400, start=1000))
    guarantee = recertify(None, reference.rows, evidence, 0.95)
    assert (guarantee.rows, guarantee.lowest_rate()) == (100, 0.03)
    assert recertify(None, rows(50, errors=25), evidence, 0.95).grid == guarantee.grid
    with pytest.raises(SecondguessError, match="No labelled row is left"):
        recertify(guarantee, reference.rows, reference.certification_set(rows(300, start=1000)), 0.95)


def test_deciding_imports_little():
    code = "import sys, secondguess.confidence.label_sets, secondguess.report.guarantee_text; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "secondguess.confidence.guarantee" in loaded
    assert not {"pandas", "scipy", "sklearn", "torch"} & set(loaded)


def test_certifying_again_finds_a_threshold_for_rows_far_harder_than_the_run_expects():
    doubt, random = np.geomspace(1e-4, 0.1, 1500), np.random.default_rng(0)
    earlier = Scored.of(TEXTS[:1500], 1 - doubt)
    harder = Scored.of(TEXTS[1500:3000], 1 - doubt, random.random(1500) > 6 * doubt)
    assert doubt.mean() < 0.02 < 0.07 < 1 - harder.correct.mean()
    assert recertify(None, earlier, Reference(earlier, None).certification_set(harder), 0.95).rule(0.05).share > 0.7
