import json
from dataclasses import replace

import numpy as np
import pytest
from made_up import FILES, TEXTS, certify, copies, rows, scored
from scipy.stats import binom, binomtest

from secondguess import SecondguessError
from secondguess.confidence.scored import Scored
from secondguess.guarantee.bounds import lower_bound, upper_bound
from secondguess.guarantee.counts import Counts
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.outcomes import estimates, summary
from secondguess.guarantee.search import Steps
from secondguess.report.guarantee_text import answers
from secondguess.report.promise_text import shortfalls
from secondguess.serving.recertifying import recertified
from secondguess.serving.scored_file import ScoredFile
from secondguess.store.guarantees import load_certificate, save_guarantee
from secondguess.store.runs import Run


def accept(certificate, texts, confidence, rate, assurance=None, **others):
    return certificate.at(rate, assurance).accepts(scored(texts, confidence, **others))


def threshold(certificate, rate, assurance=None):
    rule = certificate.at(rate, assurance)
    return rule.thresholds[0] if rule.certified[0] else None


def share(certificate, rate):
    return certificate.at(rate).accepts(certificate.rows).mean()


def out_of_reach(certificate, rate):
    return shortfalls(certificate, certificate.at(rate))[0]


def decisions(certificate, test, certified_test=False):
    return summary(certificate, test, certified_test, [])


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
        certificate = FILES["clean"](random, 1500).certified()
        for ask in (lambda r: {"max_error": r}, lambda r: {"precision": {1: 1 - r}}, lambda r: {"recall": {1: 1 - r}}):
            accepted = [
                FILES["rule"](certificate, **ask(rate)).accepts(FILES["NEW"]) for rate in np.arange(1, 30, 2) / 100
            ]
            assert (np.diff(np.array(accepted, dtype=int), axis=0) >= 0).all()
            assert accepted[0].sum() < accepted[-1].sum()


def test_the_bounds_are_clopper_and_pearsons():
    assert upper_bound(0, 299, 0.95) < 0.01 < upper_bound(0, 298, 0.95)
    assert [lower_bound(7, 90, 0.95), upper_bound(7, 90, 0.95)] == pytest.approx(binomtest(7, 90).proportion_ci(0.9))
    assert upper_bound([0, 3], [0, 3], 0.95).tolist() == [1, 1]


def test_effective_sizes_worked_by_hand():
    def counts(sample, thresholds):
        return Counts.of(sample.views, sample.confidence, sample.wrong, np.array(thresholds))

    easy = counts(Scored.join([rows(6, errors=1), copies("easy", 4)]), [0.5])  # Σw² / Σw = 22 / 10
    assert [*easy.errors[:, 0], *easy.rows[:, 0]] == pytest.approx([1, 1 / 2.2, 7, 10 / 2.2])
    hard = counts(Scored.join([rows(6), copies("hard", 4, 4, 0.6)]), [0.8, 0.5])  # Σe² / Σe = 4, also above it
    assert (hard.errors.tolist(), hard.rows.tolist()) == ([[0, 1], [0, 1]], [[6, 7], [1.5, 2.5]])


def test_each_rater_is_as_likely_to_count_whatever_the_order():
    rated = scored(TEXTS[:3000].repeat(3), 0.9, np.tile([1, 1, 0], 3000))
    assert rated.deduplicated().correct.mean() == pytest.approx(2 / 3, abs=0.025)
    assert np.array_equal(rated.deduplicated().correct, rated.take(np.arange(9000)[::-1]).deduplicated().correct)


def test_less_assurance_certifies_a_lower_rate():
    certificate = certify(rows(100))  # 1 − 0.05^(1/100) = .0295, and 1 − 0.5^(1/100) = .0069
    assert (certificate.lowest_rate(), certificate.lowest_rate(0.5)) == (0.03, 0.007)
    assert (threshold(certificate, 0.02), threshold(certificate, 0.02, 0.5)) == (None, 0.9)


def test_ineligible_rows_neither_certify_nor_pass():
    certificate = certify(scored(TEXTS[:200], 0.9, np.arange(200) < 100, eligible=np.arange(200) < 100))
    assert share(certificate, 0.03) == 0.5
    assert accept(certificate, ["a", "b", "c"], [0.9, 0.9, 0.4], 0.03, eligible=[1, 0, 1]).tolist() == [
        True,
        False,
        False,
    ]


def test_repeated_texts_answer_for_themselves(tmp_path):
    fitted = [copies("order 1", 500, 2, 0.3), copies("unproven", 40), copies("wrong", 5, 2), copies("right", 5)]
    made = certify(Scored.join([rows(400), copies("held out", 500, 100)]), Scored.join(fitted))
    (tmp_path / "model").mkdir()
    save_guarantee(tmp_path / "model", made.held_out, made)
    certificate = load_certificate(Run(tmp_path, {}))
    texts = ["ORDER  77", "order 1", "unproven", "wrong", "right", "held out", "new"]
    accepted = accept(certificate, texts, [0.3, 0.1, 0.9, 0.9, 0.9, 0.9, 0.9], 0.05)
    assert accepted.tolist() == [True, False, False, False, True, False, True]
    assert certificate.size == 400
    assert accept(certificate, texts, [0.9] * 7, 0.5, 0.9).all()


def test_pasting_twice_proves_no_frequent_duplicate():
    for stock, proven in ((120, False), (240, True)):  # At 5% with a risk of 1% it takes 90 rows.
        certificate = certify(Scored.join([rows(400), rows(400)]), copies("stock", stock))
        assert accept(certificate, ["stock"], [0.9], 0.05).tolist() == [proven]


