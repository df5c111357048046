import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tiny
import toy
from hydra.core.global_hydra import GlobalHydra
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import secondguess
from secondguess import SecondguessError

pytestmark = pytest.mark.usefixtures("no_report")
ROWS = pd.DataFrame(toy.tickets(600), columns=["text", "label"], index=range(9000, 8400, -1))
THEIRS = make_pipeline(CountVectorizer(), MultinomialNB()).fit(*zip(*toy.tickets(60, seed=9), strict=True))


def test_fit_takes_a_frame_or_arrays_and_leaves_no_hydra_behind(tmp_path):
    numbers = ROWS["label"].str.len().to_numpy()
    first = secondguess.fit(ROWS["text"].to_numpy(), numbers, output=tmp_path / "a", overrides=["model=lexical"])
    second = secondguess.fit(ROWS.assign(label=numbers), output=tmp_path / "b", overrides=["model=lexical"])
    assert first.labels == ["5", "7", "8"]
    assert first.predict(["refund"]) == second.predict(["refund"])
    assert first.explain("refund", 7).to_dict() == first.explain("refund", "7").to_dict()
    assert not GlobalHydra.instance().is_initialized()
    assert all(part in repr(first) for part in ("3 labels: 5, 7, 8", "Accuracy", "At most"))


def test_frames_keep_their_index_and_types(run):
    model, frame = secondguess.load(run), ROWS[:20].assign(when=pd.Timestamp("2020-01-02"))
    found = model.predict_frame(frame, max_error=0.05, top=2, cover=0.95)
    assert found[["label", "when"]].equals(frame[["label", "when"]])
    assert model.predict_frame(frame["text"])["confidence"].equals(found["confidence"])
    assert [one.text for one in model.predict(frame)] == frame["text"].tolist()
    shares = model.predict_proba(frame["text"])
    assert shares.sum(1) == pytest.approx(1)
    assert [model.labels[place] for place in shares.argmax(1)] == found["prediction"].tolist()
    assert [[one["probability"] for one in top] for top in found["top"]] == (-np.sort(-shares))[:, :2].tolist()
    assert all(row.candidates[0] == row.prediction for row in found.itertuples())
    assert model.evaluate(ROWS) == model.evaluate(ROWS["text"].tolist(), ROWS["label"])


def test_a_predictor_can_be_pickled(run):
    model = secondguess.load(run)
    assert pickle.loads(pickle.dumps(model)).predict_proba(["refund"]) == pytest.approx(model.predict_proba(["refund"]))


def test_a_rate_out_of_reach_warns_and_less_assurance_accepts_more(run):
    model = secondguess.load(run)
    with pytest.warns(UserWarning, match="every row goes to review"):
        assert {one.decision for one in model.predict(ROWS, max_error=0.001)} == {"review"}
    sure, rough = (model.predict_frame(ROWS, max_error=0.05, assurance=p)["decision"] == "accept" for p in (0.99, 0.5))
    assert 0 < sure.sum() < rough.sum()


def test_nothing_empty_is_accepted(run):
    found = secondguess.load(run).predict(["", "?!...", "\u200b\u200b", "xqzv wkkj", "refunds"], max_error=0.5)
    assert {(one.novelty, one.decision) for one in found} == {(1, "review")}


def test_a_live_model_is_asked_once_for_each_text_and_never_saved(tmp_path):
    asked = []

    def theirs(texts):
        asked.append(texts)
        return THEIRS.predict(texts)

    model = secondguess.audit(pd.concat([ROWS, ROWS[:5]]), classifier=theirs, output=tmp_path)
    assert set(Counter(text for batch in asked for text in batch).values()) == {1}
    assert len(asked) == 3
    stale = ROWS.assign(prediction="login")
    assert model.predict_frame(stale)["prediction"].tolist() == THEIRS.predict(ROWS["text"]).tolist()
    with pytest.raises(SecondguessError, match="classifier=model"):
        secondguess.load(tmp_path).predict(["refund"])
    logged = pd.DataFrame({"text": ["refund"], "prediction": ["billing"]})
    assert secondguess.load(tmp_path).predict(logged) == secondguess.load(tmp_path, classifier=theirs).predict(
        ["refund"]
    )


def test_support_is_the_live_models_own(tmp_path):
    test = toy.write_csv(tmp_path / "test.csv", toy.tickets(40, seed=5), ("message", "intent"))
    model = secondguess.audit(ROWS, classifier=THEIRS, output=tmp_path / "run", overrides=[f"dataset.test={test}"])
    assert "on 40 test rows" in repr(model)
    found = model.explain("refund parcel invoice")
    whole, without = THEIRS.predict_log_proba(["refund parcel invoice", "refund invoice"])
    other, answer = whole.argsort()[1:]
    assert [found.prediction, found.runner_up] == THEIRS.classes_[[answer, other]].tolist()
    assert found.words[1].support == pytest.approx((whole - without)[answer] - (whole - without)[other])


def test_other_names_for_the_labels_are_listed(tmp_path):
    with pytest.raises(SecondguessError, match=r"says 'LABEL_0'.*has 'billing'"):
        secondguess.audit(ROWS, classifier=lambda texts: ["LABEL_0"] * len(texts), output=tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_a_transformers_pipeline(tmp_path):
    from transformers import BertConfig, BertForSequenceClassification, pipeline

    folder = tiny.transformer(tmp_path / "tiny")
    config = BertConfig.from_pretrained(folder, id2label=dict(enumerate(toy.TOPICS)))
    theirs = pipeline("text-classification", BertForSequenceClassification(config).eval(), tokenizer=str(folder))
    found = secondguess.audit(ROWS[:100], classifier=theirs, output=tmp_path / "run").predict(ROWS["text"][:5])
    assert [one.prediction for one in found] == [one["label"] for one in theirs(ROWS["text"][:5].tolist())]


def test_a_live_model_is_not_certified_on_its_doubtful_rows_alone(tmp_path):
    confidence = THEIRS.predict_proba(ROWS["text"]).max(1)
    doubtful = ROWS.assign(label=ROWS["label"].where(confidence < np.median(confidence)))
    assert "not drawn at random" in repr(secondguess.audit(doubtful, classifier=THEIRS, output=tmp_path))
