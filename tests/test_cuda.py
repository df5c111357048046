"""Every kind of run on a real GPU. `make gpu` runs these tests, and then the benchmark."""

import pytest
import tiny
import torch
import toy

import secondguess
from secondguess.classifiers.encoder import shared
from secondguess.store.runs import Run

TEXTS = ["refund my payment", "", "call N1 no N2 now", "parcel courier " * 40]
RECIPES = [
    "model=lstm",
    "model=gru head=cosine loss=focal",
    "model=bilstm model.recurrent_dropout=0.1 model.input_dropout=0.1",
    "model=lstm trainer.precision=bfloat16",
    "model=lstm executor.workers=2",
    "model=pointer_generator model.beam_size=2",
    "model=transformer model.name={encoder} mc.passes=2",
    "model=encoder model.model={encoder}",
]

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")


@pytest.fixture
def trained(cli, tmp_path, monkeypatch):
    """Each run has an empty cache."""
    encoder = tiny.transformer(tmp_path / "encoder", num_hidden_layers=1)

    def run(name, recipe):
        shared.cache_clear()  # An encoder keeps its vectors, whatever device made them.
        monkeypatch.setenv("SECONDGUESS_CACHE", str(tmp_path / f"cache-{name}"))
        file = toy.write_csv(tmp_path / "rows.csv", toy.corrections(200) if "pointer" in recipe else toy.tickets(300))
        networks = [] if "model=encoder" in recipe else ["features=paper", "ensemble.size=2", "trainer.max_epochs=2"]
        overrides = [*recipe.format(encoder=encoder).split(), *networks, "trainer.accelerator=cuda"]
        cli("run", file, *overrides, f"hydra.run.dir={tmp_path / name}")
        return Run.open(tmp_path / name)

    return run


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_seed_repeats_and_a_cpu_agrees(trained, recipe):
    first, second = (trained(name, recipe) for name in ("first", "second"))
    assert first.manifest["hardware"]["gpus"]
    assert first.predictions["confidence"].tolist() == second.predictions["confidence"].tolist()

    shared.cache_clear()
    there, here = (secondguess.load(first.folder, device=device) for device in ("cuda", "cpu"))
    expected = [answer.confidence for answer in here.predict(TEXTS)]
    assert [answer.confidence for answer in there.predict(TEXTS)] == pytest.approx(expected, abs=1e-3)
    if here.labels:
        assert there.explain(TEXTS[0]).final == pytest.approx(here.explain(TEXTS[0]).final, abs=1e-3)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="it needs two GPUs")
def test_two_gpus_share_a_members_batches(trained):
    assert trained("ddp", "trainer=ddp").metrics["accuracy"] > trained("one", "model=lstm").metrics["accuracy"] - 0.15