def test_nothing_but_templates_certifies_nothing_and_says_why():
    certificate = certify(scored([f"order {n}" for n in range(700)], 0.9, True))
    assert not accept(certificate, ["order 1", "new"], [1, 1], 0.5).any()
    assert "copies of a few texts" in answers(decisions(certificate, rows(5), True))[0]
    assert "copies of a few texts" in out_of_reach(certificate, 0.5)


def test_a_rate_out_of_reach_gets_an_estimate():
    certificate = certify(rows(200, errors=1))
    _, found = estimates(certificate, [0.5, 0.02])
    assert (threshold(certificate, 0.02), found["estimated_share"], found["estimated_interval"]) == (None, 1, [0, 1])
    total = 200 + found["more_rows"]
    assert threshold(certify(rows(total, errors=total // 200)), 0.02) == 0.9
    assert total < 500
    assert f"About {found['more_rows']} more" in out_of_reach(certificate, 0.02)
    assert estimates(certify(rows(200, errors=40)), [0.02])[0]["more_rows"] is None
    assert [share(certificate, rate) for rate in (0.02, 0.025)] == [0, 1]


def test_a_contradiction_comes_first():
    certificate, test = certify(rows(100)), rows(100, errors=20, start=100)
    sentences = answers(decisions(certificate, test))
    assert "contradict the certified rate of 5%: 20 of the 100" in sentences[0]
    assert "with probability 95%" in sentences[-1]
    for harmless in (rows(100, errors=7, start=100), Scored.join([rows(99), copies("one text", 50, 50)])):
        assert decisions(certificate, harmless)["rates"][2]["verdict"] == "consistent"
    flattered = Scored.join([test, rows(2000, start=500)])
    fitted = replace(certificate, held_out=replace(certificate.held_out, fitted=np.sort(flattered.hashes[100:])))
    assert decisions(fitted, flattered)["rates"][2]["verdict"] == "contradicted"


def test_a_test_split_that_certified_is_no_check():
    metrics = decisions(certify(rows(100)), rows(50), True)
    text = " ".join(answers(json.loads(json.dumps(metrics, allow_nan=False))))
    assert "do not test it independently" in text
    assert "On the test split" not in text


def test_the_search_stops_at_the_first_failure():
    steps = Steps(np.array([[0.9, 0.8, 0.7, 0.6]]), np.array([[0.0101, 0.015, 0.03, 0.018]]))
    assert [steps.last_passing([rate]) for rate in (0.01, 0.02, 0.03)] == [[np.inf], [0.8], [0.6]]


def recertify(held_out, new):
    return recertified(ScoredFile(held_out, new), None, 0.95)


def test_certifying_again_leaves_out_what_was_fitted_and_reads_no_old_label():
    fitted = np.sort(rows(300, start=1000).hashes)
    certificate = recertify(HeldOut(rows(50), fitted), rows(400, start=1000))
    assert (certificate.size, certificate.lowest_rate()) == (100, 0.03)
    assert recertify(HeldOut(rows(50, errors=25), fitted), rows(400, start=1000)).forecast == certificate.forecast
    with pytest.raises(SecondguessError, match="No labelled row is left"):
        recertify(HeldOut(rows(50), fitted), rows(300, start=1000))


def test_trained_copies_may_veto_a_text_and_never_certify_it():
    for unseen, errors, accepted in ((True, 0, True), (False, 0, False), (np.arange(600) >= 100, 100, False)):
        certificate = certify(rows(400), copies("template 1", 600, errors), unseen=unseen)
        assert accept(certificate, ["template 2", "new"], 0.9, 0.05).tolist() == [accepted, True]


def test_one_customers_copies_count_once():
    for groups, accepted in ((np.arange(200), True), (np.arange(200) % 10, False)):
        certificate = certify(rows(400), scored(["thanks"] * 200, 0.9, True, groups=groups))
        assert accept(certificate, ["thanks"], 0.9, 0.05).tolist() == [accepted]


def test_too_few_groups_are_named_whatever_their_rows():
    for groups, certified in ((58, False), (59, True)):
        certificate = certify(scored(TEXTS[: groups * 30], 0.9, True, groups=np.arange(groups * 30) // 30))
        assert (threshold(certificate, 0.05) is not None) == certified
    assert "at least 149 held-out groups, however many rows they have, and there are 59" in out_of_reach(
        certificate, 0.02
    )


def test_nothing_less_confident_than_the_certification_rows_is_accepted():
    certificate = certify(scored(TEXTS[:300], 0.9, True, baseline=0.95))
    found = accept(certificate, TEXTS[:4], [0.9, 0.8, 0.9, 0.9], 0.05, baseline=[0.95, 0.95, 0.9, np.nan])
    assert found.tolist() == [True, False, False, False]
    some_unrated = certify(scored(TEXTS[:300], 0.9, True, baseline=np.resize([0.95, np.nan], 300)))
    assert accept(some_unrated, ["a"], 0.9, 0.05).all()


def test_more_rows_are_called_useless_only_where_the_rows_show_it():
    assert "too few to tell" in out_of_reach(certify(rows(33, errors=2)), 0.05)
    assert "unlikely to certify" in out_of_reach(certify(rows(300, errors=60)), 0.05)


def test_certifying_again_finds_a_threshold_for_rows_far_harder_than_the_run_expects():
    doubt, random = np.geomspace(1e-4, 0.1, 1500), np.random.default_rng(0)
    earlier = scored(TEXTS[:1500], 1 - doubt)
    harder = scored(TEXTS[1500:3000], 1 - doubt, random.random(1500) > 6 * doubt)
    assert doubt.mean() < 0.02 < 0.07 < 1 - harder.correct.mean()
    assert share(recertify(HeldOut(earlier, None), harder), 0.05) > 0.7
