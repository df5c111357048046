import numpy as np
import pytest

from secondguess.confidence.pipeline import Pipeline
from secondguess.explain import support
from secondguess.explain.explainer import explain
from secondguess.explain.explanation import Word
from secondguess.explain.heatmap import Piece, strengths
from secondguess.store.runs import Run


def test_support_is_the_fall_in_log_odds_without_the_word(run):
    pipeline = Pipeline.load(Run.open(run))
    found = explain(pipeline, "refund my late payment")
    texts = [found.text, "my late payment", "refund late payment", "refund my payment", "refund my late"]
    billing, delivery, _ = pipeline.classifier.classify(texts).log_probabilities.T
    odds = billing - delivery
    assert (found.prediction, found.runner_up) == ("billing", "delivery")
    assert [word.support for word in found.words] == pytest.approx(odds[0] - odds[1:], abs=1e-4)
    assert found.words[0].support > 0 > found.words[2].support
    asked = explain(pipeline, found.text, "login")  # Only relevance is for the class that is asked for.
    assert [word.support for word in asked.words] == [word.support for word in found.words]


def test_a_long_text_loses_runs_of_words_that_share_their_fall():
    def counts(texts):
        return np.array([[3.0 * text.count("a"), -9, text.count("b")] for text in texts])

    words = [Word(letter, 2 * place, 2 * place + 1) for place, letter in enumerate("aaabb")]
    runner_up, values, step = support.support("a a a b b", words, 0, counts, characters=27)
    assert (runner_up, values.tolist(), step) == (2, [3, 3, 1, 1, -1], 2)


@pytest.mark.parametrize("view", ["support", "relevance", "total"])
def test_tiny_values_get_faint_colours(view):
    for strength in strengths([0, 0.001, -0.002], view):
        assert min(Piece("", strength=strength).background(view, "paper")) > 245
    assert strengths([0, 2, -4], view) == [0, 0.5, -1]


def test_explain_says_how_to_read_the_two_kinds(cli, run, tmp_path):
    shown = cli("explain", run, "refund my payment", "--html", tmp_path / "why.html").out
    assert "go by their total" in shown
    assert "go by their total" in (tmp_path / "why.html").read_text()
    assert "epistemic" not in cli("explain", run, "refund my payment", "--passes", "0").out.lower()
