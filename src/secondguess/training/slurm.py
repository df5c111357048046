"""Members as a Slurm job array, through submitit. The cache must be on a file system that the nodes share."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from secondguess.console import note
from secondguess.errors import SecondguessError, import_extra
from secondguess.store.component import Count, Positive
from secondguess.training.executors import Executor, watching
from secondguess.training.fit import train
from secondguess.training.job import RETRY, Job, TrainerConfig

Name = Annotated[str, Field(pattern=r"^[ -~]+$")]  # It goes into a shell script, where a new line would be a command.


class _Task:
    def __call__(self, job: Job) -> None:
        try:
            train(job)
        except SecondguessError as error:
            _requeue_if_preempted()
            raise SystemExit(str(error)) from error

    def checkpoint(self, job: Job) -> Any:
        """submitit calls this as time runs out. The member resumes from the cache, so the same call will do."""
        return import_extra("submitit", "cluster").helpers.DelayedSubmission(self, job)


def _requeue_if_preempted() -> None:
    """Pre-emption and scancel both send SIGTERM, and only Slurm can tell which it was."""
    task = import_extra("submitit", "cluster").JobEnvironment().job_id
    state = subprocess.run(["scontrol", "show", "job", task], check=False, capture_output=True, text=True).stdout
    if re.search(r"\bPreemptTime=\d", state):
        subprocess.run(["scontrol", "requeue", task], check=False)


def _site_variables(without: Sequence[str]) -> dict[str, str]:
    """sbatch puts its variables above a script's options, so those for which we have a value are left out."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("SLURM_CONF", "SBATCH_")) and name.removeprefix("SBATCH_").lower() not in without
    }


class Slurm(Executor):
    on_this_machine = False

    workers: Count = 64  # array tasks at a time
    partition: Name | None = None
    account: Name | None = None
    qos: Name | None = None
    constraint: Name | None = None
    minutes: Count = 240
    memory_gb: Positive | None = None
    poll_seconds: Positive = 5.0

    def check_trainer(self, config: TrainerConfig) -> None:
        import_extra("submitit", "cluster")
        if not shutil.which("sbatch"):
            raise SecondguessError("executor=slurm needs sbatch on the PATH. Use a login node, or executor=local.")
        if config.accelerator == "auto":
            raise SecondguessError(
                "executor=slurm cannot see the nodes' devices from here. Set trainer.accelerator to cpu or cuda."
            )
        if self.minutes < 5:
            raise SecondguessError(
                "executor.minutes must be at least 5: Slurm signals a job 90 seconds before its end."
            )

    def execute(self, jobs: Sequence[Job]) -> None:
        tasks = self._submit(jobs)
        array = tasks[0].job_id.partition("_")[0]
        note(f"Submitted Slurm job {array}")
        try:
            with watching(jobs):
                self._wait(list(zip(jobs, tasks, strict=True)))
        except BaseException:
            subprocess.run(["scancel", array], check=False, capture_output=True)
            raise

    def _submit(self, jobs: Sequence[Job]) -> list[Any]:
        submitit = import_extra("submitit", "cluster")
        config = jobs[0].trainer
        executor = submitit.SlurmExecutor(jobs[0].cache.entry("slurm", "%j").path)
        site = self.model_dump(include={"partition", "account", "qos", "constraint"}, exclude_none=True)
        executor.update_parameters(
            job_name="secondguess",
            time=self.minutes,
            **site,
            mem=self.memory_gb and f"{round(self.memory_gb * 1024)}M",
            array_parallelism=self.workers,
            cpus_per_task=config.threads * config.processes,  # One task: it spawns DDP's processes itself.
            gpus_per_node=config.processes if config.accelerator == "cuda" else None,
            stderr_to_stdout=True,
        )
        ours = [*site, "timelimit", "array_inx", "output", "signal"]
        if self.memory_gb:
            ours.append("mem_per_node")
        kept = _site_variables(without=ours)
        try:
            with submitit.helpers.clean_env():  # This may itself be a job of a sweep.
                os.environ.update(kept)
                return executor.map_array(_Task(), jobs)
        except submitit.core.utils.FailedJobError as error:
            raise SecondguessError(f"Slurm refused the job array: {error}") from error

    def _wait(self, pending: list[tuple[Job, Any]]) -> None:
        """Ask squeue, not submitit: without Slurm's accounting, submitit waits for a killed job for ever."""
        suspects: set[str] = set()
        while pending:
            time.sleep(self.poll_seconds)
            command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
            queue = subprocess.run(command, check=False, capture_output=True, text=True)
            pending = [(job, task) for job, task in pending if not job.entry.intact()]
            gone = set()
            if queue.returncode == 0:
                gone = {task.job_id for _, task in pending} - set(queue.stdout.split())
            for job, task in pending:
                if task.job_id in gone & suspects:  # Missed twice, which gives a shared file system time.
                    ending = "\n".join((task.stdout() or "").splitlines()[-5:])
                    raise SecondguessError(
                        f"Slurm job {task.job_id} ended without finishing {job.name}. "
                        f"Its log, {task.paths.stdout}, ends:\n{ending}\n{RETRY}"
                    )
            suspects = gone
