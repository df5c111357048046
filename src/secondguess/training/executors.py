"""Where members are trained. Each goes into the cache, so an executor returns nothing."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Annotated, Any, ClassVar, cast

import joblib
import psutil
import torch
from joblib.externals import loky
from joblib.externals.loky.backend.reduction import dumps
from joblib.externals.loky.backend.utils import kill_process_tree
from pydantic import Field

from secondguess.console import note, progress_display
from secondguess.errors import SecondguessError
from secondguess.store.component import Settings
from secondguess.store.files import read_json
from secondguess.training.fit import RETRY, train
from secondguess.training.job import HISTORY, Job, TrainerConfig


class Executor(Settings):
    on_this_machine: ClassVar[bool] = True

    def check_trainer(self, config: TrainerConfig) -> None:
        """Refuse what cannot work, before any training."""

    @abstractmethod
    def execute(self, jobs: Sequence[Job]) -> None:
        """Train the members, and show their progress with `watching`."""

    def train(self, jobs: Sequence[Job]) -> None:
        missing = [job for job in jobs if not job.entry.intact()]
        note(f"Networks: {len(jobs) - len(missing)} in the cache, {len(missing)} to train")
        if missing:
            self.execute(missing)


class Local(Executor):
    workers: Annotated[int, Field(ge=1, le=10_000)] | None = None  # None: one for each GPU or core

    def check_trainer(self, config: TrainerConfig) -> None:
        if config.device() == "cuda" and (self.workers or 1) * config.processes > torch.cuda.device_count():
            raise SecondguessError(
                f"executor.workers={self.workers or 1} with trainer.processes={config.processes} needs a GPU for each "
                f"process, but {torch.cuda.device_count()} are visible. Lower them, or set trainer.accelerator=cpu."
            )

    def environments(self, config: TrainerConfig) -> list[dict[str, str]]:
        """One for each worker. With GPUs, it hides the other workers' devices."""
        if config.device() == "cpu":
            # oneDNN would keep a kernel for every batch shape, which adds 170 MB to each worker and saves little time.
            lean = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16"}
            room = joblib.cpu_count() // (config.threads * config.processes)
            return [lean] * (self.workers or max(1, room))
        count = torch.cuda.device_count()
        size = config.processes
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
        return [
            {"CUDA_VISIBLE_DEVICES": ",".join(visible[worker * size : (worker + 1) * size])}
            for worker in range(self.workers or count // size)
        ]

    def execute(self, jobs: Sequence[Job]) -> None:
        config = jobs[0].trainer
        environments = self.environments(config)[: len(jobs)]
        if len(environments) == 1 and config.processes == 1:
            with watching(jobs):
                for job in jobs:
                    train(job)
            return
        fork = can_fork(config)
        if fork and not self.workers:
            environments = environments[:1] * without_idle_cores(len(jobs), len(environments))
        # In this order, or a fork could copy a lock that the display's threads hold.
        with started(environments, fork) as workers, watching(jobs):
            share_out(jobs, workers)


def without_idle_cores(jobs: int, cores: int) -> int:
    """How many workers. On 2 cores, 5 jobs take 3 turns as 2 + 2 + 1, but only 2.5 as 3 + 2."""
    return cores + 1 if jobs % cores and jobs % (cores + 1) in (0, cores) else cores


@contextmanager
def watching(jobs: Sequence[Job]) -> Iterator[None]:
    """Show each member's progress, read from its cache entry: that works wherever it trains."""
    stop = threading.Event()
    display = progress_display()
    bars = {display.add_task(job.name, total=job.trainer.max_epochs): job for job in jobs}

    def refresh() -> None:
        for bar, job in list(bars.items()):
            finished = job.entry.path.exists() and job.entry.intact()
            with suppress(FileNotFoundError):
                history = read_json((job.entry.path if finished else job.entry.workspace) / HISTORY)
                status = job.name
                if job.dev_held_out:
                    status += f", dev accuracy {history[-1]['dev_accuracy']:.3f}"
                display.update(bar, completed=len(history), description=status)
                if finished:
                    display.remove_task(bar)
                    del bars[bar]
                    note(f"Trained {status} at epoch {len(history)}")

    def poll() -> None:
        while not stop.wait(0.5):
            refresh()

    watcher = threading.Thread(target=poll, daemon=True)
    with display:
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()
        refresh()


def can_fork(config: TrainerConfig) -> bool:
    """A fork starts at once and shares its parent's memory, but cannot use OpenMP's threads or a GPU's driver.

    Autograd and Lightning call that driver wherever there is a GPU, even to train on the CPU.
    """
    gpu = config.device() != "cpu" or torch.accelerator.is_available()
    return sys.platform == "linux" and config.threads == config.processes == 1 and not gpu


@contextmanager
def started(environments: Sequence[dict[str, str]], fork: bool) -> Iterator[list[Connection]]:
    """A worker for each environment, as the connection to it. It trains members in turn, and ends with its parent.

    Those that are not forked are loky's: multiprocessing's would run a script that has no `__main__` guard again.
    """
    if fork:
        import torch._dynamo  # noqa: F401  Every optimiser imports it, which takes seconds.
    context: Any = multiprocessing.get_context("fork") if fork else loky.backend.get_context("loky")
    processes = []
    connections = []
    try:
        for environment in environments:
            ours, theirs = multiprocessing.Pipe()
            early = {} if fork else {"env": environment}  # Libraries read it as they load.
            process = context.Process(target=_serve, args=(theirs, os.getpid(), environment), **early)
            process.start()
            theirs.close()
            processes.append(process)
            connections.append(ours)
        yield connections
    finally:
        for process in processes:
            kill_process_tree(process)  # DDP's processes too. It finds them with psutil.


def share_out(jobs: Sequence[Job], workers: Sequence[Connection]) -> None:
    """Give each idle worker the next job, until all are done or one fails."""
    waiting = list(jobs)
    idle = list(workers)
    busy: dict[Connection, Job] = {}
    while waiting or busy:
        while waiting and idle:
            worker = idle.pop()
            busy[worker] = waiting.pop(0)
            with suppress(ConnectionError):  # Its death shows below.
                worker.send_bytes(dumps(busy[worker]))  # Unlike pickle, this can send a notebook's classes.
        ready = cast(Connection, wait(busy)[0])
        job = busy.pop(ready)
        try:
            failure = ready.recv()
        except (EOFError, ConnectionError):
            failure = SecondguessError(f"The process training {job.name} died, perhaps for lack of memory. {RETRY}")
        if failure:
            raise failure
        idle.append(ready)


def _serve(connection: Connection, parent: int, environment: dict[str, str]) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the parent's. DDP's processes would inherit SIG_IGN.
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    multiprocessing.set_start_method("spawn", force=True)  # DDP's processes would inherit loky's, and not know it.
    os.environ.update(environment)
    torch.set_num_threads(1)
    with suppress(EOFError, ConnectionError):  # The parent is gone.
        while job := connection.recv():
            connection.send(_failure_of(job))


def _failure_of(job: Job) -> Exception | None:
    try:
        train(job)
    except Exception as error:
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
        return error
    return None


def _end_with(parent: int) -> None:
    """Even if it ends by SIGKILL. `os.getppid` would not change on Windows."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
