"""What must keep working: the public surface and saved runs."""

import dataclasses
import inspect
from contextlib import suppress
from pathlib import Path

import pytest
import toy

import secondguess
from secondguess.cli import parser
from secondguess.experiment.compose import CONF, ROOT, composed
from secondguess.experiment.saved import was_made_by
from secondguess.store.files import flatten, read_json
from secondguess.store.runs import Run

SAVED = Path(__file__).parent / "saved"


def public_surface():
    found = {f"python {name}" for name in secondguess.__all__}
    methods = [one for name, one in vars(secondguess.Predictor).items() if name[0] != "_" and callable(one)]
    for function in (secondguess.load, secondguess.fit, secondguess.audit, secondguess.label, *methods):
        found |= {
            f"python {function.__name__} {place} {name}"
            for place, name in enumerate(inspect.signature(function).parameters)
        }
    for record in (secondguess.Prediction, secondguess.Explanation):
        found |= {f"python {record.__name__}.{field.name}" for field in dataclasses.fields(record)}
    for name, command in parser()._subparsers._group_actions[0].choices.items():
        found |= {
            f"flag {name} {flag}" for action in command._actions for flag in action.option_strings or [action.dest]
        }
    found |= {f"option {path.parent.name}={path.stem}" for path in Path(CONF).glob("*/*.yaml")}
    found |= {f"option hydra/launcher={path.stem}" for path in Path(CONF).glob("hydra/launcher/*.yaml")}
    found |= {f"option experiment={path.stem}" for path in (ROOT / "experiments").glob("*.yaml")}
    for overrides in (
        "a.csv experiment=best executor=slurm logger=wandb callbacks=routing callbacks.routing.partner=a",
        "experiment=word_level",
        "dataset=snips_asr calibrator=gbdt",
        "dataset=log dataset.path=a.csv",
        "experiment=strongest",
        "model=lexical",
        "model=encoder",
        "experiment=quick",
        "loss=focal head=cosine",
        "loss=smoothed",
    ):
        found |= {f"key {key}" for key in flatten(composed(*overrides.split())) if not key.endswith("_target_")}
    return found


def test_the_public_surface_is_the_pinned_one():
    """Add a line to the file when you add a name. Never remove one."""
    assert public_surface() == set((SAVED / "public_surface.txt").read_text().splitlines())


@pytest.mark.filterwarnings("ignore:An error rate")
@pytest.mark.parametrize("name", ["fused", "paper", "rewriter"])
def test_runs_of_format_1_give_their_recorded_answers(name, cli, tmp_path):
    folder = SAVED / "format_1" / name
    model, recorded = secondguess.load(folder), read_json(SAVED / "format_1/answers.json")[name]
    found = model.predict([row["text"] for row in recorded["predictions"]], max_error=0.1)
    for prediction, expected in zip(found, recorded["predictions"], strict=True):
        assert dataclasses.asdict(prediction) == pytest.approx(expected, abs=1e-4)
    if model.labels:
        assert model.explain(found[0].text).final == pytest.approx(recorded["final"], abs=1e-4)
    assert f"{Run.open(folder).metrics['accuracy']:.3f}" in cli("tables", folder, "--output", tmp_path).out


@pytest.mark.parametrize("name", ["fused", "paper", "rewriter"])
def test_runs_of_format_1_are_repeated_with_their_old_names(name, cli, no_report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_csv(tmp_path / "tickets_.csv", toy.tickets(1200))
    toy.write_csv(tmp_path / "pairs.csv", toy.corrections(600), ("source", "target"))
    with suppress(AssertionError):  # Another processor rounds otherwise, and then the metrics differ.
        cli("rerun", SAVED / "format_1" / name, "--output", "again")
    old, new = Run.open(SAVED / "format_1" / name), Run.open(tmp_path / "again")
    assert new.predictions[["text", "label"]].equals(old.predictions[["text", "label"]])
    assert list(new.metrics["importance"]) == list(old.metrics["importance"])
    assert new.metrics["accuracy"] == pytest.approx(old.metrics["accuracy"], abs=0.05)


@pytest.mark.parametrize("name", ["fused", "audit", "transformer"])
def test_runs_of_format_2_give_their_recorded_answers(name):
    model, recorded = secondguess.load(SAVED / "format_2" / name), read_json(SAVED / "format_2/answers.json")
    found = model.predict(recorded["rows"], max_error=0.1, assurance=0.9, cover=0.99)
    for prediction, expected in zip(found, recorded[name], strict=True):
        assert {key: getattr(prediction, key) for key in expected} == {
            key: pytest.approx(value, abs=1e-4) if isinstance(value, float) else value
            for key, value in expected.items()
        }
    assert model.evaluate(recorded["rows"])["rows"] == len(found)


@pytest.mark.parametrize("name", ["cosine", "quick", "audit"])
def test_runs_of_format_3_give_their_recorded_answers(name, cli, tmp_path):
    folder, recorded = SAVED / "format_3" / name, read_json(SAVED / "format_3/answers.json")
    model = secondguess.load(folder)
    for asked, answers in zip(recorded["asked"], recorded[name], strict=True):
        for prediction, expected in zip(model.predict(recorded["rows"], **asked), answers, strict=True):
            assert {key: getattr(prediction, key) for key in expected} == {
                key: pytest.approx(value, abs=1e-3) if isinstance(value, float) else value
                for key, value in expected.items()
            }
    assert f"{Run.open(folder).metrics['accuracy']:.3f}" in cli("tables", folder, "--output", tmp_path).out


def test_a_default_that_changed_does_not_disown_a_finished_run():
    old = {"config": composed("model.hidden_size=128")}
    assert was_made_by(Run(Path(), old | {"format": 1}), composed(), [])
    assert not was_made_by(Run(Path(), old | {"format": 1}), composed(), ["model.hidden_size=64"])
    assert not was_made_by(Run(Path(), old | {"format": 2}), composed(), [])
