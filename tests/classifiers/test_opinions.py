from itertools import pairwise

import numpy as np
import pytest
import toy
from scipy.special import log_softmax, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from secondguess.classifiers.fused import class_scores
from secondguess.classifiers.lexical import Lexical
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.weighting import fit_weights
from secondguess.store.runs import Run


def test_the_lexical_opinion_equals_scikit_learns_pipeline():
    texts, labels = zip(*toy.tickets(200), strict=True)
    classes, new = np.unique(labels, return_inverse=True)[1], ["refunds for my parcels please", "zzz", ""]

    def pieces(text):
        return [f" {w} "[i : i + n] for w in text.split() for n in range(2, 6) for i in range(len(w) + 3 - n)]

    def phrases(text):
        return [*text.split(), *map(" ".join, pairwise(text.split()))]

    features = make_union(*(TfidfVectorizer(analyzer=one, sublinear_tf=True) for one in (phrases, pieces)))
    expected = make_pipeline(features, LinearSVC(C=0.5)).fit(texts, classes).decision_function(new)
    opinion = Lexical().for_labels(sorted(toy.TOPICS))
    opinion.fit(texts, classes)
    assert opinion.classify(new).class_scores["score"] == pytest.approx(expected, abs=0.02)


def test_hard_negatives_give_nearly_the_svm_of_all_rows():
    topics = {f"topic{k:02}": " ".join(f"w{(k * 5 + i) % 100}x" for i in range(7)) for k in range(20)}
    (texts, labels), (new, _) = (zip(*toy.tickets(n, n, topics), strict=True) for n in (1200, 200))
    found = []
    for ratio in (None, 8):
        opinion = Lexical(hard_negatives=ratio).for_labels(sorted(topics))
        opinion.fit(texts, class_numbers(opinion.labels, labels))
        found.append(opinion.classify(new).class_scores["score"])
    assert np.mean(found[0].argmax(1) == found[1].argmax(1)) > 0.95
    assert 0 < np.abs(found[0] - found[1]).max(1).mean() < 0.2


def test_fusion_recovers_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    logits, useful, noise = random.normal(size=(3, 6000, 4))
    classes = (softmax(0.5 * log_softmax(logits, 1) + 2 * useful, 1).cumsum(1) < random.random((6000, 1))).sum(1)
    opinion = Outputs.of_scores(list("abcd"), useful, class_scores={"useful": useful, "noise": noise})
    parts = {"ensemble": Outputs.of_logits(list("abcd"), logits[None]), "x": opinion}
    assert fit_weights(class_scores(parts), classes) == pytest.approx(
        {"ensemble": 0.5, "x_useful": 2, "x_noise": 0}, abs=0.1
    )


def test_a_few_unlucky_rows_do_not_tie_every_class():
    assert fit_weights({"score": np.tile([[1.0, 0.0], [0.0, 1.0]], (20, 1))}, np.tile([1, 0], 20))["score"] > 0


def test_one_text_is_scored_as_in_a_batch():
    texts, labels = zip(*toy.tickets(100), strict=True)
    model = Lexical().for_labels(sorted(toy.TOPICS))
    model.fit(texts, class_numbers(model.labels, labels))
    new = ["refund refund my parcels", "", "日本", texts[0]]
    alone = np.concatenate([model.classify([text]).class_scores["score"] for text in new])
    assert alone == pytest.approx(model.classify(new).class_scores["score"], abs=1e-5)


def test_on_a_small_file_the_fusion_falls_back_on_the_opinion(train, few_tickets):
    untrained = ("trainer.max_epochs=1", "trainer.learning_rate=0.001", "mc.passes=0")
    run = Run.open(train(*untrained, file=few_tickets))
    assert run.metrics["consensus_weights"]["ensemble"] == 0
    assert run.predictions["prediction"].tolist() == run.predictions["alone_lexical_prediction"].tolist()


def test_a_second_opinion_leaves_the_lexical_models_own_probability_as_the_baseline(train, few_tickets):
    other = ["+opinions.other._target_=secondguess.classifiers.lexical.Lexical", "+opinions.other.c=0.001"]
    alone, judged = (Run.open(train("model=lexical", *more, file=few_tickets, small=False)) for more in ([], other))
    assert judged.predictions["baseline"].tolist() == pytest.approx(alone.predictions["baseline"].tolist())
    assert judged.predictions["baseline"].tolist() != pytest.approx(judged.predictions["consensus"].tolist())
