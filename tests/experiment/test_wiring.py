"""Which rows reach which step. The formulas have tests of their own; these catch a right formula on the wrong rows."""

import numpy as np
import pandas as pd
import pytest
import toy

from secondguess import SecondguessError
from secondguess.classifiers.lexical import Lexical
from secondguess.confidence.scored import Scored
from secondguess.data.copies import copy_key, text_hashes
from secondguess.data.rows import Rows
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import fit
from secondguess.guarantee.bounds import upper_bound
from secondguess.guarantee.outcomes import group_count
from secondguess.store.cache import Cache
from secondguess.store.runs import Run

TEMPLATES = [(f"{text} order {n}", label) for text, label in toy.tickets(200) for n in (7, 42, 4711)]


@pytest.fixture
def fitting(tmp_path, monkeypatch):
    """Fit a file's rows. Returns the dataset, the result, and each lexical model's training and scored texts."""
    models, real_fit, real_classify = [], Lexical.fit, Lexical.classify

    def spy_fit(self, texts, classes):
        models.append((set(texts), set()))
        real_fit(self, texts, classes)

    def spy_classify(self, texts):
        models[-1][1].update(texts)
        return real_classify(self, texts)

    monkeypatch.setattr(Lexical, "fit", spy_fit)
    monkeypatch.setattr(Lexical, "classify", spy_classify)

    def call(rows, *overrides):
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows, columns=["text", "label"])
        frame.to_csv(tmp_path / "a.csv", index=False)
        kind = ["dataset=log"] if "prediction" in frame else ["dataset=file", "model=lexical"]
        experiment = build_experiment(composed(*kind, f"dataset.path={tmp_path / 'a.csv'}", *overrides))
        dataset = experiment.dataset.load("classification")
        return dataset, fit(experiment, dataset, Cache(tmp_path)), models

    return call


def test_folds_keep_a_template_together(fitting):
    dataset, _, (whole, *folds) = fitting(TEMPLATES, "calibration.folds=3", "dataset.certify=0")
    assert (whole[0], len(folds)) == (set(dataset.train.texts), 3)
    for trained, scored in folds:
        assert trained | scored == whole[0]
        assert set(map(copy_key, trained)).isdisjoint(map(copy_key, scored))


@pytest.mark.parametrize("own_test", [False, True])
def test_an_audits_opinions_never_train_on_what_certifies(fitting, tmp_path, own_test):
    log = toy.log(450)
    toy.log(60, seed=3).to_csv(tmp_path / "test.csv", index=False)
    more = toy.write_csv(tmp_path / "more.csv", [*toy.tickets(50, seed=7), *log[["text", "label"]].to_numpy()])
    overrides = [f"dataset.train={more}", *[f"dataset.test={tmp_path / 'test.csv'}"] * own_test]
    dataset, fitted, models = fitting(log, *overrides)
    certifying = dataset.certify if own_test else dataset.held_out
    assert fitted.certificate.ours.size == len(certifying) == pytest.approx(150, abs=25)
    assert models[0][0] == {*dataset.train.texts, *dict(toy.tickets(50, seed=7))}
    assert not np.isin(
        fitted.certificate.ours.rows.hashes, text_hashes(text for one, _ in models for text in one)
    ).any()


def test_the_guarantee_counts_the_held_out_rows_and_nothing_else(fitting):
    dataset, fitted, _ = fitting(toy.tickets(1200))
    rows, guarantee = Rows.join([dataset.certify, dataset.test]), fitted.certificate.ours
    found = Scored.join([fitted.pipeline.score(split) for split in (dataset.certify, dataset.test)])
    accepted = (found.confidence >= np.array(guarantee.thresholds)[:, None]) & (found.baseline >= guarantee.floor)
    errors = accepted @ (np.array(fitted.pipeline.classify(rows).answers) != rows.labels).astype(int)
    assert guarantee.counts.bounds(0.95) == pytest.approx(upper_bound(errors, accepted.sum(1), 0.95))
    assert len(fitted.targets.correct) == len(dataset.dev)
    assert np.isin(guarantee.forecast.thresholds, fitted.pipeline.score(dataset.dev).confidence).all()


def test_singleton_classes_count_as_errors_at_every_threshold(fitting):
    names = [first + second for first in "abcdef" for second in "abcdefghij"]
    certificate = fitting(toy.tickets(600) + [(f"about {name}", name) for name in names])[1].certificate
    singletons = len(certificate.ours.sample) - certificate.size
    assert 8 < singletons < 25
    assert certificate.ours.counts.errors.min() >= singletons
    assert certificate.at(0.05).certified == [False]


