"""A run names no folder of its machine, and is still repeated and resumed there."""

import json
import shutil

import pytest
import toy

from secondguess.store.places import with_real_paths, without_places
from secondguess.store.runs import Run


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The current folder, with a file in it and another in `data`."""
    home = tmp_path / "alice"
    (home / "data").mkdir(parents=True)
    toy.write_csv(home / "data/it's.csv", [*toy.tickets(300), ("", "login")])
    toy.write_csv(home / "test.csv", toy.tickets(60, seed=1))
    monkeypatch.chdir(home)
    return home


def command(home, *more):
    return "run", home / "data/it's.csv", "dataset.test=test.csv", "model=lexical", *more


def test_a_run_hides_its_folders_and_is_repeated_and_resumed(cli, home, empty_cache, tmp_path, monkeypatch, request):
    folder = tmp_path / "run"
    cli(*command(home), f"hydra.run.dir={folder}")
    assert [path.name for path in folder.rglob("*") if path.is_file() and b"alice" in path.read_bytes()] == []
    assert Run.open(folder).dataset_name == "it's.csv"
    assert "already holds this run" in cli(*command(home), f"hydra.run.dir={folder}").err

    request.getfixturevalue("no_report")
    cli("cache", "--clear")
    monkeypatch.chdir(tmp_path)
    assert "Metrics: identical" in cli("rerun", folder, "--output", "again").out
    assert "alice" not in (tmp_path / "again/manifest.json").read_text()


def test_on_another_machine_the_inputs_are_looked_for_in_the_current_folder(cli, home, no_report, request):
    cli(*command(home), "hydra.run.dir=run")
    request.getfixturevalue("empty_cache")
    assert "already holds this run" in cli(*command(home), "hydra.run.dir=run").err
    assert "it's.csv" in cli("rerun", "run", fails=True).err
    shutil.copy("data/it's.csv", home)
    assert "Metrics: identical" in cli("rerun", "run").out


def test_a_guess_at_the_folder_cannot_be_confirmed_and_seeds_are_still_averaged(cli, home, no_report, request):
    cli(*command(home, "seed=0"), "hydra.run.dir=runs/0")
    request.getfixturevalue("empty_cache")
    cli("run", "-m", *command(home, "seed=1")[1:], "hydra.sweep.dir=sweep")
    first, second = (json.loads((home / name / "manifest.json").read_text()) for name in ("runs/0", "sweep/0"))
    assert first["directory"] != second["directory"]
    assert "alice" not in json.dumps(second)
    assert "±" in cli("tables", home).out.partition("With several seeds")[0]


def test_each_folder_of_a_list_of_models_gets_an_alias(tmp_path):
    models = f"[{tmp_path}/a, '{tmp_path}/b c',org/hub]"
    made = {"config": {"model": {"name": models}}, "overrides": [f"model.name={models}"], "directory": "."}
    shared = without_places(made | {"notes": [f"Read {tmp_path}/a."]})
    assert (str(tmp_path) in str(shared), shared["notes"]) == (False, ["Read a."])
    assert with_real_paths(shared["config"], ".") == made["config"]
