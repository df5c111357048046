import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom, binomtest

from secondguess import SecondguessError
from secondguess.confidence.certification import CertificationSet, Reference
from secondguess.confidence.guarantee import Guarantee
from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.sample_size import estimate_sample_size
from secondguess.confidence.scored import Scored
from secondguess.evaluation.decisions import decisions
from secondguess.evaluation.monitor import Monitor
from secondguess.guarantee.bounds import lower_bound, upper_bound
from secondguess.guarantee.counts import Counts
from secondguess.guarantee.search import ThresholdGrid
from secondguess.report.guarantee_text import answers, out_of_reach
from secondguess.serving.certifying import recertified
from secondguess.serving.promises import Promises
from secondguess.store.runs import Run

TESTS = Path(__file__).parents[1]
FILES = runpy.run_path(str(TESTS.parent / "scripts" / "simulated_files.py"))
TEXTS, NOTHING = FILES["TEXTS"], Scored.join([])
ONE_THRESHOLD = ThresholdGrid([0.5], [1.0], [0.01])


def rows(count, errors=0, start=0):
    return Scored.of(TEXTS[start : start + count], 0.9, np.arange(count) >= errors)


def copies(text, count, errors=0, confidence=0.9):
    return Scored.of([text] * count, confidence, np.arange(count) >= errors)


def certify(held_out, fitted=NOTHING, plan=ONE_THRESHOLD, unseen=True):
    return Guarantee.fit(plan, CertificationSet.gather(held_out, fitted, 3000, unseen=unseen), 0.95)


def accept(guarantee, texts, confidence, rate, assurance=None, **others):
    return guarantee.rule(rate, assurance).accepts(Scored.of(texts, confidence, **others))


def holds(outcome, draws, assurance):
    return round(draws * outcome["broken"]) <= binom.ppf(0.99, draws, 1 - assurance)


@pytest.mark.parametrize(
    "kind",
    [
        "hard_texts_repeat",
        "three_raters",
        "templates",
        "dev_overlaps_train",
        "mixed",
        "memorised_template",
        "threads",
        "customers_of_6",
        "rule_changes",
        "recurring_texts_change",
    ],
)
def test_the_promise_holds_on_untidy_files(kind):
    asks = [{"max_error": rate, "assurance": p} for rate, p in [(0.1, 0.95), (0.05, 0.8), (0.1, 0.8), (0.2, 0.5)]]
    outcomes = FILES["simulate"](kind, 600, 100, asks)
    assert all(holds(outcome, 100, ask["assurance"]) for ask, outcome in zip(asks, outcomes, strict=True))
    assert outcomes[-1]["accepted"] > 0.25  # It is not bought by accepting nothing.


@pytest.mark.parametrize("kind", ["clean", "large_easy_class", "threads"])
def test_promises_by_class_hold_alone_and_together(kind):
    asks = [
        {"precision": {1: 0.88}},
        {"recall": {2: 0.92}},
        {"max_error": 0.1, "precision": {1: 0.85}, "recall": {2: 0.9}},
    ]
    asks.append({"max_error": 0.07, "precision": {0: 0.995}})  # Without the easy class, the others' errors weigh more.
    outcomes = FILES["simulate"](kind, 1500, 60, [ask | {"assurance": 0.8} for ask in asks])
    assert all(holds(outcome, 60, 0.8) for outcome in outcomes)
    assert min(outcome["accepted"] for outcome in outcomes[: 2 if kind == "threads" else 3]) > (
        0.15 if kind == "threads" else 0.5
    )


def test_selective_labels_certify_nothing_and_random_ones_lose_nothing():
    selective, half = (
        FILES["simulate"](kind, 900, 20, [{"max_error": 0.2}])[0]
        for kind in ("only_confident_labelled", "half_labelled")
    )
    assert (selective["accepted"], half["accepted"] > 0.9) == (0, True)


def test_a_laxer_rate_never_accepts_less():
    random = np.random.default_rng(0)
    for _ in range(5):
        pipeline = FILES["clean"](random, 1500).certified()
        for ask in (lambda r: {"max_error": r}, lambda r: {"precision": {1: 1 - r}}, lambda r: {"recall": {1: 1 - r}}):
            accepted = [
                Promises(pipeline, **ask(rate)).rule.accepts(FILES["NEW"]) for rate in np.arange(1, 30, 2) / 100
            ]
            assert (np.diff(np.array(accepted, dtype=int), axis=0) >= 0).all()
            assert accepted[0].sum() < accepted[-1].sum()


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
    assert (guarantee.threshold(0.02), guarantee.threshold(0.02, 0.5)) == (None, 0.9)
    for rate, assurance in ((2, 0.9), (0.1, 95), (0.1, float("nan"))):
        with pytest.raises(SecondguessError, match="between 0 and 1"):
            guarantee.threshold(rate, assurance)


