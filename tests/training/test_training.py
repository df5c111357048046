import errno
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
import toy

from secondguess import SecondguessError
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.training import plan_members
from secondguess.store.cache import Cache
from secondguess.store.files import read_json
from secondguess.store.runs import Run
from secondguess.training import module
from secondguess.training.executors import Local
from secondguess.training.fit import train as train_member
from secondguess.training.job import HISTORY, WEIGHTS, Recipe

pytestmark = pytest.mark.usefixtures("no_report")

# At this size, one thread and two give different weights.
LARGE = [
    *toy.SMALL,
    *("model.embedding_size=32", "model.hidden_size=32", "trainer.batch_size=256", "ensemble.size=2"),
    *("trainer.max_epochs=8", "trainer.patience=null", "features=ensemble", "mc.passes=2"),
]
needs_slurm = pytest.mark.skipif(
    not os.environ.get("SECONDGUESS_TEST_SLURM"), reason="no Slurm test cluster: start one with `.ci/slurm make test`"
)


def jobs(file, cache, *overrides):
    experiment = build_experiment(composed(str(file), *overrides))
    dataset = experiment.dataset.load("classification")
    model = experiment.model.for_labels(sorted(toy.TOPICS))
    return plan_members(experiment, model, dataset.train, dataset.dev, Cache(cache))


def weights(job):
    train_member(job)
    return (job.entry.path / WEIGHTS).read_bytes()


def results(folder):
    return [path.read_bytes() for path in (folder / "metrics.json", *sorted(folder.glob("model/*.safetensors")))]


@pytest.fixture(scope="module")
def long_texts(tmp_path_factory):
    rows = [(" ".join([text] * 30), label) for text, label in toy.tickets(900)]
    return toy.write_csv(tmp_path_factory.mktemp("files") / "long.csv", rows)


@pytest.fixture(scope="module")
def serial(train, long_texts):
    return results(train(*LARGE, file=long_texts))


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def start_and_interrupt(arguments, cache, interrupt):
    """Call `interrupt(process)` once a member has a checkpoint. Every process must then end."""
    command = [sys.executable, "-m", "secondguess", "run", *map(str, arguments)]
    # A shell starts background jobs with Ctrl-C ignored, and the run would inherit that.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=heed_ctrl_c)
    try:
        wait_for(lambda: list(cache.glob("*/members/*/0*.ckpt")) or process.poll() is not None)
        children = process.children(recursive=True)
        interrupt(process)
        errors = process.communicate(timeout=120)[1]
        wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    assert "Traceback" not in errors
    return process.returncode, errors


def test_two_workers_killed_and_resumed_equal_one_worker(serial, empty_cache, cli, long_texts, tmp_path):
    arguments = [long_texts, *LARGE, "executor.workers=2", f"hydra.run.dir={tmp_path / 'run'}"]
    assert start_and_interrupt(arguments, empty_cache, psutil.Popen.kill)[0] == -signal.SIGKILL
    with pytest.raises(SecondguessError, match="did not finish"):
        Run.open(tmp_path / "run")
    cli("run", *arguments)
    assert results(tmp_path / "run") == serial


def kill_a_worker(process):
    next(child for child in process.children() if "popen_loky" in " ".join(child.cmdline())).kill()


@pytest.mark.parametrize(
    ("interrupt", "code", "message"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130, "Interrupted"),
        (kill_a_worker, 2, "training member"),
    ],
)
def test_ctrl_c_and_a_dead_worker_end_the_run(empty_cache, tickets, tmp_path, interrupt, code, message):
    endless = ["trainer.max_epochs=9999", "trainer.patience=null", "executor.workers=2"]
    found, errors = start_and_interrupt(
        [tickets, *toy.SMALL, *endless, f"hydra.run.dir={tmp_path / 'run'}"], empty_cache, interrupt
    )
    assert found == code
    assert message in errors


@pytest.mark.parametrize("torn", [False, True])
def test_a_member_resumes_from_its_last_whole_epoch(tickets, tmp_path, monkeypatch, torn):
    straight, broken = (jobs(tickets, tmp_path / name, *toy.SMALL)[0] for name in "ab")
    expected, step, epochs = weights(straight), module.Member.training_step, []

    def watched(self, batch):
        epochs.append(self.current_epoch)
        if epochs.count(2) == 3:
            raise KeyError
        return step(self, batch)

    monkeypatch.setattr(module.Member, "training_step", watched)
    with pytest.raises(KeyError):
        train_member(broken)
    if torn:
        next(broken.entry.workspace.glob("*.ckpt")).write_bytes(b"torn")
    epochs[:] = [2] * 4
    assert weights(broken) == expected
    assert min(epochs) == (0 if torn else 2)


