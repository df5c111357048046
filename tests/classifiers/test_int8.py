import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import tiny
import toy
from safetensors.numpy import load_file, save_file
from sentence_transformers import SentenceTransformer

import secondguess
from secondguess.classifiers import bert
from secondguess.classifiers.encoder import Encoder, shared
from secondguess.classifiers.int8_embedder import GRAPH
from secondguess.experiment.compose import composed

TEXTS = [text for text, _ in toy.tickets(60)] + ["", "zzz", "late " * 600]


@pytest.fixture(autouse=True)
def new_process():
    shared.cache_clear()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its weights survive rounding, so that only the activations' rounding is left. No bias is 0, and no gain is 1."""
    folder, random = tiny.transformer(tmp_path_factory.mktemp("bert"), width=32), np.random.default_rng(0)
    weights = load_file(folder / "model.safetensors")
    for name, array in weights.items():
        if array.ndim == 1:
            array += random.normal(0, 0.2, array.shape)
        elif name.startswith("encoder."):
            step = np.abs(array).max(1, keepdims=True) / bert.LARGEST_WEIGHT
            array[:] = np.rint(array / step) * step
        else:
            array[:] = array.astype(np.float16)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_both_forms_equal_sentence_transformers(folder, tmp_path, monkeypatch, pooling):
    SentenceTransformer(str(folder), prompts={"query": "help "}).save(str(tmp_path), create_model_card=False)
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"embedding_dimension": 32, "pooling_mode": pooling}))
    expected = SentenceTransformer(str(tmp_path)).encode(TEXTS, prompt="help ", normalize_embeddings=True)
    encoder = Encoder(model=str(tmp_path), int8=True)
    assert 1e-4 < np.abs(encoder.vectors(TEXTS) - expected).max() < 0.02

    shared.cache_clear()
    on_gpu = bert.on_gpu
    monkeypatch.setattr(bert, "on_gpu", lambda model, shape, device: on_gpu(model, shape, "cpu"))
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    encoder.use_device("cuda")
    assert encoder.vectors(TEXTS) == pytest.approx(expected, abs=1e-5)


def test_a_vector_depends_neither_on_its_batch_nor_on_the_threads(folder, monkeypatch):
    encoder = Encoder(model=str(folder), int8=True)
    alone = np.concatenate([encoder.vectors([text]) for text in TEXTS])
    shared.cache_clear()
    monkeypatch.setattr("secondguess.classifiers.int8_embedder.pool_size", lambda: 3)
    assert encoder.vectors(TEXTS[::-1])[::-1] == pytest.approx(alone, abs=2e-7)


def test_no_pair_of_products_overflows_16_bits(folder):
    weights = bert.quantised(load_file(folder / "model.safetensors")).values()
    assert 2 * 255 * max(int(np.abs(one).max()) for one in weights if one.dtype == np.int8) in range(2**14, 2**15)


def test_another_family_runs_through_torch_and_says_so(tmp_path, capsys):
    model = tiny.transformer(tmp_path / "model", "roberta")
    encoder = Encoder(model=str(model), int8=True).for_labels(["a", "b"])
    encoder.fit(TEXTS[:10], np.arange(10) % 2)
    assert capsys.readouterr().err.count("has no int8 form, because it is no plain BERT") == 1
    encoder.save(tmp_path / "run")
    shared.cache_clear()
    expected = SentenceTransformer(str(model)).encode(["late"], normalize_embeddings=True)
    assert Encoder.open(tmp_path / "run", ["a", "b"], "cpu").embed(["late"]) == pytest.approx(expected, abs=1e-5)
    assert "int8" not in capsys.readouterr().err


def test_a_quick_run_holds_its_encoder_and_repeats_its_test_confidences(tmp_path):
    model, file = tiny.transformer(tmp_path / "model"), toy.write_csv(tmp_path / "a.csv", toy.tickets(200))
    secondguess.fit(file, output=tmp_path / "run", overrides=["experiment=quick", f"opinions.encoder.model={model}"])
    shutil.rmtree(model)
    shared.cache_clear()
    assert len(list((tmp_path / "run").rglob(GRAPH))) == 1
    test, loaded = pd.read_parquet(tmp_path / "run/predictions.parquet"), secondguess.load(tmp_path / "run")
    for predictor in (loaded, pickle.loads(pickle.dumps(loaded))):
        found = [predictor.predict(text)[0].confidence for text in test["text"]]
        assert found == pytest.approx(test["confidence"].tolist(), abs=1e-4)


def test_in_an_audit_both_parts_are_second_opinions():
    run = composed("dataset=hwu64", "experiment=quick")
    audit = composed("dataset=log", "dataset.path=unread", "model=external", "experiment=quick")
    assert audit["opinions"] == {"lexical": run["model"], "encoder": run["opinions"]["encoder"]}
    assert (run["model"]["hard_negatives"], composed("model=lexical")["model"]["hard_negatives"]) == (8, None)
