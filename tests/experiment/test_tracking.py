import json
import os
import subprocess
import sys

import pytest
import toy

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


def test_a_parallel_sweep_trains_each_member_once_and_logs_a_run_for_each_job(tickets, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(  # In every process, note each time that weights are written.
        "import sys\n"
        "sys.addaudithook(lambda event, args: event == 'open' and args[1] == 'w' and 'members' in str(args[0])"
        " and str(args[0]).endswith('weights.safetensors')"
        f" and print(args[0], file=open({str(tmp_path / 'log')!r}, 'a')))"
    )
    sweep = ["calibrator=isotonic,softmax", "mc.passes=2", "hydra/launcher=parallel", "logger=wandb"]
    command = [sys.executable, "-m", "secondguess", "run", "-m", tickets, *toy.SMALL, *sweep, "executor.workers=2"]
    environment = os.environ | {
        "SECONDGUESS_CACHE": str(tmp_path / "cache"),
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
    }
    done = subprocess.run(
        [*command, f"hydra.sweep.dir={tmp_path / 's'}"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    written = (tmp_path / "log").read_text().splitlines()
    assert len(written) == len(set(written)) == 2
    runs = [records(tmp_path / f"s/{job}")["run"][0] for job in range(2)]
    assert len({run.run_id for run in runs}) == 2
    assert {run.run_group for run in runs} == {f"{tmp_path.name}/s"}


def test_what_is_logged(train):
    folder = train("logger=wandb", report=True)
    found, logged = records(folder), {}
    for item in (item for row in found["history"] for item in row.item):
        logged.setdefault(item.key or item.nested_key[0], []).append(json.loads(item.value_json))
    assert logged["accuracy"] == [Run.open(folder).metrics["accuracy"]]
    assert len(logged["member_1/dev_loss"]) == 3
    assert "image-file" in logged["figures/reliability"]
    assert "table-file" in logged["tables/confidence"]
    assert {item.key: json.loads(item.value_json) for item in found["run"][0].config.update}["ensemble"] == {"size": 2}
    assert found["exit"][0].exit_code == 0


def test_a_failed_run_is_finished_with_its_exit_code(cli, tickets, tmp_path):
    cli(
        "run",
        tickets,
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