def test_ineligible_rows_neither_certify_nor_pass():
    guarantee = certify(Scored.of(TEXTS[:200], 0.9, np.arange(200) < 100, eligible=np.arange(200) < 100))
    assert guarantee.rule(0.03).share == 0.5
    assert accept(guarantee, ["a", "b", "c"], [0.9, 0.9, 0.4], 0.03, eligible=[1, 0, 1]).tolist() == [
        True,
        False,
        False,
    ]


def test_repeated_texts_answer_for_themselves(tmp_path):
    fitted = [copies("order 1", 500, 2, 0.3), copies("unproven", 40), copies("wrong", 5, 2), copies("right", 5)]
    certify(Scored.join([rows(400), copies("held out", 500, 100)]), Scored.join(fitted)).save(tmp_path)
    guarantee = Guarantee.load(tmp_path)
    texts = ["ORDER  77", "order 1", "unproven", "wrong", "right", "held out", "new"]
    accepted = accept(guarantee, texts, [0.3, 0.1, 0.9, 0.9, 0.9, 0.9, 0.9], 0.05)
    assert accepted.tolist() == [True, False, False, False, True, False, True]
    assert guarantee.rows == 400
    assert accept(guarantee, texts, [0.9] * 7, 0.5, 0.9).all()


def test_pasting_twice_proves_no_frequent_duplicate():
    for stock, proven in ((120, False), (240, True)):  # At 5% with a risk of 1% it takes 90 rows.
        guarantee = certify(Scored.join([rows(400), rows(400)]), copies("stock", stock))
        assert accept(guarantee, ["stock"], [0.9], 0.05).tolist() == [proven]


def test_nothing_but_templates_certifies_nothing_and_says_why():
    guarantee = certify(Scored.of([f"order {n}" for n in range(700)], 0.9, True))
    assert not accept(guarantee, ["order 1", "new"], [1, 1], 0.5).any()
    assert "copies of a few texts" in answers(decisions(guarantee, rows(5), None))[0]
    assert "copies of a few texts" in out_of_reach(guarantee, 0.5)


