"""Where members are trained. Each goes into the cache, so an executor returns nothing. torch is imported on use."""

import os
import threading
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, ClassVar

import joblib
from pydantic import Field

from secondguess.classifiers.devices import room
from secondguess.console import note, progress
from secondguess.errors import SecondguessError
from secondguess.store.component import Settings
from secondguess.store.files import read_json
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
    workers: Annotated[int, Field(ge=1, le=10_000)] | None = None  # None: enough to keep the GPUs or cores busy

    def check_trainer(self, config: TrainerConfig) -> None:
        if config.processes > 1 and config.device() == "cuda" and config.processes > len(_gpus()):
            raise SecondguessError(
                f"trainer.processes={config.processes} needs a GPU for each process, but {len(_gpus())} are visible. "
                "Lower it, or set trainer.accelerator=cpu."
            )

    def environments(self, config: TrainerConfig, per_gpu: int = 1) -> list[dict[str, str]]:
        """One for each worker. Workers take the GPUs in turn, and each sees only its own."""
        busy_cores = max(1, joblib.cpu_count() // (config.threads * config.processes))
        if config.device() == "cpu":
            # oneDNN would keep a kernel for every batch shape, which adds 170 MB to each worker and saves little time.
            return [{"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16"}] * (self.workers or busy_cores)
        gpus = _gpus()
        size = config.processes
        teams = [",".join(gpus[start : start + size]) for start in range(0, len(gpus) - size + 1, size)]
        smallest = min(room(f"cuda:{index}") for index in range(len(gpus)))
        sharing = max(1, min(per_gpu, smallest, busy_cores // len(teams)))
        workers = self.workers or sharing * len(teams)
        return [{"CUDA_VISIBLE_DEVICES": teams[worker % len(teams)]} for worker in range(workers)]

    def execute(self, jobs: Sequence[Job]) -> None:
        from secondguess.training.fit import train
        from secondguess.training.workers import can_fork, share_out, started

        config = jobs[0].trainer
        environments = self.environments(config, jobs[0].architecture.per_gpu)[: len(jobs)]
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


def _gpus() -> list[str]:
    """The visible ones, by the names that CUDA_VISIBLE_DEVICES takes."""
    import torch

    count = torch.cuda.device_count()
    return os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]


def without_idle_cores(jobs: int, cores: int) -> int:
    """How many workers. On 2 cores, 5 jobs take 3 turns as 2 + 2 + 1, but only 2.5 as 3 + 2."""
    return cores + 1 if jobs % cores and jobs % (cores + 1) in (0, cores) else cores


@contextmanager
def watching(jobs: Sequence[Job]) -> Iterator[None]:
    """Show the members' progress, read from their cache entries: that works wherever they train."""
    stop = threading.Event()
    unfinished = dict(enumerate(jobs))
    limit = jobs[0].trainer.max_epochs

    def refresh() -> None:
        epochs = 0
        for index, job in list(unfinished.items()):
            if job.entry.path.exists() and job.entry.intact():
                _announce(unfinished.pop(index))
                continue
            with suppress(FileNotFoundError):
                epochs += len(read_json(job.entry.workspace / HISTORY))
        update(completed=epochs + limit * (len(jobs) - len(unfinished)))

    def poll() -> None:
        while not stop.wait(0.5):
            refresh()

    watcher = threading.Thread(target=poll, daemon=True)
    with progress("Training", limit * len(jobs)) as update:
        watcher.start()
        try:
            yield
        finally:
            stop.set()
            watcher.join()
        refresh()


def _announce(job: Job) -> None:
    history = read_json(job.entry.path / HISTORY)
    if job.purpose == "run":
        note(f"Trained {job.name}, dev accuracy {history[-1]['dev_accuracy']:.3f} at epoch {len(history)}")
    elif job.purpose == "refit":  # It also trains on dev, so its scores there say nothing.
        note(f"Trained {job.name} at epoch {len(history)}")
