"""A finished folder of any format is passed over, but only by the command that would make it again."""

import json
import shutil
from pathlib import Path

import pytest
import toy

from secondguess.experiment.compose import composed
from secondguess.experiment.run import was_made_by
from secondguess.store.runs import Run

SAVED = Path(__file__).parents[1] / "saved"


def edited(name, tmp_path, edit):
    """A saved run whose config `edit` has changed."""
    path = shutil.copytree(SAVED / name, tmp_path / "run") / "manifest.json"
    manifest = json.loads(path.read_text())
    edit(manifest["config"])
    path.write_text(json.dumps(manifest))
    return Run.open(path.parent)


def is_finished(run, *more, recipe=()):
    """`more` is typed after the run's own overrides. `recipe` stands for what an edited experiment now sets."""
    typed = [*run.manifest["overrides"], *more]
    return was_made_by(run, composed(*typed, *recipe), typed)


@pytest.mark.parametrize(
    "manifest", sorted(SAVED.glob("format_[123]/*/manifest.json")), ids=lambda path: path.parent.name
)
def test_every_released_run_is_finished_for_its_own_command_only(manifest):
    run = Run.open(manifest.parent)
    assert is_finished(run)
    assert not is_finished(run, "seed=1")


def test_the_command_leaves_an_old_run_alone(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_csv(tmp_path / "tickets_.csv", toy.tickets(1200))
    overrides = Run.open(shutil.copytree(SAVED / "format_1/fused", tmp_path / "run")).manifest["overrides"]
    assert "already holds this run" in cli("run", *overrides, "hydra.run.dir=run").err


@pytest.mark.parametrize("change", ["refit=true", "trainer.precision=auto", "loss=focal", "head=cosine"])
def test_a_run_is_not_finished_once_its_recipe_sets_a_later_key(change):
    assert not is_finished(Run.open(SAVED / "format_2/fused"), recipe=[change])


def test_focal_gamma_becomes_the_focal_loss(tmp_path):
    run = edited("format_2/fused", tmp_path, lambda config: config["model"].update(focal_gamma=1.5))
    assert is_finished(run, "loss=focal", "loss.gamma=1.5")
    assert not is_finished(run)


def test_a_transformers_scale_becomes_its_heads(tmp_path):
    run = edited("format_2/transformer", tmp_path, lambda config: config["model"].update(scale=7.0))
    assert is_finished(run, "head.scale=7.0")
    assert not is_finished(run)


def test_an_old_audit_did_not_do_what_its_recipe_asked(tmp_path):
    asked = {"refit": True, "fusion": True, "novelty": {"signals": ["similarity", "lexical_top_score"]}}
    run = edited("format_3/audit", tmp_path, lambda config: config.update(asked))
    assert is_finished(run, "novelty.signals=[lexical_top_score]")