def test_a_rate_out_of_reach_gets_an_estimate():
    guarantee = certify(rows(200, errors=1))
    found = estimate_sample_size(guarantee, 0.02)
    assert (guarantee.threshold(0.02), found["estimated_share"], found["estimated_interval"]) == (None, 1, [0, 1])
    total = 200 + found["more_rows"]
    assert certify(rows(total, errors=total // 200)).threshold(0.02) == 0.9
    assert total < 500
    assert f"About {found['more_rows']} more" in out_of_reach(guarantee, 0.02)
    assert estimate_sample_size(certify(rows(200, errors=40)), 0.02)["more_rows"] is None
    assert [guarantee.rule(rate).share for rate in (0.02, 0.025)] == [0, 1]


def test_a_contradiction_comes_first():
    guarantee, test = certify(rows(100)), rows(100, errors=20, start=100)
    sentences = answers(decisions(guarantee, test, np.ones(100, bool)))
    assert "contradict the certified rate of 5%: 20 of the 100" in sentences[0]
    assert "with probability 95%" in sentences[-1]
    for harmless in (rows(100, errors=7, start=100), Scored.join([rows(99), copies("one text", 50, 50)])):
        assert decisions(guarantee, harmless, np.ones(len(harmless), bool))["rates"][2]["verdict"] == "consistent"
    flattered = Scored.join([test, rows(2000, start=500)])
    assert decisions(guarantee, flattered, np.arange(2100) < 100)["rates"][2]["verdict"] == "contradicted"


def test_a_test_split_that_certified_is_no_check():
    metrics = decisions(certify(rows(100)), rows(50), None)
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
    assert "with probability 95%" in answers(metrics)[-1]
    assert "lowest error rate" in out_of_reach(guarantee, 0.001)
    with pytest.raises(SecondguessError, match="--certify NEW_RUN"):
        guarantee.threshold(0.05, 0.5)


def test_the_search_stops_at_the_first_failure():
    guarantee = Guarantee(0.95, 100, [0.9, 0.8, 0.7, 0.6], [0.1, 0.2, 0.3, 0.4], [0.0101, 0.015, 0.03, 0.018])
    assert [guarantee.threshold(rate) for rate in (0.01, 0.02, 0.03)] == [None, 0.8, 0.6]
    assert guarantee.lowest_rate() == 0.011


def recertify(reference, new):
    monitor = Monitor(reference, None)
    monitor.add(TEXTS[: len(new)], new)
    return recertified(Pipeline(SimpleNamespace(labels=[]), *[None] * 6), monitor, 0.95).guarantee


def test_certifying_again_leaves_out_what_was_fitted_and_reads_no_old_label():
    fitted = np.sort(rows(300, start=1000).hashes)
    guarantee = recertify(Reference(rows(50), fitted), rows(400, start=1000))
    assert (guarantee.rows, guarantee.lowest_rate()) == (100, 0.03)
    assert recertify(Reference(rows(50, errors=25), fitted), rows(400, start=1000)).grid == guarantee.grid
    with pytest.raises(SecondguessError, match="No labelled row is left"):
        recertify(Reference(rows(50), fitted), rows(300, start=1000))


def test_trained_copies_may_veto_a_text_and_never_certify_it():
    for unseen, errors, accepted in ((True, 0, True), (False, 0, False), (np.arange(600) >= 100, 100, False)):
        guarantee = certify(rows(400), copies("template 1", 600, errors), unseen=unseen)
        assert accept(guarantee, ["template 2", "new"], 0.9, 0.05).tolist() == [accepted, True]


def test_one_customers_copies_count_once():
    for groups, accepted in ((np.arange(200), True), (np.arange(200) % 10, False)):
        guarantee = certify(rows(400), Scored.of(["thanks"] * 200, 0.9, True, groups=groups))
        assert accept(guarantee, ["thanks"], 0.9, 0.05).tolist() == [accepted]


def test_too_few_groups_are_named_whatever_their_rows():
    for groups, certified in ((58, False), (59, True)):
        guarantee = certify(Scored.of(TEXTS[: groups * 30], 0.9, True, groups=np.arange(groups * 30) // 30))
        assert (guarantee.threshold(0.05) is not None) == certified
    assert "at least 149 held-out groups, however many rows they have, and there are 59" in out_of_reach(
        guarantee, 0.02
    )


def test_nothing_less_confident_than_the_certification_rows_is_accepted():
    guarantee = certify(Scored.of(TEXTS[:300], 0.9, True, baseline=0.95))
    found = accept(guarantee, TEXTS[:4], [0.9, 0.8, 0.9, 0.9], 0.05, baseline=[0.95, 0.95, 0.9, np.nan])
    assert found.tolist() == [True, False, False, False]
    some_unrated = certify(Scored.of(TEXTS[:300], 0.9, True, baseline=np.resize([0.95, np.nan], 300)))
    assert accept(some_unrated, ["a"], 0.9, 0.05).all()


def test_more_rows_are_called_useless_only_where_the_rows_show_it():
    assert "too few to tell" in out_of_reach(certify(rows(33, errors=2)), 0.05)
    assert "unlikely to certify" in out_of_reach(certify(rows(300, errors=60)), 0.05)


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
    assert recertify(Reference(earlier, None), harder).rule(0.05).share > 0.7


def test_a_promise_by_class_reviews_the_frequent_duplicates_that_it_restricts_and_rows_under_the_floor():
    held_out = Scored.of(TEXTS[:400], 0.9, True, baseline=0.9, answers=np.arange(400) % 2, labels=np.arange(400) % 2)
    certifying = CertificationSet.gather(held_out, copies("thanks", 300), 3000, unseen=True)
    pipeline = Pipeline(SimpleNamespace(labels=["a", "b"]), *[None] * 6).certified(ONE_THRESHOLD, certifying, 0.95)
    new = Scored.of(["thanks", "thanks", "x", "y"], 0.9, baseline=[0.9, 0.9, 0.9, 0.5], answers=[0, 1, 0, 0])
    assert Promises(pipeline, 0.05).rule.accepts(new).tolist() == [True, True, True, False]
    assert Promises(pipeline, 0.05, precision={"a": 0.9}).rule.accepts(new).tolist() == [False, True, True, False]


@pytest.mark.parametrize(("name", "accepted"), [("fused", False), ("audit", True)])
def test_format_2_no_longer_trusts_the_copies_that_its_model_was_trained_on(name, accepted, tmp_path):
    model = shutil.copytree(TESTS / "saved/format_2" / name, tmp_path / name) / "model"
    fitted, saved = Reference.load(model).fitted[:1], json.loads((model / "guarantee.json").read_text())
    saved["repeats"] = [{"hash": int(fitted[0]), "stock": True, "copies": 500.0, "errors": 0.0, "lowest": 0.5}]
    (model / "guarantee.json").write_text(json.dumps(saved))
    assert Guarantee.load(model).rule(0.1).accepts(Scored(fitted, 1.0, baseline=1.0)).tolist() == [accepted]
