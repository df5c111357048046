import json
import os

import pytest
import toy
from joblib.externals.loky import get_reusable_executor

from secondguess.store.runs import Run


def records(folder):
    """What the real client wrote: LevelDB's log format, in blocks of 32 KB, after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = folder.glob("logs/wandb/offline-run-*/*.wandb")
    data, place, pending, found = path.read_bytes(), 7, b"", {}
    while place < len(data):
        if -place % 32768 in range(1, 7):
            place += -place % 32768
            continue
        size, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
        pending, place = pending + data[place + 7 : place + 7 + size], place + 7 + size
        if kind in (1, 4):  # a whole record, or the last piece of one
            record, pending = Record.FromString(pending), b""
            name = record.WhichOneof("record_type")
            found.setdefault(name, []).append(getattr(record, name))
    return found


def test_what_is_logged(train, few_tickets):
    folder = train("logger=wandb", file=few_tickets, report=True)
    found, logged = records(folder), {}
    for item in (item for row in found["history"] for item in row.item):
        logged.setdefault(item.key or item.nested_key[0], []).append(json.loads(item.value_json))
    assert logged["accuracy"] == [Run.open(folder).metrics["accuracy"]]
    assert len(logged["member_1/dev_loss"]) == 3
    assert "image-file" in logged["figures/reliability"]
    assert "table-file" in logged["tables/confidence"]
    assert {item.key: json.loads(item.value_json) for item in found["run"][0].config.update}["ensemble"] == {"size": 2}
    assert found["exit"][0].exit_code == 0


def test_a_failed_run_is_finished_with_its_exit_code(cli, few_tickets, tmp_path):
    cli(
        "run",
        few_tickets,
        *toy.SMALL,
        "trainer.learning_rate=1e30",
        "logger=wandb",
        f"hydra.run.dir={tmp_path}",
        fails=True,
    )
    assert records(tmp_path)["exit"][0].exit_code == 1


def test_online_without_a_login_is_refused_before_any_connection(cli, tmp_path, monkeypatch):
    import wandb

    monkeypatch.setattr(wandb, "init", lambda **_: pytest.fail("it went online"))
    monkeypatch.setattr(wandb, "login", lambda **_: False)
    monkeypatch.setenv("WANDB_MODE", "offline")
    assert (
        "wandb login" in cli("run", "logger=wandb", "logger.online=true", f"hydra.run.dir={tmp_path}", fails=True).err
    )


PLUGIN = """
import os
from secondguess.classifiers.recurrent.cells import Gru
from secondguess.experiment import run

run.write_report = lambda *_: None

class Noting(Gru):
    kind = "sweep.noting"

    def sweep(self, x, *weights):
        if weights[0].requires_grad:
            open(f"{os.path.dirname(__file__)}/{os.getppid()}-{os.getpid()}.trained", "w").close()
        return super().sweep(x, *weights)
"""


def test_a_parallel_sweep_trains_each_member_once_and_logs_each_job(cli, few_tickets, no_report, plugin, tmp_path):
    sweep = [
        "calibrator=isotonic,softmax",
        "mc.passes=0",
        "hydra/launcher=parallel",
        "logger=wandb",
        "executor.workers=2",
    ]
    mine = ["--plugin", plugin("noting", PLUGIN), "model.cell._target_=noting.Noting"]
    try:
        cli("run", "-m", few_tickets, *toy.SMALL, *sweep, *mine, f"hydra.sweep.dir={tmp_path / 's'}")
    finally:
        get_reusable_executor(reuse=True).shutdown()
    trainers = [path.stem.split("-") for path in tmp_path.glob("*.trained")]
    assert len(trainers) == 2
    assert str(os.getpid()) not in {parent for parent, _ in trainers}  # They were the workers of the sweep's jobs.
    runs = [records(tmp_path / f"s/{job}")["run"][0] for job in range(2)]
    assert len({run.run_id for run in runs}) == 2
    assert {run.run_group for run in runs} == {f"{tmp_path.name}/s"}
