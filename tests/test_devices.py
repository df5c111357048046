"""Every kind of work, under a simulated GPU."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import tiny
import torch
import toy
from fake_gpu import fake_gpu, marked, rnn_in_tf32

import secondguess
from secondguess.classifiers.encoder import shared
from secondguess.classifiers.network import repeatable
from secondguess.classifiers.transformer.network import TransformerNetwork
from secondguess.data.tokens import END
from secondguess.rewriting.pointer import PointerGenerator, rewriter_statistics
from secondguess.training.member import MemberModule

BRIEF = ["trainer.accelerator=cuda", "trainer.max_epochs=1", "dataset.certify=0", "features=paper", "ensemble.size=2"]
TEXTS = ["refund my payment", "", "call N1 no N2 now"]
PAIR = toy.ids([3, 4, END], [4, END])

pytestmark = pytest.mark.filterwarnings("ignore:PyTorch was compiled without cuDNN", "ignore:.pin_memory")


def rewriter():
    torch.manual_seed(0)
    return PointerGenerator(embedding_size=6, hidden_size=5).build(words=9).eval()


@pytest.fixture
def run_on_gpu(cli, no_report, empty_cache, tmp_path, monkeypatch):
    """Train, test, load, predict and explain there. The run must then give the same confidences on a CPU."""

    def run(rows, *overrides, waits_in_a_step=0):
        file, folder = toy.write_csv(tmp_path / "rows.csv", rows), tmp_path / "run"
        with fake_gpu() as gpu:
            waits = []  # so far, at the start and at the end of each training step
            for hook in ("on_train_batch_start", "on_train_batch_end"):
                monkeypatch.setattr(MemberModule, hook, lambda *_: waits.append(gpu.calls["waits", True]))
            cli("run", file, *overrides, *BRIEF, f"hydra.run.dir={folder}")
            assert {end - start for start, end in zip(waits[::2], waits[1::2], strict=True)} == {waits_in_a_step}
            assert gpu.calls["rnn not deterministic", True] == 0
            assert not torch.are_deterministic_algorithms_enabled()
            gpu.calls.clear()
            model = secondguess.load(folder, device="cuda")
            there = [one.confidence for one in model.predict(TEXTS)]
            assert not model.labels or model.explain(TEXTS[0]).final["epistemic"] > 0
        assert gpu.calls["linear", True] > 0 == gpu.calls["rnn in tf32", True]
        assert there == pytest.approx([one.confidence for one in secondguess.load(folder).predict(TEXTS)], abs=1e-4)
        return gpu.calls

    return run


@pytest.mark.parametrize("recipe", ["model=bilstm model.recurrent_dropout=0.1", "model=gru head=cosine loss=focal"])
def test_a_recurrent_run(run_on_gpu, recipe):
    calls = run_on_gpu(toy.tickets(90), *toy.SMALL, *recipe.split(), "mc.passes=2")
    assert calls["lstm", True] + calls["gru", True] > 0 == calls["lstm", False] + calls["gru", False]
    assert calls["scattered rnn weights", True] == 0


def test_a_rewriters_run(run_on_gpu):
    calls = run_on_gpu(toy.corrections(40), *toy.SMALL, "model=pointer_generator", "model.beam_size=2")
    assert calls["lstm", True] > 0 == calls["lstm", False]


def test_a_transformers_run(run_on_gpu, tmp_path, monkeypatch):
    start, devices = TransformerNetwork.before_training, []

    def watched(network, *arguments):
        devices.append(marked(network.output.weight))
        start(network, *arguments)

    monkeypatch.setattr(TransformerNetwork, "before_training", watched)
    name = tiny.transformer(tmp_path / "model", num_hidden_layers=1)
    # The library `transformers` looks whether a batch has any padding.
    run_on_gpu(toy.tickets(60), "model=transformer", f"model.name={name}", "mc.passes=2", waits_in_a_step=1)
    assert devices == [True, True]
    # Rounding differs between devices, and would move a confidence if it were a feature.
    assert not pd.read_parquet(tmp_path / "run/predictions.parquet")["emb_grad_mean"].any()


def test_a_gpus_batches_grow_with_its_memory(run):
    texts = [f"refund my payment {'now ' * (number % 5)}{number}" for number in range(2000)]
    sweeps = {}
    for gibibytes in (2, 80):
        with fake_gpu(gibibytes) as gpu:
            secondguess.load(run, device="cuda").predict_proba(texts)
        sweeps[gibibytes] = gpu.calls["lstm", True]
    assert sweeps[2] >= 2 * sweeps[80] > 0


def test_a_default_run_leaves_numpy_for_the_gpu(run):
    with fake_gpu() as gpu:
        there = secondguess.load(run, device="cuda").predict_proba(TEXTS)
    assert gpu.calls["lstm", True] > 0
    assert there == pytest.approx(secondguess.load(run).predict_proba(TEXTS), abs=1e-5)


@pytest.mark.parametrize("device", ["mps", "gpu", "cuda:64"])
def test_a_device_that_cannot_work_is_refused_by_name(run, device):
    with pytest.raises(secondguess.SecondguessError, match=f"device.*{device}"):
        secondguess.load(run, device=device)


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="this torch has only the older switch")
def test_the_newer_tf32_switch_breaks_nothing(run):
    conv = torch.backends.cudnn.conv
    before, conv.fp32_precision = conv.fp32_precision, "ieee"  # Now reading allow_tf32 raises.
    try:
        assert rewriter_statistics(rewriter(), *PAIR).isfinite().all()
        with fake_gpu():
            assert secondguess.load(run, device="cuda").explain("refund", passes=2).final["total"] > 0
    finally:
        conv.fp32_precision = before


def test_the_tf32_switch_is_put_back_however_many_threads_score():
    def score(_):
        with repeatable(torch.device("cuda")):
            torch.ones(200, 200).exp()  # It lets other threads run.
            return rnn_in_tf32()

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(score, range(200)))
    assert rnn_in_tf32()


def test_check_labels_embeds_on_the_gpu(cli, tmp_path):
    shared.cache_clear()  # Another test may have left these texts' vectors in this process.
    file, encoder = toy.write_csv(tmp_path / "a.csv", toy.tickets(60)), tiny.transformer(tmp_path / "tiny")
    with fake_gpu() as gpu:
        cli(
            "check-labels",
            file,
            "model=encoder",
            f"model.model={encoder}",
            "trainer.accelerator=cuda",
            "calibration.folds=2",
        )
    assert gpu.calls["linear", True] > 0 == gpu.calls["linear", False]
