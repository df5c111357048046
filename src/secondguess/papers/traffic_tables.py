"""The traffic ablation's tables, and the confidence paper's Table 2 and Figures 1 and 2 under its conditions."""

import numpy as np
import pandas as pd

from secondguess.evaluation.scores import ScoreColumn
from secondguess.papers.confidence_tables import (
    LABEL,
    PAPER_METRICS,
    TASKS,
    figure_1,
    figure_2,
    table_2_cells,
    table_2_header,
)
from secondguess.report.differences import INTERVALS, difference
from secondguess.report.document import Document
from secondguess.report.recipes import Labels, Recipe, label
from secondguess.report.results import SEEDS, Results
from secondguess.report.table import Table, mean_and_spread, numeric, with_interval

DRAWN = ("distinct", "shared", "disjoint", "training")  # the conditions that the figures show, if there are many
NOTES = [SEEDS, f"{INTERVALS} A text is drawn with all its copies. The traffic is the same at every seed."]

# A column is the change in Pearson from the second score to the first.
RIVALS = {
    "trees": ("calibrated", "baseline"),
    "trees on the posterior alone": ("posterior_trees", "baseline"),
    "lookup": ("lookup", "baseline"),
    "trees, each dev text once": ("deduplicated_trees", "baseline"),
    "trees, on texts not in dev": ("calibrated_new", "baseline"),
}
FEATURES = {
    "ensemble features": ("ensemble_trees", "posterior_trees"),
    "gradient features": ("gradient_trees", "posterior_trees"),
    "both": ("calibrated", "posterior_trees"),
    "both, against the lookup": ("calibrated", "lookup"),
}


def add_traffic(document: Document, results: Results) -> None:
    recipes = results.having("traffic").recipes
    if not recipes:
        return
    labels = label(recipes)
    document.tables["traffic"] = _rivals_table(results, labels)
    document.tables["traffic_features"] = _features_table(labels)
    document.tables["table_2_traffic"] = _table_2(results, labels)
    panels = _panels(recipes)
    document.figures["figure_1_traffic"] = figure_1(panels)
    document.figures["figure_2_traffic"] = figure_2(panels)


def _rivals_table(results: Results, labels: Labels) -> Table:
    rows = []
    for recipe, names in labels.cells.items():
        traffic = recipe.first.metrics["traffic"]
        texts, shares = traffic["texts"]["test"], traffic["test_share_in"]
        row = [*names, str(len(recipe.runs)), numeric(f"{texts:,}", value=texts)]
        row += [numeric(f"{shares[split]:.0%}", value=shares[split]) for split in ("dev", "train")]
        row += [results.cell(recipe, "baseline", metric) for metric in ("accuracy", "pearson")]
        rows.append(row + _gains(recipe, RIVALS))
    header = [*labels.header, "seeds", "test texts", "test rows in dev", "test rows in train"]
    header += ["accuracy", "Pearson of the posterior", *RIVALS]
    note = "The lookup gives a text's accuracy on dev, and the posterior where dev lacks the text."
    return Table("The change in Pearson from the posterior, under traffic", header, rows, [note, *labels.notes, *NOTES])


def _features_table(labels: Labels) -> Table:
    rows = []
    for recipe, names in labels.cells.items():
        added = [1 - run.metrics["importance"].get("posterior", 0) for run in recipe.runs]
        rows.append([*names, mean_and_spread(added, digits=2), *_gains(recipe, FEATURES)])
    title = "The change in Pearson from adding features to trees on the posterior, under traffic"
    header = [*labels.header, "importance of the added features", *FEATURES]
    note = "The last column compares the trees on all features with the lookup."
    return Table(title, header, rows, [note, *labels.notes, *NOTES])


def _table_2(results: Results, labels: Labels) -> Table:
    metrics = [*PAPER_METRICS, "ece"]
    rows = [names + table_2_cells(results, recipe, metrics) for recipe, names in labels.cells.items()]
    blanks = ["" for _ in labels.header[1:]]
    rows.append([f"intents, {LABEL}", *blanks, *TASKS["Intent classification"].cells(), "", "", ""])
    notes = ["Lower is better for ECE.", *labels.notes, *NOTES]
    return Table("The paper's Table 2 under traffic", labels.header + table_2_header(metrics), rows, notes)


def _panels(recipes: list[Recipe]) -> dict[str, Recipe]:
    """One for each condition, on the first of the datasets."""
    panels: dict[str, Recipe] = {}
    for recipe in recipes:
        if recipe.dataset == recipes[0].dataset:
            panels.setdefault(recipe.first.config["dataset"].get("condition", "as it is"), recipe)
    return {name: recipe for name, recipe in panels.items() if name in DRAWN or len(panels) <= len(DRAWN)}


def _gains(recipe: Recipe, columns: dict[str, tuple[str, str]]) -> list[str]:
    """`calibrated_new` is the calibrated score on only the texts that dev lacks."""
    by_seed = []
    for run, own in zip(recipe.runs, recipe.scores, strict=True):
        with run.reading():
            rivals = pd.read_parquet(run.folder / "rivals.parquet")
        trees = own["calibrated"]
        rivals["calibrated_new"] = np.where(rivals.pop("in_dev"), np.nan, trees.values)
        by_seed.append(own | {name: ScoreColumn(rivals[name].to_numpy(), trees.correct) for name in rivals})
    return [
        with_interval(difference(recipe.first, [(scores[of], scores[over]) for scores in by_seed], "pearson"))
        for of, over in columns.values()
    ]
