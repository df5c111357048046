import functools
import multiprocessing
import os
import signal
import sys
import time
import tomllib
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import torch
import toy
from toy import jobs, weights

from secondguess import SecondguessError
from secondguess.classifiers.recurrent.cells import Gru
from secondguess.cli import main
from secondguess.experiment.compose import ROOT, composed
from secondguess.store.cache import Cache
from secondguess.store.files import read_json
from secondguess.store.runs import Run
from secondguess.threads import limited_to
from secondguess.training import workers as processes
from secondguess.training.executors import Local, without_idle_cores
from secondguess.training.job import HISTORY, TrainerConfig
from secondguess.training.workers import can_fork, share_out, started

# At this size, one thread and two give different weights.
LARGE = ["model.embedding_size=32", "model.hidden_size=32", "trainer.batch_size=256", "trainer.max_epochs=1"]
ENDLESS = ["trainer.max_epochs=9999", "trainer.patience=null"]
needs_fork = pytest.mark.skipif(
    sys.platform != "linux" or torch.accelerator.is_available(), reason="this machine cannot fork a worker"
)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start_and_interrupt(arguments, cache, interrupt):
    """Call `interrupt(process)` once a member has a checkpoint. Every process must then end."""
    log = cache.with_name("stderr")

    def command():
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job would ignore Ctrl-C.
        with log.open("w", buffering=1) as errors, redirect_stderr(errors):
            main(["run", *map(str, arguments)])

    run = multiprocessing.get_context("fork").Process(target=command)  # This spares it the imports.
    run.start()
    try:
        wait_for(lambda: list(cache.glob("*/members/*/0*.ckpt")) or not run.is_alive())
        process = psutil.Process(run.pid)
        children = process.children(recursive=True)
        assert len(children) == 2
        interrupt(process)
        wait_for(lambda: not run.is_alive())
        wait_for(lambda: not any(map(is_alive, children)))
    finally:
        with suppress(ProcessLookupError):  # Workers may have outlived it.
            os.killpg(run.pid, signal.SIGKILL)
    assert "Traceback" not in log.read_text()
    return run.exitcode, log.read_text()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_fork
def test_two_workers_killed_and_resumed_equal_one_worker(cli, train, few_tickets, no_report, tmp_path, request):
    config = ["trainer.max_epochs=8", "trainer.patience=null", "features=ensemble", "mc.passes=0"]
    serial, folder = train(*config, file=few_tickets), tmp_path / "run"
    arguments = [few_tickets, *toy.SMALL, *config, "executor.workers=2", f"hydra.run.dir={folder}"]
    assert (
        start_and_interrupt(arguments, request.getfixturevalue("empty_cache"), psutil.Process.kill)[0]
        == -signal.SIGKILL
    )
    with pytest.raises(SecondguessError, match="did not finish"):
        Run.open(folder)
    cli("run", *arguments)
    assert Run.open(folder).manifest["files"] == Run.open(serial).manifest["files"]


@needs_fork
@pytest.mark.parametrize(
    ("interrupt", "code", "message"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130, "Interrupted"),
        (lambda process: process.children()[0].kill(), 2, "died, perhaps for lack of memory"),
    ],
)
def test_ctrl_c_and_a_dead_worker_end_the_run(empty_cache, few_tickets, tmp_path, interrupt, code, message):
    arguments = [few_tickets, *toy.SMALL, *ENDLESS, "executor.workers=2", f"hydra.run.dir={tmp_path / 'run'}"]
    found, errors = start_and_interrupt(arguments, empty_cache, interrupt)
    assert found == code
    assert message in errors


@needs_fork
def test_forks_of_a_process_that_has_used_its_threads_give_the_same_weights(tmp_path, monkeypatch):
    file = toy.write_csv(tmp_path / "long.csv", [(" ".join([text] * 30), label) for text, label in toy.tickets(450)])
    alone, forked = (jobs(file, tmp_path / name, *LARGE) for name in "ab")
    monkeypatch.setattr(processes, "loky", None)
    with limited_to(2):
        torch.ones(1 << 20, requires_grad=True).exp().sum().backward()
        Local(workers=2).train(forked)
    assert all(job.entry.intact() for job in forked)
    assert weights(forked[0]) == weights(alone[0])


def notebook_job(few_tickets, folder):
    class Forgetful(Gru):
        __module__ = "__main__"
        kind = "mine.forgetful"

        def initialise(self, b_hh):
            b_hh[1] -= 3

    job = jobs(few_tickets, folder)[0]
    return replace(job, architecture=job.architecture.model_copy(update={"cell": Forgetful()}))


