import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import tiny
import toy
from fake_gpu import fake_gpu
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


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def first_subword(model):
    edit(model / "1_Pooling/config.json", pooling_mode="cls")


def pooling_elsewhere(model):
    first_subword(model)
    (model / "1_Pooling").rename(model / "pool")
    (model / "modules.json").write_text((model / "modules.json").read_text().replace("1_Pooling", "pool"))


def unlisted_pooling(model):
    first_subword(model)
    (model / "modules.json").unlink()


def truncated(model):
    edit(model / "config_sentence_transformers.json", truncate_dim=12)


def lower_cased(model):
    edit(model / "tokenizer_config.json", tokenizer_class="BertTokenizer", do_lower_case=True)


def cased(model):
    edit(model / "tokenizer.json", normalizer={"type": "Lowercase"})
    edit(model / "tokenizer_config.json", tokenizer_class="BertTokenizer", do_lower_case=False)


def in_bfloat16(model):
    weights = safetensors.torch.load_file(model / "model.safetensors")
    safetensors.torch.save_file({name: w.bfloat16() for name, w in weights.items()}, model / "model.safetensors")


def with_a_language_models_head(model):
    weights = {f"bert.{name}": array for name, array in load_file(model / "model.safetensors").items()}
    weights["cls.predictions.transform.LayerNorm.weight"] = np.ones(32, np.float32)
    save_file(weights, model / "model.safetensors")


def transformer_elsewhere(model):
    (model / "0_Transformer").mkdir()
    for name in (
        "config.json",
        "sentence_bert_config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    ):
        (model / name).rename(model / "0_Transformer" / name)
    modules = json.loads((model / "modules.json").read_text())
    modules[0]["path"] = "0_Transformer"
    (model / "modules.json").write_text(json.dumps(modules))


def lower_cased_by_the_library(model):
    edit(model / "sentence_bert_config.json", do_lower_case=True)


def another_tokenizer(model):
    edit(model / "tokenizer_config.json", tokenizer_class="DistilBertTokenizer")


@pytest.fixture(scope="module")
def laid_out(folder, tmp_path_factory):
    model = tmp_path_factory.mktemp("model")
    SentenceTransformer(str(folder), prompts={"query": "help "}).save(str(model), create_model_card=False)
    return model


def error_against_the_library(laid_out, tmp_path, change):
    model = shutil.copytree(laid_out, tmp_path / "model")
    change(model)
    texts = [*TEXTS[:8], *TEXTS[-3:], "REFUND my Párcel"]
    found = Encoder(model=str(model), int8=True).vectors(texts)  # first, so that the library has loaded nothing for it
    library = SentenceTransformer(str(model)).float()
    return np.abs(found - library.encode_query(texts, normalize_embeddings=True)).max()


@pytest.mark.parametrize(
    "change",
    [
        first_subword,
        pooling_elsewhere,
        unlisted_pooling,
        truncated,
        lower_cased,
        cased,
        in_bfloat16,
        with_a_language_models_head,
    ],
)
def test_the_int8_form_equals_sentence_transformers(laid_out, tmp_path, capfd, change):
    assert 1e-4 < error_against_the_library(laid_out, tmp_path, change) < 0.03
    assert "onnxruntime" not in capfd.readouterr().err


@pytest.mark.parametrize("change", [transformer_elsewhere, lower_cased_by_the_library, another_tokenizer])
def test_what_is_not_understood_runs_through_the_library(laid_out, tmp_path, capsys, change):
    assert error_against_the_library(laid_out, tmp_path, change) < 1e-5
    assert "has no int8 form" in capsys.readouterr().err


def test_a_gpu_changes_no_vector(folder):
    here = Encoder(model=str(folder), int8=True).vectors(TEXTS)
    shared.cache_clear()
    with fake_gpu():
        encoder = Encoder(model=str(folder), int8=True)
        encoder.use_device("cuda")
        assert np.array_equal(encoder.vectors(TEXTS), here)


def test_an_old_run_and_a_new_reading_of_its_model_each_keep_their_own_embedder(folder, tmp_path):
    """The old run's tokenizer has another casing, as earlier releases could give it."""
    encoder = Encoder(model=str(folder), int8=True).for_labels(["a", "b"])
    encoder.fit(TEXTS[:10], np.arange(10) % 2)
    encoder.save(tmp_path)
    edit(tmp_path / "encoder/tokenizer.json", normalizer={"type": "Lowercase"})
    revision = json.loads((tmp_path / "source.json").read_text())["revision"]
    (tmp_path / "source.json").write_text(json.dumps({"revision": revision, "prompt": None}))
    old = Encoder.open(tmp_path, ["a", "b"], "cpu")
    assert np.array_equal(*old.embed(["LATE", "late"]))
    assert not np.allclose(*encoder.embed(["LATE", "late"]))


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
