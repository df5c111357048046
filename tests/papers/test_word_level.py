import signal

import numpy as np
import pandas as pd
import pytest
import toy

from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import Sampling
from secondguess.data.tokens import Tokenizer, Vocabulary
from secondguess.papers import word_level
from secondguess.papers.claims import word_means
from secondguess.papers.study import Study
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
    similarity = words["aleatoric"].corr(words["epistemic"], "spearman")
    assert metrics["word_level"]["shape"]["similarity"] == pytest.approx(similarity)
    claims, stability = metrics["word_level"]["claims"], metrics["word_level"]["stability"]
    assert claims["shift"]["verdict"] == claims["epistemic"]["verdict"] == "holds"
    assert metrics["word_level"]["deletion"][0]["probability_beyond_random"][0] < 0
    assert stability[0]["total"][0] < stability[-1]["total"][0]
    for figure in ("1a", "1b", "2a", "2b", "3a", "3b", "3a_colorblind"):
        assert (studied / f"figures/figure_{figure}.pdf").read_bytes().startswith(b"%PDF")


def test_a_study_can_be_told_to_stop(cli, tickets, no_report, tmp_path, monkeypatch):
    """Inside Lightning's loop, SIGTERM would only set a flag."""
    handlers = []
    monkeypatch.setattr(Study, "evaluate", lambda *_: handlers.append(signal.getsignal(signal.SIGTERM)))
    monkeypatch.setattr("secondguess.cli.run._show", lambda run: None)
    brief = ["embeddings.vectors=null", "study.positive=billing", "trainer.max_epochs=1"]
    cli("run", tickets, *toy.SMALL, *STUDY, *brief, f"hydra.run.dir={tmp_path}")
    assert handlers == [signal.getsignal(signal.SIGTERM)]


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
        steps = [np.zeros(4), *np.diff(path[1:], axis=0)]  # The first word has none.
        changes += [change for word, change in zip(text.split(), steps, strict=True) if word == "a"]
    means = word_means(word_level.word_changes([sampler, sampler], vocabulary, texts, 1))
    assert dict(means[["word", "count"]].to_numpy()) == {"a": 4, "b": 3, "c": 2, "[unknown]": 3}
    assert means.set_index("word").loc["a"].tolist() == pytest.approx([4, *np.mean(changes, axis=0)], abs=1e-6)
