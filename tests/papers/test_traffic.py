from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import toy

from secondguess.confidence.calibrators.base import Inputs
from secondguess.data.dataset import Dataset
from secondguess.data.public import Hwu64
from secondguess.papers.traffic import Traffic, rivals
from secondguess.store.runs import Run


def numbered(name, count):
    return pd.DataFrame({"text": [f"{name} {n}" for n in range(count)], "label": [f"c{n % 5}" for n in range(count)]})


def drawn(condition, **settings):
    """The set has one test text that is a dev text too."""
    test = pd.concat([numbered("test", 250), numbered("dev", 1)])
    source = Dataset(numbered("train", 1000), numbered("dev", 250), test, {})
    found = Traffic(name="hwu64", condition=condition, **settings).drawn_from(source)
    return SimpleNamespace(**{name: getattr(found, name).to_frame() for name in ("train", "dev", "test")})


def test_shared_texts_repeat_by_rank_and_alike_in_dev_and_test():
    found = drawn("shared")
    assert (len(found.train), len(found.dev), len(found.test)) == (1000, 24_000, 27_000)
    dev, test = (rows["text"].value_counts(normalize=True) for rows in (found.dev, found.test))
    weights = 1 / (np.arange(1, 501) + 10)
    assert test.cumsum().to_numpy()[[9, 99]] == pytest.approx(weights.cumsum()[[9, 99]] / weights.sum(), abs=0.015)
    assert dev.corr(test) > 0.95
    assert not test.index.str.startswith("train").any()
    assert found.test.equals(drawn("shared").test)
    assert not found.test.equals(drawn("shared", seed=1).test)


@pytest.mark.parametrize("condition", ["disjoint", "long_tail"])
def test_disjoint_pools_share_no_text(condition):
    found = drawn(condition)
    assert [set(rows["text"].str.split().str[0]) for rows in (found.dev, found.test)] == [{"dev"}, {"test"}]


def test_training_holds_the_frequent_texts_of_its_traffic():
    counts = drawn("training").test["text"].value_counts()
    trained = counts.index.str.startswith("train")
    assert trained[:50].all()
    assert 0.85 < counts[trained].sum() / counts.sum() < 0.95  # They are two thirds of the texts.


def test_a_long_tail_has_the_same_classes_in_every_split():
    found = drawn("long_tail")
    train, test = (rows["label"].value_counts() for rows in (found.train, found.test))
    assert train.tolist() == [200, 95, 45, 22, 10]
    assert (test / test.sum()).to_dict() == pytest.approx((train / train.sum()).to_dict(), abs=0.015)
    assert found.train.equals(drawn("long_tail_shared").train)


def test_each_rival_sees_only_its_own_features():
    """Only a gradient feature tells the wrong text from the right one. The third text is not in dev."""

    def inputs(rows):
        posterior, constant = np.array([0.8, 0.8, 0.3])[rows], np.ones(len(rows))
        features = {"posterior": constant, "mean_kl": constant, "grad_max": np.array([0.0, 1, 0])[rows]}
        return Inputs(features, posterior, posterior, None, np.zeros(len(rows), dtype=int))

    correct = pd.Series([1.0, 1, 1, 0], index=["right"] * 3 + ["wrong"])
    found = rivals(inputs([0, 0, 0, 1]), correct, inputs([0, 1, 2]), ["right", "wrong", "new"]).round(2)
    assert found.to_dict("list") == {
        "posterior_trees": [0.75] * 3,
        "ensemble_trees": [0.75] * 3,
        "gradient_trees": [1, 0, 1],
        "deduplicated_trees": [1, 0, 1],
        "lookup": [1, 0, 0.3],
    }


def test_from_the_experiment_to_its_tables(cli, no_report, tmp_path):
    """A fifth of the labels are random, so only remembering a text can tell that it is answered wrongly."""
    rows = pd.DataFrame(toy.tickets(700), columns=["text", "label"]).drop_duplicates("text")
    rows.iloc[::5, 1] = np.random.default_rng(0).permutation(rows["label"][::5])
    sizes = ["dataset.dev_rows=600", "dataset.test_rows=700", "dataset.condition=shared,disjoint", "seed=0"]
    with mock.patch.object(Hwu64, "read", return_value=Dataset(rows[200:], rows[:100], rows[100:200], {})):
        made = cli(
            "run", "experiment=ablation_traffic", "dataset=hwu64", *toy.SMALL, *sizes, f"hydra.sweep.dir={tmp_path}"
        )
    assert made.err.count("Trained member 0") == 1
    with (
        mock.patch("secondguess.report.differences.DRAWS", 50),
        mock.patch("matplotlib.figure.Figure.savefig"),
    ):
        cli("tables", tmp_path)
    assert {path.stem for path in tmp_path.glob("tables/*.pdf")} == {"figure_1_traffic", "figure_2_traffic"}

    table = pd.read_csv(tmp_path / "tables/traffic.csv").set_index("dataset.condition")
    shared = Run.open(tmp_path / "0").metrics
    trees, baseline = (shared["confidence"][name]["pearson"] for name in ("calibrated", "baseline"))
    lookup = shared["traffic"]["rivals"]["lookup"]["pearson"]
    gains = table.loc["shared", ["trees value", "lookup value"]].tolist()
    assert gains == pytest.approx([trees - baseline, lookup - baseline])
    assert table.loc["shared", "lookup low"] > 0.1
    assert table.loc["shared", "trees, on texts not in dev value"] < gains[0]
    assert table.loc["disjoint", ["lookup value", "test rows in dev value"]].tolist() == [0, 0]
