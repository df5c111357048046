"""Which rows reach which step. The formulas have tests of their own; these catch a right formula on the wrong rows."""

import numpy as np
import pandas as pd
import pytest
import toy

from secondguess import SecondguessError
from secondguess.classifiers.lexical import Lexical
from secondguess.data.copies import copy_key, text_hashes
from secondguess.data.rows import Rows
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import fit
from secondguess.risk.bounds import upper_bound
from secondguess.store.cache import Cache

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
    assert fitted.pipeline.guarantee.rows == 150
    assert models[0][0] == {*dataset.train.texts, *dict(toy.tickets(50, seed=7))}
    assert not np.isin(fitted.certified_on.hashes, text_hashes(text for one, _ in models for text in one)).any()


def test_the_guarantee_counts_the_held_out_rows_and_nothing_else(fitting):
    dataset, fitted, _ = fitting(toy.tickets(1200))
    rows, guarantee = Rows.join([dataset.certify, dataset.test]), fitted.pipeline.guarantee
    found = fitted.pipeline.score(rows)
    accepted = found.confidence >= np.array(guarantee.thresholds)[:, None]
    errors = accepted @ (np.array(found.outputs.answers) != rows.labels).astype(int)
    assert guarantee.bounds == pytest.approx(upper_bound(errors, accepted.sum(1), 0.95))
    assert len(fitted.targets.correct) == len(dataset.dev)
    assert np.isin(guarantee.thresholds, fitted.pipeline.score(dataset.dev).confidence).all()


def test_singleton_classes_count_as_errors_at_every_threshold(fitting):
    names = [first + second for first in "abcdef" for second in "abcdefghij"]
    pipeline = fitting(toy.tickets(600) + [(f"about {name}", name) for name in names])[1].pipeline
    assert 8 < pipeline.guarantee.singletons < 25
    assert pipeline.guarantee.counts.errors.min() >= pipeline.guarantee.singletons
    assert pipeline.guarantee.threshold(0.05) is None


def test_an_unknown_label_has_no_probability(fitting):
    pipeline, rows = fitting(toy.tickets(200))[1].pipeline, Rows(["password reset"] * 2, ["login", "brand new"])
    found = pipeline.score(rows).scored(rows, np.array([1, 0])).label_probability
    assert (found[0] > 0.5, found[1]) == (True, 0)


@pytest.mark.parametrize(("overrides", "right"), [((), "lexical_top_score"), (("model=lexical",), "top_score")])
def test_a_wrong_novelty_signal_fails_before_training(overrides, right):
    assert build_experiment(composed(*overrides, f"novelty.signals=[{right}]")).novelty.signals == [right]
    with pytest.raises(SecondguessError, match=f"there is no top, only .*{right}"):
        build_experiment(composed(*overrides, "novelty.signals=[top]"))
