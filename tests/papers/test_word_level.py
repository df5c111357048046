import numpy as np
import pandas as pd
import pytest
import toy

from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import QUANTITIES, Sampling
from secondguess.data.tokens import Tokenizer, Vocabulary
from secondguess.evaluation.bootstrap import Interval
from secondguess.papers import word_level
from secondguess.papers.claims import assess_claims, verdict, word_means
from secondguess.store.runs import Run

STUDY = ("experiment=word_level", "ensemble.size=1", "study.mask_seeds=2", "study.sample_texts=12", "mc.passes=8")


@pytest.fixture(scope="module")
def studied(train, tmp_path_factory):
    topics = {"positive": "great lovely fine superb", "negative": "dull awful weak poor"}
    file = toy.write_csv(tmp_path_factory.mktemp("files") / "reviews.csv", toy.tickets(2000, topics=topics))
    return train(*STUDY, "model=bilstm", file=file)


def test_the_experiment_finds_the_words_that_were_planted(studied):
    words = pd.read_csv(studied / "words/statistics.csv").set_index("word")
    assert set(words["relevance"].nlargest(4).index) == {"great", "lovely", "fine", "superb"}
    metrics = Run.open(studied).metrics
    assert words["count"].sum() == Run.open(studied).predictions["text"].str.split().str.len().sum()
    assert metrics["vector_coverage"] == 1
    claims, stability = metrics["word_level"]["claims"], metrics["word_level"]["stability"]
    assert claims["shift"]["verdict"] == claims["epistemic"]["verdict"] == "holds"
    assert metrics["word_level"]["deletion"][0]["probability_beyond_random"][0] < 0
    assert stability[0]["total"][0] < stability[-1]["total"][0]
    for figure in ("1a", "1b", "2a", "2b", "3a", "3b", "3a_colorblind"):
        assert (studied / f"figures/figure_{figure}.pdf").read_bytes().startswith(b"%PDF")


def test_studies_are_tabulated(cli, studied, tmp_path):
    table = cli("tables", studied, "--output", tmp_path).out
    assert "| measure | 1: bilstm |\n| --- | --- |\n| Decomposition | additive |" in table
    assert "| Epistemic is smaller than aleatoric uncertainty | +0." in table


def test_an_unknown_positive_class_fails_before_training(cli, tickets, tmp_path):
    outcome = cli("run", tickets, *STUDY, f"hydra.run.dir={tmp_path}", fails=True)
    assert "study.positive=positive is not among the classes" in outcome.err
    assert "Networks:" not in outcome.err


def test_word_means_equal_a_text_by_text_sum(monkeypatch):
    monkeypatch.setattr(word_level, "TEXTS_PER_CHUNK", 2)
    texts = ["a b a", "c", "b b c d", "a d", "e a"]
    vocabulary, sampler = Vocabulary.fit(Tokenizer(), texts[:2]), Sampler([toy.network("gru")], Sampling(passes=3), 0)
    changes = []
    for text, ids in zip(texts, vocabulary.encode(texts), strict=True):
        path = sampler.prefixes(ids).quantities(1).numpy()
        changes += [change for word, change in zip(text.split(), np.diff(path, axis=0), strict=True) if word == "a"]
    means = word_means(word_level.word_changes([sampler, sampler], vocabulary, texts, 1))
    assert dict(means[["word", "count"]].to_numpy()) == {"a": 4, "b": 3, "c": 2, "d": 2, "e": 1}  # d and e are unknown
    assert means.set_index("word").loc["a"].tolist() == pytest.approx([4, *np.mean(changes, axis=0)], abs=1e-6)


def test_a_verdict_needs_the_interval_and_every_mask_seed():
    assert verdict(Interval(2, 1, 3), [1, 3]) == "holds"
    assert verdict(Interval(-2, -3, -1), [-1, -3]) == "contradicted"
    assert verdict(Interval(2, 1, 3), [-1, 5]) == verdict(Interval(1, -1, 3), [1, 1]) == verdict(None, []) == "unclear"


@pytest.mark.parametrize(("effect", "expected"), [(0.002, "holds"), (0, "unclear"), (-0.002, "contradicted")])
def test_rare_words_are_compared_with_frequent_ones_at_their_position(effect, expected):
    """Doubt falls fastest at the start, where the rare words mostly stand. That alone must decide nothing."""
    random = np.random.default_rng(0)
    position = np.tile(np.arange(20), 300)
    rare = random.random(len(position)) < np.where(position < 5, 0.5, 0.05)
    word = np.where(rare, np.arange(len(position)), -random.integers(1, 20, len(position))).astype(str)
    total = -0.1 / (1 + position) + effect * rare + random.normal(0, 0.002, len(position))
    changes = pd.DataFrame({"word": word, "position": position, "mask_seed": np.arange(len(word)) // 3000})
    changes = changes.assign(total=total, relevance=total, aleatoric=total, epistemic=0.0)
    pairs = pd.DataFrame(1.0, index=range(3), columns=["mask_seed", "opposite", "same", "aleatoric", "epistemic"])
    claim = assess_claims(pairs, changes, [], [])["rare"]
    assert total[rare].mean() < -0.03
    assert (claim["verdict"], claim["interval"].value) == (expected, pytest.approx(effect, abs=3e-4))


def test_rare_words_that_the_model_knows_are_judged_apart():
    """Only the shared embedding of the unknown words adds doubt here."""
    word = np.array([*["the"] * 200, *(f"known{n}" for n in range(20)), *(f"unknown{n}" for n in range(60))])
    total = np.repeat([0, -0.01, 0.03], [200, 20, 60])
    changes = pd.DataFrame({"word": word, "position": 0, "mask_seed": 0} | dict.fromkeys(QUANTITIES, total))
    pairs = pd.DataFrame(1.0, index=range(3), columns=["mask_seed", "opposite", "same", "aleatoric", "epistemic"])
    claims = assess_claims(pairs, changes, word[:220].tolist(), [])
    assert [claims[name]["interval"].value for name in ("rare", "rare_known")] == pytest.approx([0.02, -0.01])
