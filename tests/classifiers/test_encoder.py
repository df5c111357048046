import shutil

import numpy as np
import pytest
import tiny
import toy
from sentence_transformers import SentenceTransformer
from sklearn.covariance import LedoitWolf

from secondguess import SecondguessError
from secondguess.classifiers import embedder
from secondguess.classifiers.encoder import Encoder, shared
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import fit
from secondguess.store.cache import Cache
from secondguess.store.files import read_json, write_json

TEXTS, LABELS = map(list, zip(*toy.tickets(60), strict=True))
CLASSES = np.unique(LABELS, return_inverse=True)[1]
NEW = ["refunds for my parcel please", "", "zzz", "password locked", "zzz"]


@pytest.fixture(autouse=True)
def new_process():
    shared.cache_clear()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.transformer(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def encoded(monkeypatch):
    """Each text that reaches the library, with the model that got it."""
    calls, encode = [], SentenceTransformer.encode

    def spy(self, texts, **options):
        calls.extend((self, text) for text in texts)
        return encode(self, texts, **options)

    monkeypatch.setattr(SentenceTransformer, "encode", spy)
    return calls


def fitted(folder, texts=TEXTS, **settings):
    encoder = Encoder(model=str(folder), **settings).for_labels(sorted(toy.TOPICS))
    encoder.fit(texts, CLASSES)
    return encoder


def reopened(encoder, folder):
    encoder.save(folder)
    shared.cache_clear()
    return Encoder.open(folder, encoder.labels, "cpu")


def test_the_signals_equal_scikit_learns_on_the_librarys_vectors(folder):
    train, new = (SentenceTransformer(str(folder)).encode(texts, normalize_embeddings=True) for texts in (TEXTS, NEW))
    centres = np.stack([train[label == CLASSES].mean(0) for label in range(3)])
    within = LedoitWolf(assume_centered=True).fit(train - centres[CLASSES])
    distance = np.min([within.mahalanobis(new - centre) for centre in centres], axis=0) ** 0.5
    outputs = fitted(folder).classify(NEW)
    assert list(outputs.typicality) == ["similarity", "closeness", "top_score"]  # the features of experiment=best
    assert outputs.typicality["similarity"] == pytest.approx(np.sort(new @ train.T)[:, -3:].mean(1), abs=1e-5)
    assert outputs.typicality["closeness"] == pytest.approx(-distance, abs=1e-2)
    nearest = np.stack([(new @ train[label == CLASSES].T).max(1) for label in range(3)], axis=1)
    assert outputs.class_scores["nearest"] == pytest.approx(nearest.clip(min=0), abs=1e-5)
    relative = LedoitWolf().fit(train).mahalanobis(new) ** 0.5 - distance
    assert outputs.signals["relative_closeness"] == pytest.approx(relative, abs=1e-2)


def test_a_half_precision_model_runs_in_float32(folder, tmp_path):
    SentenceTransformer(str(folder)).half().save(str(tmp_path), create_model_card=False)
    vectors = fitted(tmp_path).embed(NEW)
    assert vectors.dtype == np.float32
    assert vectors == pytest.approx(fitted(folder).embed(NEW), abs=5e-3)


def test_the_models_own_prompt_is_used_unless_another_is_given(folder, tmp_path):
    model = tmp_path / "model"
    SentenceTransformer(str(folder), prompts={"query": "help "}).save(str(model), create_model_card=False)
    plain, own = fitted(folder), reopened(fitted(model), tmp_path / "run")
    assert own.embed(["late"]) == pytest.approx(plain.embed(["help late"]), abs=1e-5)
    for prompt in ("why ", ""):
        assert fitted(model, prompt=prompt).embed(["late"]) == pytest.approx(plain.embed([f"{prompt}late"]), abs=1e-5)


def test_a_run_of_format_1_keeps_its_answers(folder, tmp_path):
    """It was fitted without a prompt, and without the covariance of all texts."""
    model = tmp_path / "model"
    SentenceTransformer(str(folder), prompts={"query": "help "}).save(str(model), create_model_card=False)
    encoder = fitted(model, prompt="")
    before = encoder.classify(NEW).class_scores["score"]
    del encoder._state["overall_centre"], encoder._state["overall_whitening"]
    encoder.save(tmp_path / "run")
    (tmp_path / "run" / "source.json").unlink()
    shutil.rmtree(model)
    after = Encoder.open(tmp_path / "run", encoder.labels, "cpu").classify(NEW).class_scores["score"]
    assert after == pytest.approx(before, abs=1e-4)


def test_the_length_limit_is_stated_when_it_cuts_a_text(folder, capsys):
    fitted(folder)
    assert "reads the first" not in capsys.readouterr().err
    fitted(folder, ["late \ud800 " * 300, *TEXTS[1:]])
    assert "reads the first 512 subwords of a text, and 1 training texts are longer" in capsys.readouterr().err


def test_a_wrong_name_is_refused_with_the_config(tmp_path):
    for name in ("nobody/misspelt", tmp_path):
        with pytest.raises(SecondguessError, match=f"Cannot load the model '{name}'"):
            build_experiment(composed("experiment=best", f"opinions.encoder.model={name}"))


def test_other_weights_under_the_same_name_share_nothing(tmp_path):
    first = fitted(tiny.transformer(tmp_path))
    key = first.fingerprint()
    second = fitted(tiny.transformer(tmp_path, seed=1))
    assert second.fingerprint() != key
    assert np.abs(first.embed(TEXTS) - second.embed(TEXTS)).max() > 0.1


@pytest.mark.parametrize("int8", [False, True])
def test_keep_names_the_end_of_a_long_text_that_is_read(folder, tmp_path, int8):
    text = "late " * 510 + "refund " * 510
    for keep, read in (("first", "late " * 510), ("last", "refund " * 510)):
        long, short = reopened(fitted(folder, keep=keep, int8=int8), tmp_path / keep).embed([text, read])
        assert long == pytest.approx(short, abs=1e-6)
    assert composed("experiment=best", "tokens.keep=last")["opinions"]["encoder"]["keep"] == "last"


def test_a_tokenizer_without_a_pad_token_gives_the_same_vectors(folder, tmp_path):
    settings = shutil.copytree(folder, tmp_path / "model") / "tokenizer_config.json"
    write_json(settings, {key: value for key, value in read_json(settings).items() if key != "pad_token"})
    unpadded = reopened(fitted(settings.parent), tmp_path / "run")
    assert unpadded.embed(NEW) == pytest.approx(fitted(folder).embed(NEW), abs=1e-5)


def test_a_folder_has_no_revision(folder):
    with pytest.raises(SecondguessError, match="is a folder, which has no revision 'v1'"):
        fitted(folder, revision="v1")


@pytest.mark.parametrize(("device", "cause"), [("gpu", "must be cpu or cuda"), ("cuda:99", "no such GPU is visible")])
def test_an_unusable_device_is_named(device, cause):
    with pytest.raises(SecondguessError, match=cause):
        Encoder().use_device(device)


def test_memory_is_bounded_outside_training(folder, tmp_path, encoded, monkeypatch):
    monkeypatch.setattr(embedder, "MOST_KEPT", 1)
    trained = fitted(folder)
    for encoder, again in ((trained, ["b"]), (reopened(trained, tmp_path), ["a", "b"])):
        encoder.embed(["a", "b"])
        encoded.clear()
        encoder.embed(["a", "b"])
        assert [text for _, text in encoded] == again


def test_strongest_cross_fitted_loads_each_encoder_once_and_embeds_each_text_once(folder, tmp_path, encoded):
    other, file = tiny.transformer(tmp_path / "other", seed=1), toy.write_csv(tmp_path / "a.csv", toy.tickets(150))
    names = [f"model.name={folder}", f"opinions.encoder.model={folder}", f"opinions.mpnet.model={other}"]
    small = ["calibration.folds=2", "trainer.max_epochs=1", "trainer.batch_size=32", "executor.workers=1"]
    experiment = build_experiment(composed(str(file), "experiment=strongest", *names, *small))
    pipeline = fit(experiment, experiment.dataset.load("classification"), Cache(tmp_path)).pipeline
    assert len(encoded) == len(set(encoded)) > 200
    assert len({model for model, _ in encoded}) == 2
    assert list(pipeline.novelty.weights) == experiment.novelty.signals
    weights = pipeline.classifier.summary()["consensus_weights"]
    assert {"ensemble", "lexical_score", "encoder_score", "mpnet_score"} <= set(weights)
