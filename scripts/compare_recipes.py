#!/usr/bin/env python
"""Compare recipes on dev alone, with out-of-fold confidences. This is how the recipes were chosen."""

import argparse
from pathlib import Path

import numpy as np

from secondguess.confidence.calibrators.base import Calibrator, Inputs, Targets
from secondguess.confidence.calibrators.fallback import fit_calibrator
from secondguess.evaluation.metrics import MEASURES, METRICS
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import fit
from secondguess.experiment.run_metrics import novelty_metrics
from secondguess.report.table import Table, number
from secondguess.store.cache import Cache

DATASETS = ("clinc150", "banking77", "hwu64")
RECIPES = (
    "features=posterior calibrator=softmax",
    "features=paper calibrator=gbdt",
    "features=lexical calibrator=logistic",
    "features=lexical calibrator=logistic fusion=true",
    "features=fused calibrator=gbdt",
    "features=fused calibrator=logistic",
    "features=encoder calibrator=logistic",
    "experiment=best",
    "model=transformer trainer.precision=auto",
    "experiment=strongest",
)
SHOWN = ("pearson", "brier", "aurc", "ece", "coverage_at_1pct")


def out_of_fold(wanted: Calibrator, inputs: Inputs, targets: Targets, folds: int = 5) -> np.ndarray:
    """Each row's confidence from a calibrator that has not seen it: the fair way to compare recipes on dev."""
    fold = np.random.default_rng(0).permutation(len(targets.correct)) % folds
    confidence = np.empty(len(fold))
    for held in (fold == index for index in np.unique(fold)):
        calibrator = fit_calibrator(wanted, inputs.take(~held), targets.take(~held))[0]
        confidence[held] = calibrator.confidence(inputs.take(held))
    return confidence


def row(dataset: str, recipe: str) -> list[str]:
    experiment = build_experiment(composed(f"dataset={dataset}", *recipe.split(), "refit=false"))
    rows = experiment.dataset.load("classification")
    fitted = fit(experiment, rows, Cache.default())
    novelty = novelty_metrics(fitted, rows, "dev")["novelty"]["auroc"] if rows.out_of_scope else None
    confidence = out_of_fold(experiment.calibrator, fitted.inputs, fitted.targets)
    correct = fitted.targets.correct
    values = [correct.mean(), *(MEASURES[name](confidence, correct) for name in SHOWN), novelty]
    return [dataset, recipe, *(number(value, 4) for value in values)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="also write the table under this name, as .md, .csv and .tex")
    output = parser.parse_args().output
    table = Table(
        "Recipes on the dev splits",
        ["dataset", "recipe", "accuracy", *(METRICS[name].title for name in SHOWN), "novelty AUROC"],
        [row(dataset, recipe) for dataset in DATASETS for recipe in RECIPES],
        ["The calibrator is out of fold. Early stopping and the few consensus weights have seen all of dev."],
    )
    print(table.markdown())
    if output:
        table.save(output)
