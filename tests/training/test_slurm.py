import os
import signal

import pytest
import toy
from pydantic import ValidationError
from toy import jobs, weights

from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.store.runs import Run
from secondguess.training.member import MemberModule
from secondguess.training.slurm import Slurm, _Task

SLURM = ["executor=slurm", "executor.minutes=10", "executor.poll_seconds=0.3"]
needs_slurm = pytest.mark.skipif(
    not os.environ.get("SECONDGUESS_TEST_SLURM"), reason="no Slurm test cluster: start one with `.ci/slurm make test`"
)


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Put shell scripts in the place of Slurm's commands."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def write(**scripts):
        for name, script in (
            dict.fromkeys(("sbatch", "squeue", "scancel", "scontrol", "srun", "sacct"), "") | scripts
        ).items():
            (tmp_path / name).write_text(f"#!/bin/sh\ncd {tmp_path}\n{script}\n")
            (tmp_path / name).chmod(0o755)

    return write


def test_a_sites_options_reach_sbatch_and_a_hidden_partition_is_seen(commands, few_tickets, tmp_path, monkeypatch):
    job = jobs(few_tickets, tmp_path / "cache")[0]
    weights(job)
    job.entry.path.rename(tmp_path / "trained")
    commands(
        sbatch='env > variables; cp "$1" script; echo Submitted batch job 7',
        squeue=f"echo >> polls; [ $(wc -l < polls) -eq 4 ] && mv trained {job.entry.path}\n"
        'case "$*" in *--all*) echo 7;; esac; true',
    )
    for name, value in {"SBATCH_RESERVATION": "ours", "SBATCH_QOS": "low", "SLURM_MEM_PER_CPU": "1"}.items():
        monkeypatch.setenv(name, value)
    Slurm(qos="high", constraint="a100|h100", poll_seconds=0.01).train([job])
    assert job.entry.intact()
    assert {"#SBATCH --qos=high", "#SBATCH --constraint='a100|h100'"} < set(
        (tmp_path / "script").read_text().splitlines()
    )
    variables = (tmp_path / "variables").read_text().splitlines()
    assert [one for one in variables if one.startswith(("SBATCH_", "SLURM_MEM"))] == ["SBATCH_RESERVATION=ours"]


@pytest.mark.parametrize(("when", "requeued"), [("2030-01-01T00:00:00", True), ("None", False)])
def test_sigterm_requeues_a_preempted_member_but_no_cancelled_one(
    commands, few_tickets, tmp_path, monkeypatch, when, requeued
):
    commands(scontrol=f'echo "$*" >> calls; echo JobId=9 PreemptTime={when}')
    task = {"SUBMITIT_EXECUTOR": "slurm", "SLURM_JOB_ID": "9", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "1"}
    for name, value in task.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(MemberModule, "on_train_epoch_start", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="told to stop"):
        _Task()(jobs(few_tickets, tmp_path / "cache")[0])
    assert ("requeue 7_1" in (tmp_path / "calls").read_text()) == requeued


def test_auto_precision_is_not_left_to_the_nodes(commands):
    commands()
    assert build_experiment(composed("executor=slurm", "trainer.precision=auto")).trainer.precision == "float32"


@pytest.mark.parametrize("key", ["partition", "account", "qos", "constraint"])
def test_a_name_cannot_add_a_line_to_the_job_script(key):
    with pytest.raises(ValidationError, match=key):
        Slurm(**{key: "a\necho"})


@needs_slurm
def test_slurm_equals_one_worker(cli, train, few_tickets, no_report, tmp_path, request):
    serial = train(file=few_tickets)
    request.getfixturevalue("empty_cache")
    assert (
        "Submitted Slurm job"
        in cli("run", few_tickets, *toy.SMALL, *SLURM, "executor.workers=2", f"hydra.run.dir={tmp_path / 'run'}").err
    )
    assert Run.open(tmp_path / "run").manifest["files"] == Run.open(serial).manifest["files"]


@needs_slurm
def test_a_failed_slurm_job_names_the_member(cli, few_tickets, tmp_path):
    common = [few_tickets, *toy.SMALL, *SLURM, "trainer.learning_rate=1e30", f"hydra.run.dir={tmp_path}"]
    assert "ended without finishing member 0" in cli("run", *common, fails=True).err
    assert "Slurm refused" in cli("run", *common, "executor.partition=none", fails=True).err


@needs_slurm
def test_a_sweep_through_the_submitit_launcher(cli, few_tickets, tmp_path):
    launcher = ["hydra/launcher=cluster", "hydra.launcher.cpus_per_task=1", f"hydra.sweep.dir={tmp_path}"]
    cli("run", "-m", few_tickets, *toy.SMALL, "calibrator=gbdt,isotonic", "mc.passes=0", *launcher)
    assert [Run.open(tmp_path / job).manifest["choices"]["calibrator"] for job in "01"] == ["gbdt", "isotonic"]
