"""The traffic ablation's tables, and the confidence paper's Table 2 and Figures 1 and 2 under its conditions."""

from functools import cache

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from secondguess.evaluation.scores import Score
from secondguess.papers import confidence_tables
from secondguess.papers.published import LABEL, TASKS
from secondguess.report.collection import INTERVALS, SEEDS, Group, mean_and_spread, varied
from secondguess.report.measuring import TITLES, difference
from secondguess.report.table import Table, numeric, with_interval
from secondguess.store.runs import Run

METRICS = (*confidence_tables.PAPER_METRICS, "ece")
DRAWN = ("distinct", "shared", "disjoint", "training")  # the conditions that the figures show, if there are many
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


def traffic_tables(groups: list[Group]) -> dict[str, Table]:
    keys, labels, notes = varied(groups)
    scores = [[_scores(run, own) for run, own in zip(one.runs, one.scores, strict=True)] for one in groups]

    @cache
    def gain(index: int, of: str, over: str, metric: str = "pearson") -> str:
        return with_interval(difference(groups[index].first, [(run[of], run[over]) for run in scores[index]], metric))

    rivals: list[list[str]] = []
    features, table_2 = [], []
    for index, (label, group) in enumerate(zip(labels, groups, strict=True)):
        traffic = group.first.metrics["traffic"]
        facts: list[str] = [numeric(f"{traffic['texts']['test']:,}", value=traffic["texts"]["test"])]
        facts += [numeric(f"{share:.0%}", value=share) for share in map(traffic["test_share_in"].get, ("dev", "train"))]
        facts += [group.metric("baseline", name) for name in ("accuracy", "pearson")]
        rivals.append([*label, str(len(group.runs)), *facts, *(gain(index, *pair) for pair in RIVALS.values())])
        importance = mean_and_spread([1 - run.metrics["importance"].get("posterior", 0) for run in group.runs], 2)
        features.append([*label, importance, *(gain(index, *pair) for pair in FEATURES.values())])
        table_2.append([*label])
        for name in METRICS:
            table_2[-1] += [group.metric(score, name) for score in ("baseline", "calibrated")]
            table_2[-1].append(gain(index, "calibrated", "baseline", name))
    quoted = TASKS["Intent classification"].cells()
    table_2.append([f"intents, {LABEL}", *[""] * (len(keys) - 1), *quoted, "", "", ""])

    notes += [SEEDS, f"{INTERVALS} A text is drawn with all its copies. The traffic is the same at every seed."]
    described = [
        "seeds",
        "test texts",
        "test rows in dev",
        "test rows in train",
        "accuracy",
        "Pearson of the posterior",
    ]
    lookup = "The lookup gives a text's accuracy on dev, and the posterior where dev lacks the text."
    compared = "The last column compares the trees on all features with the lookup."
    parts = [f"{TITLES[name]}: {part}" for name in METRICS for part in ("baseline", "GBDT", "difference")]
    return {
        "traffic": Table(
            "The change in Pearson from the posterior, under traffic",
            [*keys, *described, *RIVALS],
            rivals,
            [lookup, *notes],
        ),
        "traffic_features": Table(
            "The change in Pearson from adding features to trees on the posterior, under traffic",
            [*keys, "importance of the added features", *FEATURES],
            features,
            [compared, *notes],
        ),
        "table_2_traffic": Table(
            "The paper's Table 2 under traffic", [*keys, *parts], table_2, ["Lower is better for ECE.", *notes]
        ),
    }


def traffic_figures(groups: list[Group]) -> dict[str, Figure]:
    """A panel for each condition, on the first of the datasets."""
    panels: dict[str, Group] = {}
    for group in groups:
        if group.dataset == groups[0].dataset:
            panels.setdefault(group.first.config["dataset"].get("condition", "as it is"), group)
    shown = [name for name in panels if name in DRAWN or len(panels) <= len(DRAWN)]
    figures = confidence_tables.panel_figures({f"{name}\n({groups[0].dataset})": panels[name] for name in shown})
    return {f"{name}_traffic": figure for name, figure in figures.items()}


def _scores(run: Run, own: dict[str, Score]) -> dict[str, Score]:
    """The run's own scores and its rivals'. `calibrated_new` rates only the texts that dev lacks."""
    with run.reading():
        rivals = pd.read_parquet(run.folder / "rivals.parquet")
    trees, correct, _ = own["calibrated"]
    rivals["calibrated_new"] = np.where(rivals.pop("in_dev"), np.nan, trees)
    return own | {name: Score(rivals[name].to_numpy(), correct) for name in rivals}
