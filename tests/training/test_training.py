import errno
import signal
from pathlib import Path

import pytest
import torch
import toy
from toy import jobs, weights

from secondguess import SecondguessError
from secondguess.experiment.compose import composed
from secondguess.store.files import read_json
from secondguess.training.fit import train as train_member
from secondguess.training.job import HISTORY, WEIGHTS, TrainerConfig
from secondguess.training.member import MemberModule


@pytest.mark.parametrize("torn", [False, True])
def test_a_member_resumes_from_its_last_whole_epoch(few_tickets, tmp_path, monkeypatch, torn):
    straight, broken = (jobs(few_tickets, tmp_path / name)[0] for name in "ab")
    expected, step, epochs = weights(straight), MemberModule.training_step, []

    def watched(self, batch):
        epochs.append(self.current_epoch)
        if epochs.count(2) == 3:
            raise KeyError
        return step(self, batch)

    monkeypatch.setattr(MemberModule, "training_step", watched)
    with pytest.raises(KeyError):
        train_member(broken)
    if torn:
        next(broken.entry.workspace.glob("*.ckpt")).write_bytes(b"torn")
    epochs[:] = [2] * 4
    assert weights(broken) == expected
    assert min(epochs) == (0 if torn else 2)


def test_early_stopping_keeps_the_best_epoch(few_tickets, tmp_path):
    job = jobs(few_tickets, tmp_path, "trainer.max_epochs=50", "trainer.patience=2", "trainer.monitor=loss")[0]
    train_member(job)
    losses = [row["dev_loss"] for row in read_json(job.entry.path / HISTORY)]
    assert min(losses) == losses[-3]
    assert job.trained().loss_and_correct(job.dev.batch(range(len(job.dev.lengths))))[0].mean() == pytest.approx(
        min(losses), rel=1e-4
    )


@pytest.mark.parametrize(("precision", "native"), [("bfloat16", False), ("auto", True), ("auto", False)])
def test_mixed_precision_computes_in_bfloat16_and_keeps_float32(few_tickets, tmp_path, monkeypatch, precision, native):
    step, mixed = MemberModule.training_step, set()

    def watched(self, batch):
        mixed.add(torch.is_autocast_enabled("cpu"))
        return step(self, batch)

    monkeypatch.setattr(MemberModule, "training_step", watched)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True, raising=False)
    train_member(job := jobs(few_tickets, tmp_path, "model=gru", f"trainer.precision={precision}")[0])
    assert mixed == {native or precision == "bfloat16"}
    assert {one.dtype for one in job.trained().parameters()} == {torch.float32}
    assert read_json(job.entry.path / HISTORY)[-1]["dev_accuracy"] > 0.7


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="Only oneDNN lacks such kernels.")
def test_bfloat16_is_refused_on_a_cpu_without_kernels_for_it(few_tickets, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: False)
    with pytest.raises(SecondguessError, match="Use auto or float32"):
        train_member(jobs(few_tickets, tmp_path, "trainer.precision=bfloat16", "trainer.accelerator=cpu")[0])


def test_a_damaged_cache_entry_is_rebuilt(few_tickets, tmp_path):
    job = jobs(few_tickets, tmp_path, "trainer.max_epochs=1")[0]
    expected = weights(job)
    (job.entry.path / WEIGHTS).write_bytes(expected[:-4] + b"flip")
    assert weights(job) == expected


def test_a_nan_loss_names_the_member(cli, few_tickets, tmp_path):
    outcome = cli("run", few_tickets, *toy.SMALL, "trainer.learning_rate=1e30", f"hydra.run.dir={tmp_path}", fails=True)
    assert "The loss of member 0 became" in outcome.err


def test_sigterm_is_no_success(few_tickets, tmp_path, monkeypatch):
    monkeypatch.setattr(MemberModule, "on_train_epoch_start", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SecondguessError, match="member 0 was told to stop"):
        train_member(jobs(few_tickets, tmp_path)[0])


def test_a_full_disk(cli, empty_cache, few_tickets, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert (
        "The disk is full" in cli("run", few_tickets, *toy.SMALL, f"hydra.run.dir={tmp_path / 'run'}", fails=True).err
    )
    assert not list(empty_cache.glob("*/members/*/checksums.json"))


def test_the_rate_rises_holds_and_falls():
    config = TrainerConfig(**composed("model=transformer", "trainer.warmup=0.2")["trainer"])
    assert [config.rate_factor(step, 10) for step in range(10)] == pytest.approx([0.5, *[1] * 5, 0.8, 0.6, 0.4, 0.2])


def test_sigterm_ends_a_whole_sweep(cli, few_tickets, empty_cache, tmp_path, monkeypatch):
    monkeypatch.setattr(MemberModule, "on_train_epoch_start", lambda _: signal.raise_signal(signal.SIGTERM))
    outcome = cli("run", "-m", few_tickets, *toy.SMALL, "seed=0,1", f"hydra.sweep.dir={tmp_path / 'sweep'}", fails=True)
    assert "was told to stop" in outcome.err
    assert "Job 1" not in outcome.err
