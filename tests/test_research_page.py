"""The commands of docs/research.md run as they are written."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import toy
from sklearn.metrics import roc_auc_score

import secondguess
from secondguess.store.runs import Run

PAGE = (Path(__file__).parents[1] / "docs/research.md").read_text()
TINY = ["ensemble.size=1", "features=posterior", "trainer.max_epochs=1", "mc.passes=0", "dataset.certify=0"]


def blocks(title, language):
    section = PAGE.partition(f"## {title}\n")[2].partition("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@pytest.fixture
def follow(cli, no_report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_csv(tmp_path / "tickets.csv", toy.tickets(300))
    toy.write_csv(tmp_path / "new.csv", [row[:1] for row in toy.tickets(5, seed=1)], ["text"])

    def run(title, *small):
        commands = [shlex.split(line)[1:] for line in blocks(title, "sh")[0].splitlines()]
        return [cli(*words, *([*toy.SMALL, *small] if words[0] == "run" else ())) for words in commands]

    return run


def test_a_head_and_a_loss_of_ones_own(follow, plugin):
    plugin("my_method", blocks("A head or a loss", "python")[0])
    for block in blocks("A head or a loss", "yaml"):
        path = Path(block.splitlines()[0].removeprefix("# "))
        path.parent.mkdir(parents=True)
        path.write_text(block)
    assert "billing" in follow("A head or a loss", "mc.passes=5")[2].out
    saved = Run.open(Path("outputs/mlp")).predictions
    found = secondguess.load("outputs/mlp").predict(saved["text"])
    assert [row.confidence for row in found] == pytest.approx(saved["confidence"].tolist(), abs=1e-4)
    model = json.loads(Path("outputs/mlp/model/component.json").read_text())
    assert (model["head"], model["loss"]) == ({"kind": "mine.mlp", "width": 32}, {"kind": "mine.brier"})


def test_a_score_of_ones_own_is_in_every_table(follow, plugin):
    (source,) = blocks("A score", "python")
    assert len(source.splitlines()) <= 15
    plugin("my_score", source)
    shown, tables = follow("A score", "trainer.max_epochs=1", "features=ensemble", "mc.passes=0", "dataset.certify=0")
    runs = [Run.open(Path(f"outputs/weakest/{job}")) for job in range(2)]
    saved, measured = runs[0].predictions, [run.metrics["confidence"]["weakest"] for run in runs]
    assert (saved["weakest"] < saved["baseline"]).all()
    assert measured[0]["auroc"] == pytest.approx(roc_auc_score(saved["correct"], saved["weakest"]))
    mean = (measured[0]["prr"] + measured[1]["prr"]) / 2
    assert re.search(rf"weakest .* {mean:.3f} ±", tables.out)
    assert "weakest − baseline" in tables.out
    assert "weakest" in shown.out
    assert "entropy" not in shown.out


def test_recipes_are_compared_across_seeds(follow):
    follow("Compare recipes", *TINY)
    table = pd.read_csv("outputs/heads/tables/against_recipe.csv")
    assert len(table) == 2
    assert table["recipe"].str.contains("head=cosine").all()
    accuracy = [Run.open(Path(f"outputs/heads/{job}")).metrics["accuracy"] for job in range(6)]
    assert table["difference"][0] == pytest.approx((sum(accuracy[3:]) - sum(accuracy[:3])) / 3, abs=1e-4)


@pytest.mark.parametrize(("objective", "best"), [("aurc", min), ("entropy.prr", max)])
def test_a_search_ends_with_the_best_trial_on_dev(follow, objective, best):
    (outcome,) = follow("Search", *TINY, f"objective={objective}", "hydra.sweeper.n_trials=3")
    runs = [Run.open(Path(f"outputs/search/{job}")) for job in range(3)]
    score, metric = f"calibrated.{objective}".split(".")[-2:]
    values = {run.config["model"]["dropout"]: run.metrics["dev"]["confidence"][score][metric] for run in runs}
    shown, dropout = re.search(r"dev is (.*), with model.dropout=(.*)\n$", outcome.out).groups()
    assert values[float(dropout)] == best(values.values()) == pytest.approx(float(shown), abs=1e-4)


def test_shifts_shots_and_noise(follow):
    assert "dropped_words" in follow("Shift")[0].out
    run = Run.open(Path("outputs/shifted"))
    assert run.manifest["data"]["rows"]["train"] == 150
    assert list(run.metrics["shifts"]) == ["typos", "dropped_words"]
    for shifted in run.metrics["shifts"].values():
        assert shifted["confidence"].keys() == run.metrics["confidence"].keys() > {"huq"}
        assert shifted["confidence"]["calibrated"]["nll"] != run.metrics["confidence"]["calibrated"]["nll"]
