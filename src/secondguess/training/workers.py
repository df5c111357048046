"""The processes that train members on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, cast

import psutil
import torch
from joblib.externals import loky
from joblib.externals.loky.backend.reduction import dumps
from joblib.externals.loky.backend.utils import kill_process_tree

from secondguess.errors import SecondguessError
from secondguess.training.fit import train
from secondguess.training.job import RETRY, Job, TrainerConfig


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
