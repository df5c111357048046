"""A user's own model is read in the same way when it is audited and when it is used."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import toy
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import secondguess
from secondguess.classifiers.external import External
from secondguess.classifiers.live import ask
from secondguess.data.rows import Rows
from secondguess.files.guessing import with_scales
from secondguess.files.schema import Schema

TEXTS, LABELS = map(list, zip(*toy.tickets(120), strict=True))
CLASSES = sorted(toy.TOPICS)
NUMBERS = [CLASSES.index(label) for label in LABELS]
THEIRS = make_pipeline(CountVectorizer(), MultinomialNB()).fit(*zip(*toy.tickets(60, seed=9), strict=True))


def audited_and_used(model, labels=CLASSES):
    schema, every = Schema.asked({}, answers=True), np.ones(len(TEXTS), bool)
    given = with_scales(schema, "model", ask(model, TEXTS, labels), labels, every)
    rows, external = Rows(TEXTS, LABELS, {"model": given}), External().for_labels(labels)
    external.fit_rows(rows)
    audited, used = external.classify_rows(rows), external.with_model(model).classify(TEXTS)
    assert audited.answers == used.answers
    assert audited.posterior == pytest.approx(used.posterior)
    return used


def test_the_answer_is_what_predict_says():
    model = FixedThresholdClassifier(make_pipeline(CountVectorizer(), MultinomialNB(alpha=20)), threshold=0.25)
    model.fit(TEXTS, np.array(LABELS) == "login")
    said, chance = model.predict(TEXTS), model.predict_proba(TEXTS)[:, 1]
    assert (said != (chance > 0.5)).any()
    used = audited_and_used(model, ["false", "true"])
    assert used.answers == [str(one).lower() for one in said]
    assert used.posterior == pytest.approx(np.where(said, chance, 1 - chance))


@pytest.mark.parametrize(
    "names", [{}, {"labels": CLASSES}, {"labels": CLASSES[::-1], "model_head": THEIRS}], ids=["none", "labels", "head"]
)
def test_probabilities_as_tensors_and_without_classes(names):
    def shares(texts):
        return torch.tensor(THEIRS.predict_proba(texts), requires_grad=True)

    used = audited_and_used(SimpleNamespace(predict=THEIRS.predict, predict_proba=shares, **names))
    assert used.posterior == pytest.approx(THEIRS.predict_proba(TEXTS).max(1))
    assert ("score" in used.class_scores) == bool(names)


@pytest.mark.parametrize("answer", [torch.arange(2), [*torch.arange(2)]])
def test_tensors_are_plain_labels(answer):
    from secondguess.serving.frames import as_frame, as_table

    assert ask(lambda texts: answer, ["a", "b"], []).answers == ["0", "1"]
    assert [row.cells for row in as_table(as_frame(["a", "b"], answer)).rows] == [["a", 0], ["b", 1]]


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    import transformers

    folder = tiny.transformer(tmp_path_factory.mktemp("tiny"))

    def make(labels=CLASSES, task="text-classification", **options):
        config = transformers.BertConfig.from_pretrained(folder, id2label=dict(enumerate(labels)))
        config.label2id, config.initializer_range = {name: n for n, name in enumerate(labels)}, 1.0
        torch.manual_seed(0)
        model = transformers.BertForSequenceClassification(config).eval()
        return transformers.pipeline(task, model, tokenizer=str(folder), **options)

    return make


def test_a_pipeline_that_returns_logits(pipeline):
    expected = [one["score"] for one in pipeline()(TEXTS, batch_size=32)]
    assert audited_and_used(pipeline(function_to_apply="none")).posterior == pytest.approx(expected, abs=1e-5)


def test_a_pipeline_with_no_pad_token_and_no_length(pipeline):
    model = pipeline()
    model.tokenizer.pad_token, model.tokenizer.model_max_length = None, int(1e30)
    found = ask(model, [*TEXTS[:3], "refund " * 2000], []).answers
    assert (found[:3], len(found)) == ([one["label"] for one in model(TEXTS[:3])], 4)


def test_a_zero_shot_pipeline_chooses_among_the_labels(pipeline):
    model = pipeline(["contradiction", "entailment"], "zero-shot-classification")
    expected, found = model(TEXTS[0], candidate_labels=CLASSES), ask(model, TEXTS[:4], CLASSES)
    assert found.scores[0] == pytest.approx(
        [expected["scores"][expected["labels"].index(one)] for one in found.classes], abs=1e-4
    )
    with pytest.raises(secondguess.SecondguessError, match="has one output"):
        ask(pipeline(["toxic"]), TEXTS, CLASSES)


class HuggingFaceDataset:
    features = {"text": None, "label": SimpleNamespace(names=CLASSES)}  # noqa: RUF012

    def to_pandas(self):
        return pd.DataFrame({"text": [*TEXTS, "no label"], "label": [*NUMBERS, -1]})


def test_a_hugging_face_dataset_keeps_its_class_names(no_report, tmp_path):
    def numbers(texts):
        return [CLASSES.index(label) for label in THEIRS.predict(texts)]

    data, quick = HuggingFaceDataset(), ["calibration.folds=2"]
    model = secondguess.audit(data, classifier=numbers, output=tmp_path / "a", overrides=quick)
    assert model.labels == CLASSES
    assert [one.prediction for one in model.predict(TEXTS)] == THEIRS.predict(TEXTS).tolist()
    numbered = secondguess.fit(TEXTS[:60], NUMBERS[:60], output=tmp_path / "b", overrides=["model=lexical", *quick])
    assert numbered.evaluate(data)["accuracy"] > 0.6


@pytest.mark.parametrize(
    "form",
    [lambda *pair: pair, lambda *pair: list(pair), lambda label, share: [{"label": label, "score": share}]],
    ids=["tuple", "list", "dict"],
)
def test_a_function_may_give_a_confidence_with_its_answer(form):
    def function(texts):
        return list(map(form, THEIRS.predict(texts), THEIRS.predict_proba(texts).max(1)))

    used = audited_and_used(function)
    assert used.answers == THEIRS.predict(TEXTS).tolist()
    assert used.posterior == pytest.approx(THEIRS.predict_proba(TEXTS).max(1))


@pytest.mark.parametrize("result", [[0.2, 0.8], (0.2, 0.8), ("billing", "login"), {"answer": "login"}])
def test_probabilities_or_two_labels_are_no_answer_with_a_confidence(result):
    with pytest.raises(secondguess.SecondguessError, match="must"):
        ask(lambda texts: [result], ["a"], [])