def test_an_unknown_label_has_no_probability(fitting):
    pipeline, rows = fitting(toy.tickets(200))[1].pipeline, Rows(["password reset"] * 2, ["login", "brand new"])
    found = pipeline.score(rows, correct=np.array([1, 0])).label_probability
    assert (found[0] > 0.5, found[1]) == (True, 0)


@pytest.mark.parametrize(("overrides", "right"), [((), "lexical_top_score"), (("model=lexical",), "top_score")])
def test_a_wrong_novelty_signal_fails_before_training(overrides, right):
    assert build_experiment(composed(*overrides, f"novelty.signals=[{right}]")).novelty.signals == [right]
    with pytest.raises(SecondguessError, match=f"there is no top, only .*{right}"):
        build_experiment(composed(*overrides, "novelty.signals=[top]"))


LOG = toy.calibrated_log(900)
CHANGED = LOG.assign(label=LOG["label"].mask((LOG.index > 720) & (LOG.index % 3 == 0), "other"))


def test_the_bound_counts_groups_and_evaluate_leaves_out_the_fitted_ones(fitting):
    dataset, fitted, _ = fitting(LOG.assign(customer=LOG.index // 10), "calibration.folds=2", "dataset.group=customer")
    guarantee = fitted.certificate
    groups = len(set(dataset.held_out.groups))
    assert group_count(guarantee.rows) == groups == pytest.approx(30, abs=10)
    assert guarantee.ours.counts.rows.min(0).max() == pytest.approx(groups, abs=1)
    new_texts = Scored.of([1, 2], groups=[dataset.train.groups[0], dataset.test.groups[0]])
    assert guarantee.held_out.is_new(new_texts).tolist() == [False, True]


def test_a_models_own_confidence_is_certified_on_every_row_by_a_grid_that_saw_no_label(fitting):
    first, second = (
        fitting(rows, "calibration.folds=2", "calibrator=softmax", "dataset.time=''")[1].certificate
        for rows in (LOG, CHANGED)
    )
    assert (first.size, first.own_forecast.rates) == (900, second.own_forecast.rates)


def test_a_template_that_was_trained_on_goes_to_review(fitting):
    for start in ("what happened to", "where is", "any news of"):
        orders = [(f"{start} order {n}", "billing" if n % 50 == 0 else "delivery") for n in range(1000, 1400)]
        dataset, fitted, _ = fitting(toy.tickets(600) + orders)
        if orders[0][0] in dataset.train.texts:
            rows = Rows.unlabelled([f"{start} order 7", "parcel courier"])
            assert fitted.certificate.at(0.2).accepts(fitted.pipeline.score(rows)).tolist() == [
                False,
                True,
            ]
            return
    pytest.fail("No template fell in the training split.")


def test_devs_metrics_are_out_of_fold(train, tmp_path):
    """Deep trees learn dev by heart, and labels at random leave them nothing else to learn."""
    rows = [(text, "ab"[hash_ % 2]) for text, hash_ in zip(LOG["text"], text_hashes(LOG["text"]).tolist(), strict=True)]
    overrides = "model=lexical", "calibrator=gbdt", "calibrator.depth=8", "dataset.certify=0", "callbacks=paper"
    run = Run.open(train(*overrides, file=toy.write_csv(tmp_path / "a.csv", rows), small=False))
    dev = run.metrics["dev"]["confidence"]["calibrated"]
    assert (dev["rows"], dev["accuracy"]) == (
        run.manifest["data"]["rows"]["dev"],
        pytest.approx(run.metrics["dev_accuracy"]),
    )
    assert dev["auroc"] < 0.62


def test_an_audits_frequent_duplicate_is_certified_by_all_its_copies(fitting):
    usual = LOG[:150].assign(label="billing", prediction="billing", confidence=0.99)
    texts = ["my invoice", "my refund", "my bill", "my receipt"]
    dataset, fitted, _ = fitting(
        pd.concat([LOG[300:], *(usual.assign(text=one) for one in texts)]), "calibration.folds=2"
    )
    assert set(texts) & set(dataset.train.texts)
    assert [text.copies for text in fitted.certificate.held_out.duplicates] == [150] * 4
