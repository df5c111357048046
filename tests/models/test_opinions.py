import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import toy
from scipy.special import log_softmax, softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import secondguess
from secondguess.classifiers.base import Verdict
from secondguess.classifiers.encoder import Encoder
from secondguess.classifiers.fused import fit_weights
from secondguess.classifiers.lexical import Lexical
from secondguess.classifiers.outputs import Classified


def test_the_lexical_opinion_equals_scikit_learns_pipeline():
    texts, labels = zip(*toy.tickets(200), strict=True)
    classes, new = np.unique(labels, return_inverse=True)[1], ["refunds for my parcels please", "zzz", ""]

    def pieces(text):
        return [f" {w} "[i : i + n] for w in text.split() for n in range(2, 6) for i in range(len(w) + 3 - n)]

    def phrases(text):
        return [*text.split(), *map(" ".join, pairwise(text.split()))]

    features = make_union(*(TfidfVectorizer(analyzer=one, sublinear_tf=True) for one in (phrases, pieces)))
    expected = make_pipeline(features, LinearSVC(C=0.5)).fit(texts, classes).decision_function(new)
    opinion = Lexical()
    opinion.fit(texts, classes)
    assert opinion.judge(new).scores["score"] == pytest.approx(expected, abs=0.02)


def test_fusion_recovers_the_weights_that_made_the_labels():
    random = np.random.default_rng(0)
    logits, useful, noise = random.normal(size=(3, 6000, 4))
    classes = (softmax(0.5 * log_softmax(logits, 1) + 2 * useful, 1).cumsum(1) < random.random((6000, 1))).sum(1)
    outputs = Classified([], [], logits[None], {"x": Verdict({"useful": useful, "noise": noise}, {})})
    assert fit_weights(outputs, classes) == pytest.approx({"ensemble": 0.5, "x_useful": 2, "x_noise": 0}, abs=0.1)


@pytest.fixture
def encoder_folder(tmp_path):
    """A tiny random transformer, saved as a sentence-transformers model."""
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer, set_seed

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *" ".join([*toy.TOPICS.values(), toy.FILLER]).split()]
    set_seed(0)
    shape = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(words), **shape)).save_pretrained(tmp_path / "bert")
    BertTokenizer(vocab={word: place for place, word in enumerate(words)}).save_pretrained(tmp_path / "bert")
    SentenceTransformer(str(tmp_path / "bert")).save(str(tmp_path / "my encoder"), create_model_card=False)
    return tmp_path / "my encoder"


def test_a_run_holds_its_encoder(train, encoder_folder):
    folder = train("experiment=best", f"opinions.encoder.model={encoder_folder}")
    shutil.rmtree(encoder_folder)
    saved = pd.read_parquet(folder / "predictions.parquet").head(20)
    again = secondguess.load(folder).predict(saved["text"])
    assert [one.confidence for one in again] == pytest.approx(saved["confidence"].tolist(), abs=1e-4)
    assert (saved["encoder_score_margin"] > 0).mean() > 0.7
    assert not [path for path in folder.rglob("*") if path.suffix in (".bin", ".pt", ".pkl", ".ckpt")]


def test_a_folder_without_an_encoder_is_named(tmp_path):
    with pytest.raises(secondguess.SecondguessError, match=r"opinions\.encoder\.model: cannot load"):
        Encoder(model=str(tmp_path)).fit(["a", "b"], np.arange(2))
