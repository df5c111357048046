"""A run's folder may be damaged, unfinished, or from someone else."""

import errno
import json
import os
import shutil
import sys
from contextlib import contextmanager, suppress
from functools import reduce
from importlib import import_module
from operator import getitem
from pathlib import Path

import pytest
import toy
from filelock import FileLock, Timeout
from hypothesis import given, settings
from hypothesis import strategies as st

import secondguess
from secondguess import SecondguessError
from secondguess.cli import rerun
from secondguess.experiment.compose import MOST_JOBS, planned_jobs
from secondguess.experiment.config import build_experiment
from secondguess.store import provenance
from secondguess.store.files import checksum, read_json
from secondguess.store.runs import Run, check_output

pytestmark = pytest.mark.usefixtures("no_report")
SAVED = Path(__file__).parents[1] / "saved/format_1/fused"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SAVED, tmp_path / "copy")


def edit(path, keys, value):
    """Replace the value under `keys`, or with `...` delete it."""
    content = {"": read_json(path)}
    *above, last = "", *keys
    parent = reduce(getitem, above, content)
    parent[last] = value
    if value is ...:
        del parent[last]
    path.write_text(json.dumps(content.get("")))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model/member-1.safetensors", "torn", "damaged: model/member-1.safetensors"),
        ("manifest.json", "{", "damaged: manifest.json"),
        ("manifest.json", "9" * 5000, "damaged: manifest.json"),
        ("manifest.json", '{"format": 1, "files": {}}', "damaged: manifest.json"),
        ("manifest.json", '{"format": 99}', "Upgrade secondguess"),
    ],
    ids=lambda value: value[:26],
)
def test_a_damaged_run_is_refused_by_name(copy, name, content, message):
    (copy / name).write_text(content)
    with pytest.raises(SecondguessError, match=message):
        secondguess.load(copy)


def test_an_empty_unfinished_file(tmp_path):
    (tmp_path / "unfinished.json").touch()
    with pytest.raises(SecondguessError, match="did not finish"):
        secondguess.load(tmp_path)


def test_rerun_imports_no_module_that_the_manifest_names(cli, copy, monkeypatch):
    (copy / "stranger.py").write_text(f"open({str(copy / 'imported')!r}, 'w').close()")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.chdir(copy)
    edit(copy / "manifest.json", ["config", "calibrator", "_target_"], "stranger.Part")
    outcome = cli("rerun", copy, fails=True)
    assert not (copy / "imported").exists()
    assert "If you trust it, add --plugin stranger" in outcome.err


def test_rerun_finds_relative_data_without_entering_the_folder(cli, copy, monkeypatch):
    (copy / "tickets_.csv").touch()
    edit(copy / "manifest.json", ["directory"], str(copy))
    monkeypatch.setenv("PYTHONSAFEPATH", "")

    def run(config, *_):
        raise SecondguessError(f"{Path.cwd()} {config['dataset']['path']} {os.environ['PYTHONSAFEPATH']}")

    monkeypatch.setattr(rerun, "run", run)
    assert f"{Path.cwd()} {copy / 'tickets_.csv'} 1" in cli("rerun", copy, fails=True).err


@pytest.mark.parametrize("name", ["predictions.parquet", "Metrics.json", "model/new.csv", "x/../manifest.json"])
def test_no_output_lands_on_a_runs_own_files(copy, name):
    check_output(copy / "mine.parquet")
    check_output(copy.parent / "predictions.parquet")
    with pytest.raises(SecondguessError, match="belongs to the run"):
        check_output(copy / name)


