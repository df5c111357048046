import io
import os
import sys
from contextlib import nullcontext, redirect_stderr, redirect_stdout
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest import mock

import pytest
import torch
import toy
from hypothesis import settings

from secondguess.cli import main
from secondguess.store import component

NO_MODELS = TemporaryDirectory()  # so that no test passes only where a model was once downloaded
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", HF_HUB_OFFLINE="1", HF_HUB_CACHE=NO_MODELS.name)
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    for name in ("SECONDGUESS_CACHE", "SECONDGUESS_DATA", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "WANDB_CONFIG_DIR"):
        os.environ[name] = str(tmp_path_factory.mktemp(name.lower()))


@pytest.fixture(scope="session")
def cli():
    """Run the command line in this process. It must succeed, unless `fails` is true or None."""

    def call(*arguments, fails=False):
        out, err, code = io.StringIO(), io.StringIO(), 0
        with redirect_stdout(out), redirect_stderr(err):
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as stop:
                code = stop.code
        assert fails is None or bool(code) == fails, err.getvalue()
        return Outcome(code, out.getvalue(), err.getvalue())

    return call


def without_report():
    """A report's figures take longer than all the rest of a small run."""
    return mock.patch("secondguess.experiment.run.write_report")


@pytest.fixture
def no_report():
    with without_report():
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SECONDGUESS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Write a user's module, and return its file. The next command imports it anew, as a new process would."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))

    def write(name, source):
        sys.modules.pop(name, None)
        for kind in [kind for kind, part in component._KINDS.items() if part.__module__ == name]:
            del component._KINDS[kind]
        (tmp_path / f"{name}.py").write_text(source)
        return tmp_path / f"{name}.py"

    return write


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    return toy.write_csv(tmp_path_factory.mktemp("files") / "tickets.csv", toy.tickets(2400))


@pytest.fixture(scope="session")
def few_tickets(tmp_path_factory):
    """For a test that does not need the model to be good."""
    return toy.write_csv(tmp_path_factory.mktemp("files") / "few.csv", toy.tickets(400))


@pytest.fixture(scope="session")
def train(cli, tickets, tmp_path_factory):
    """Make a small run, once for each list of overrides, and return its folder."""
    made = {}

    def run(*overrides, file=tickets, report=False, small=True):
        if (key := (file, overrides, report)) not in made:
            folder = tmp_path_factory.mktemp("run")
            with nullcontext() if report else without_report():
                cli("run", file, *(toy.SMALL if small else ()), *overrides, f"hydra.run.dir={folder}")
            made[key] = folder
        return made[key]

    return run


@pytest.fixture(scope="session")
def run(train):
    """The default recipe, with its report."""
    return train(report=True)


@pytest.fixture(scope="session")
def rewriter_run(train, tmp_path_factory):
    file = toy.write_csv(tmp_path_factory.mktemp("files") / "pairs.csv", toy.corrections(700), ("Source", "Target"))
    return train("model=pointer_generator", "model.hidden_size=24", "model.word_dropout=0", file=file)
