"""Where members are trained. Each goes into the cache, so an executor returns nothing."""

import multiprocessing
import os
import signal
import threading
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import joblib
import torch
from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from secondguess.console import note, progress_display
from secondguess.errors import SecondguessError
from secondguess.store.component import Count, Settings
from secondguess.store.files import read_json
from secondguess.training.fit import RETRY, train
from secondguess.training.job import HISTORY, Job, Recipe


class Executor(Settings):
    on_this_machine: ClassVar[bool] = True

    def check_recipe(self, recipe: Recipe) -> None:
        """Refuse what cannot work, before any training."""

    @abstractmethod
    def execute(self, jobs: Sequence[Job]) -> None: ...

    def train(self, jobs: Sequence[Job]) -> None:
        missing = [job for job in jobs if not job.entry.intact()]
        note(f"Networks: {len(jobs) - len(missing)} in the cache, {len(missing)} to train")
        if missing:
            with _watching(missing):
                self.execute(missing)


class Local(Executor):
    workers: Count | None = None  # None: one for each GPU, or as many as the cores allow

    def check_recipe(self, recipe: Recipe) -> None:
        if recipe.device() == "cuda" and (self.workers or 1) * recipe.processes > torch.cuda.device_count():
            raise SecondguessError(
                f"executor.workers={self.workers or 1} with trainer.processes={recipe.processes} needs a GPU for each "
                f"process, but {torch.cuda.device_count()} are visible. Lower them, or set trainer.accelerator=cpu."
            )

    def environments(self, recipe: Recipe) -> list[dict[str, str]]:
        """One for each worker. With GPUs, it hides the other workers' devices."""
        if recipe.device() == "cpu":
            # oneDNN would keep a kernel for every batch shape, which adds 170 MB to each worker and saves little time.
            lean = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16"}
            return [lean] * (self.workers or max(1, joblib.cpu_count() // (recipe.threads * recipe.processes)))
        count, size = torch.cuda.device_count(), recipe.processes
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
        return [
            {"CUDA_VISIBLE_DEVICES": ",".join(visible[worker * size : (worker + 1) * size])}
            for worker in range(self.workers or count // size)
        ]

    def execute(self, jobs: Sequence[Job]) -> None:
        environments = self.environments(jobs[0].recipe)[: len(jobs)]
        if len(environments) == 1 and jobs[0].recipe.processes == 1:
            for job in jobs:
                train(job)
            return
        # A pool for each worker: when a shared pool breaks, it cannot tell whose process died.
        pools = [
            ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(os.getpid(),), env=env) for env in environments
        ]
        waiting, idle = list(jobs), list(pools)
        running: dict[Future[None], tuple[Job, Any]] = {}
        try:
            while waiting or running:
                while waiting and idle:
                    job, pool = waiting.pop(0), idle.pop()
                    running[pool.submit(train, job)] = job, pool
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job, pool = running.pop(future)
                    try:
                        future.result()
                    except TerminatedWorkerError as error:
                        raise SecondguessError(
                            f"The process training {job.name} died, perhaps for lack of memory. {RETRY}"
                        ) from error
                    idle.append(pool)
        finally:
            for pool in pools:
                pool.shutdown(kill_workers=True)


def _follow_parent(parent: int) -> None:
    """A worker ends when its parent does, even by SIGKILL, and leaves Ctrl-C to the parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)  # DDP's processes would inherit SIG_IGN, and outlive us.
    multiprocessing.set_start_method("spawn", force=True)  # They would inherit loky's method too, and not know it.
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _watching(jobs: Sequence[Job]) -> Iterator[None]:
    """Show each member's progress, read from its cache entry: that works wherever it trains."""
    stop = threading.Event()
    display = progress_display()
    bars = {display.add_task(job.name, total=job.recipe.max_epochs): job for job in jobs}

    def refresh() -> None:
        for bar, job in list(bars.items()):
            finished = job.entry.path.exists() and job.entry.intact()
            with suppress(FileNotFoundError):
                history = read_json((job.entry.path if finished else job.entry.workspace) / HISTORY)
                status = f"{job.name}, dev accuracy {history[-1]['dev_accuracy']:.3f}"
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