def test_early_stopping_keeps_the_best_epoch(tickets, tmp_path):
    job = jobs(tickets, tmp_path, *toy.SMALL, "trainer.max_epochs=50", "trainer.patience=2", "trainer.monitor=loss")[0]
    train_member(job)
    losses = [row["dev_loss"] for row in read_json(job.entry.path / HISTORY)]
    assert min(losses) == losses[-3]
    assert job.trained().assess(job.dev.batch(range(len(job.dev.lengths))))[0].mean() == pytest.approx(
        min(losses), rel=1e-4
    )


def test_a_damaged_cache_entry_is_rebuilt(tickets, tmp_path):
    job = jobs(tickets, tmp_path, *toy.SMALL, "trainer.max_epochs=1")[0]
    expected = weights(job)
    (job.entry.path / WEIGHTS).write_bytes(expected[:-4] + b"flip")
    assert weights(job) == expected


def test_a_nan_loss_names_the_member(cli, tickets, tmp_path):
    outcome = cli("run", tickets, *toy.SMALL, "trainer.learning_rate=1e30", f"hydra.run.dir={tmp_path}", fails=True)
    assert "The loss of member 0 became" in outcome.err


def test_sigterm_is_no_success(tickets, tmp_path, monkeypatch):
    monkeypatch.setattr(module.Member, "on_train_epoch_start", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SecondguessError, match="member 0 was told to stop"):
        train_member(jobs(tickets, tmp_path, *toy.SMALL)[0])


def test_a_full_disk(cli, empty_cache, tickets, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert "The disk is full" in cli("run", tickets, *toy.SMALL, f"hydra.run.dir={tmp_path / 'run'}", fails=True).err
    assert not list(empty_cache.glob("*/members/*/checksums.json"))


def test_ddp_on_two_processes_follows_one_process(tickets, tmp_path):
    """Without dropout, two halves of a batch average to nearly the whole batch's gradient."""
    still = ["model.dropout=0", "model.word_dropout=0", "mc.passes=0", "trainer.accelerator=cpu"]
    shared = jobs(tickets, tmp_path, *toy.SMALL, *still, "trainer=ddp")[0]
    alone = replace(shared, recipe=shared.recipe.model_copy(update={"processes": 1}))
    Local(workers=1).train([shared])
    assert weights(shared) != weights(alone)
    two, one = ([row["dev_loss"] for row in read_json(job.entry.path / HISTORY)] for job in (shared, alone))
    assert two == pytest.approx(one, rel=0.05)


def test_each_worker_sees_only_its_own_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,2,GPU-a,5")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    one, two = (
        Recipe(**composed("trainer.accelerator=cuda", f"trainer.processes={count}")["trainer"]) for count in (1, 2)
    )
    assert [env["CUDA_VISIBLE_DEVICES"] for env in Local().environments(one)] == ["7", "2", "GPU-a", "5"]
    assert [env["CUDA_VISIBLE_DEVICES"] for env in Local().environments(two)] == ["7,2", "GPU-a,5"]
    with pytest.raises(SecondguessError, match="4 are visible"):
        Local(workers=3).check_recipe(two)


SLURM = ["executor=slurm", "executor.minutes=10", "executor.poll_seconds=0.3"]


@needs_slurm
def test_slurm_equals_one_worker(serial, empty_cache, cli, long_texts, tmp_path):
    assert "Submitted Slurm job" in cli("run", long_texts, *LARGE, *SLURM, f"hydra.run.dir={tmp_path / 'run'}").err
    assert results(tmp_path / "run") == serial


@needs_slurm
def test_a_failed_slurm_job_names_the_member(cli, tickets, tmp_path):
    common = [tickets, *toy.SMALL, *SLURM, "trainer.learning_rate=1e30", f"hydra.run.dir={tmp_path}"]
    assert "ended without finishing member 0" in cli("run", *common, fails=True).err
    assert "Slurm refused" in cli("run", *common, "executor.partition=none", fails=True).err


@needs_slurm
def test_a_sweep_through_the_submitit_launcher(cli, tickets, tmp_path):
    launcher = ["hydra/launcher=cluster", "hydra.launcher.cpus_per_task=1", f"hydra.sweep.dir={tmp_path}"]
    cli("run", "-m", tickets, *toy.SMALL, "calibrator=gbdt,isotonic", "mc.passes=0", *launcher)
    assert [Run.open(tmp_path / job).manifest["choices"]["calibrator"] for job in "01"] == ["gbdt", "isotonic"]