def test_no_output_lands_on_an_input_by_another_name(tmp_path):
    (tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").hardlink_to(tmp_path / "in.csv")
    with pytest.raises(SecondguessError, match="replace the input"):
        check_output(tmp_path / "link.csv", tmp_path / "in.csv")


def test_a_retry_keeps_the_users_figures(cli, few_tickets, tmp_path):
    command = ["run", few_tickets, *toy.SMALL, f"hydra.run.dir={tmp_path}"]
    cli(*command, "trainer.learning_rate=1e30", fails=True)
    (mine := tmp_path / "figures/mine.png").parent.mkdir()
    mine.write_text("mine")
    cli(*command)
    assert mine.read_text() == "mine"
    assert not (tmp_path / "unfinished.json").exists()


def test_a_lock_is_not_deleted_while_it_is_held(cli, few_tickets, tmp_path, monkeypatch):
    """Windows refuses that."""
    unlink = Path.unlink
    held = []

    def watched(path, **options):
        if path == tmp_path / ".lock":
            try:
                FileLock(path).acquire(timeout=0).lock.release()
            except Timeout:
                held.append(path)
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", watched)
    cli("run", few_tickets, "model=lexical", f"hydra.run.dir={tmp_path}")
    assert not held
    assert not list(tmp_path.glob(".*"))


def test_a_folder_of_other_files_is_left_as_it_is(cli, few_tickets, tmp_path):
    (tmp_path / "mine.txt").touch()
    assert "other files" in cli("run", few_tickets, "model=lexical", f"hydra.run.dir={tmp_path}", fails=True).err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_an_output_that_is_open_in_excel_is_named_and_kept(cli, tmp_path, monkeypatch):
    def locked(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    file = toy.write_csv(tmp_path / "new.csv", [["my refund"]], ["text"])
    (tmp_path / "out.csv").write_text("mine")
    monkeypatch.setattr(Path, "replace", locked)
    assert "such as Excel" in cli("predict", SAVED, file, "--output", tmp_path / "out.csv", fails=True).err
    assert (tmp_path / "out.csv").read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 2


def test_the_recorded_version_is_the_codes_and_not_a_stale_installs(monkeypatch):
    monkeypatch.setattr(provenance, "version", lambda _: "0.0.1")
    assert provenance.versions()["secondguess"] == secondguess.__version__


def test_an_old_driver_does_not_end_a_run(monkeypatch):
    def old(_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.get_device_name", old)
    assert provenance.hardware()["gpus"] == []


def test_a_sweeps_plan_may_have_a_glob_be_endless_or_be_damaged(tmp_path, capsys):
    def planned(override):
        plan = {"sweep": {"subdir": "${hydra.job.num}"}, "sweeper": {}, "overrides": {"task": [override]}}
        (tmp_path / "multirun.yaml").write_text(json.dumps({"hydra": plan}))
        return list(planned_jobs(tmp_path).values())

    assert planned("logger=glob(*)") == [["logger=csv"], ["logger=wandb"]]
    assert len(planned(f"seed=range({10**12})")) == MOST_JOBS
    assert planned(7) == []
    assert "multirun.yaml cannot be read" in capsys.readouterr().err


def test_a_long_override_does_not_crash_a_sweep(cli, few_tickets, tmp_path):
    overrides = ["model=lexical", f"dataset.name={'x' * 300}", f"hydra.sweep.dir={tmp_path}"]
    cli("run", "-m", few_tickets, *overrides)
    assert Run.open(tmp_path / "0").dataset_name == "x" * 300


def places(node):
    """The keys down to every value. Of a list, only the first item counts."""
    inner = node.items() if isinstance(node, dict) else enumerate(node[:1]) if isinstance(node, list) else ()
    return [(), *((key, *below) for key, value in inner for below in places(value))]


@contextmanager
def tampered(folder, names, data):
    """One value of one file is changed, and the manifest vouches for the result."""
    path = folder / data.draw(st.sampled_from(names))
    before = {one: one.read_bytes() for one in (path, folder / "manifest.json")}
    values = st.sampled_from(
        [..., None, True, -1, 0, 10**30, 0.5, float("nan"), "", "x.y", "\0", [], [[]], {}, {"a": 1}]
    )
    edit(path, data.draw(st.sampled_from(places(read_json(path)))), data.draw(values))
    if path.name != "manifest.json":
        edit(folder / "manifest.json", ["files", path.relative_to(folder).as_posix()], checksum(path))
    try:
        with suppress(SecondguessError):
            yield
    finally:
        for one, content in before.items():
            one.write_bytes(content)


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    return shutil.copytree(SAVED, tmp_path_factory.mktemp("fuzz") / "run")


FILES = sorted(path.relative_to(SAVED).as_posix() for path in SAVED.rglob("*.json"))


def command(*arguments):
    """Without the handler that turns our errors into an exit."""
    parsed = secondguess.cli.parser().parse_args(map(str, arguments))
    parsed.modules = []
    import_module(f"secondguess.cli.{parsed.command}").main(parsed)


@settings(max_examples=int(os.environ.get("FUZZ", 60)))
@given(data=st.data())
def test_a_tampered_run_loads_or_is_refused(victim, data):
    with tampered(victim, FILES, data):
        secondguess.load(victim)


@settings(max_examples=int(os.environ.get("FUZZ", 50)))
@given(data=st.data())
def test_a_tampered_run_predicts_or_is_refused(victim, data):
    with tampered(victim, FILES, data):
        assert len(secondguess.load(victim).predict(["my refund", ""], max_error=0.1)) == 2


@settings(max_examples=int(os.environ.get("FUZZ", 12)))
@given(data=st.data())
def test_a_tampered_run_is_tabulated_or_refused(victim, data):
    with tampered(victim, ["manifest.json", "metrics.json"], data):
        command("tables", victim)


@settings(max_examples=int(os.environ.get("FUZZ", 30)))
@given(data=st.data())
def test_a_tampered_run_is_repeated_or_refused(victim, data):
    def checked(config, *_):
        build_experiment(config)
        return Run.open(SAVED)

    with (
        pytest.MonkeyPatch.context() as patch,
        tampered(victim, ["manifest.json", "metrics.json"], data),
        suppress(SystemExit),
    ):
        patch.setattr(rerun, "run", checked)
        command("rerun", victim)