@needs_fork
def test_a_forked_worker_takes_a_notebooks_class(few_tickets, tmp_path):
    job = notebook_job(few_tickets, tmp_path / "a")
    assert not job.entry.intact()  # As in an executor, this fixes the job's key before it is sent.
    with started([{}], fork=True) as workers:
        share_out([job], workers)
    assert job.entry.intact()
    assert weights(job) == weights(replace(job, cache=Cache(tmp_path / "b")))


def test_a_new_worker_runs_no_script_again_and_trains_a_notebooks_class_and_by_ddp(few_tickets, tmp_path, monkeypatch):
    """One test, since each new process takes seconds to import torch."""
    (script := tmp_path / "script.py").write_text("raise SystemExit('it has no __main__ guard')")
    monkeypatch.setattr(sys.modules["__main__"], "__file__", str(script), raising=False)
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", None)
    still = ["model.dropout=0", "model.word_dropout=0", "mc.passes=0", "trainer.accelerator=cpu"]
    job, shared = notebook_job(few_tickets, tmp_path / "a"), jobs(few_tickets, tmp_path, *still, "trainer=ddp")[0]
    Local(workers=1).train([shared, job])
    assert job.entry.intact()
    assert weights(job) == weights(replace(job, cache=Cache(tmp_path / "b")))

    # Without dropout, two halves of a batch average to nearly the whole batch's gradient.
    alone = replace(shared, trainer=shared.trainer.model_copy(update={"processes": 1}))
    assert weights(shared) != weights(alone)
    two, one = ([row["dev_loss"] for row in read_json(job.entry.path / HISTORY)] for job in (shared, alone))
    assert two == pytest.approx(one, rel=0.05)


@needs_fork
def test_a_workers_error_reaches_the_user(few_tickets, tmp_path):
    with pytest.raises(SecondguessError, match=r"^The loss of member \d became"):
        Local(workers=2).train(jobs(few_tickets, tmp_path, "trainer.learning_rate=1e30"))


@needs_fork
def test_a_worker_ends_with_its_parent_where_getppid_never_changes(empty_cache, few_tickets, tmp_path, monkeypatch):
    """As on Windows."""
    monkeypatch.setattr(os, "getppid", functools.cache(os.getppid))
    arguments = [few_tickets, *toy.SMALL, *ENDLESS, "executor.workers=2", f"hydra.run.dir={tmp_path / 'run'}"]
    assert start_and_interrupt(arguments, empty_cache, psutil.Process.kill)[0] == -signal.SIGKILL


def test_workers_are_stopped_without_pgrep():
    """A slim image has no pgrep, so the package must bring psutil."""
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(name.startswith("psutil") for name in needed)


def test_threads_ddp_and_gpus_rule_a_fork_out(few_tickets, tmp_path, monkeypatch):
    config = jobs(few_tickets, tmp_path)[0].trainer
    assert not any(can_fork(config.model_copy(update={key: 2})) for key in ("threads", "processes"))
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    assert not can_fork(config)


def test_one_more_worker_where_the_last_turn_would_leave_a_core_idle():
    assert [without_idle_cores(count, 2) for count in (2, 3, 4, 5, 6, 7, 15)] == [2, 3, 2, 3, 2, 2, 3]
    assert [without_idle_cores(5, cores) for cores in (1, 3, 4, 5)] == [1, 3, 5, 5]


def test_workers_share_the_gpus_as_far_as_memory_and_cores_allow(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7,2,GPU-a,5")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)

    def seen(per_gpu, gibibytes=80, cores=64, workers=None, processes=1):
        monkeypatch.setattr(
            torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gibibytes << 30)
        )
        monkeypatch.setattr("joblib.cpu_count", lambda: cores)
        trainer = TrainerConfig(**composed("trainer.accelerator=cuda")["trainer"] | {"processes": processes})
        Local(workers=workers).check_trainer(trainer)
        return [own["CUDA_VISIBLE_DEVICES"] for own in Local(workers=workers).environments(trainer, per_gpu)]

    gpus = ["7", "2", "GPU-a", "5"]
    assert seen(per_gpu=1) == seen(8, gibibytes=3) == seen(8, cores=2) == gpus
    assert seen(8) == gpus * 8
    assert seen(8, gibibytes=11) == seen(8, cores=9) == gpus * 2
    assert seen(1, workers=5) == [*gpus, "7"]
    assert seen(1, processes=2) == ["7,2", "GPU-a,5"]
    assert seen(1, processes=3, workers=2) == ["7,2,GPU-a"] * 2
    with pytest.raises(SecondguessError, match="4 are visible"):
        seen(1, processes=5)
