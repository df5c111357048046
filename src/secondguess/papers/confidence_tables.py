"""Tables 1 to 3 and Figures 1 and 2 of the confidence paper, from our runs.

`TASKS` and `ROUTING` quote Vasudevan, Sethy and Ghias, "Towards Better Confidence Estimation for Neural Models".
Their numbers were measured on private Alexa data. They are printed beside ours, and used for nothing else.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from secondguess.evaluation.bootstrap import mean_interval
from secondguess.evaluation.metrics import METRICS, reliability
from secondguess.evaluation.scores import confidence_scores
from secondguess.papers import routing
from secondguess.report.confidence_figures import importance_figure, reliability_figure
from secondguess.report.differences import INTERVALS, gain
from secondguess.report.document import Document
from secondguess.report.recipes import Recipe
from secondguess.report.results import SEEDS, Results
from secondguess.report.table import MISSING, Table, mean_and_spread, number, numeric, with_interval

LABEL = "paper (private data)"
PAPER_METRICS = ("pearson", "pas", "soft_f1")
READING = f"{SEEDS} {INTERVALS}"

Chosen = dict[str, Recipe]  # by dataset


class PaperTask(NamedTuple):
    dataset: str  # our public stand-in
    sizes: tuple[str, str, str, str]  # Table 1: train, dev, test, classes
    scores: list[tuple[float, float]]  # Table 2: the baseline and the trees, for each of PAPER_METRICS

    def cells(self) -> list[str]:
        """Each metric's baseline, GBDT and an empty difference."""
        return [cell for baseline, trees in self.scores for cell in (number(baseline, 4), number(trees, 4), "")]


class Side(NamedTuple):
    """Of Table 3: the percent of its texts that are routed to it, at each threshold."""

    name: str
    baseline: tuple[float, ...]
    trees: tuple[float, ...]


TASKS = {
    "Intent classification": PaperTask(
        "clinc150",
        ("160,000", "24,000", "27,000", "1,300"),
        [(0.6500, 0.7782), (0.8271, 0.8626), (0.4966, 0.6318)],
    ),
    "Domain classification": PaperTask(
        "clinc150_domain",
        ("160,000", "24,000", "27,000", "800"),
        [(0.6910, 0.7752), (0.8253, 0.8772), (0.3842, 0.6385)],
    ),
    "Skill classification": PaperTask(
        "banking77",
        ("89,000", "5,000", "5,000", "1,400"),
        [(0.6013, 0.6616), (0.7023, 0.6938), (0.4481, 0.5390)],
    ),
    "Query rewriting": PaperTask(
        "snips_asr",
        ("12,000,000", "42,000", "42,000", "–"),
        [(0.4277, 0.5425), (0.4006, 0.3967), (0.7954, 0.7854)],
    ),
}

# Under the name of our stand-in for each side.
ROUTING = {
    "hwu64": Side("First party", (71.87, 68.09, 64.16, 58.73, 49.06), (76.78, 75.29, 72.65, 67.54, 61.31)),
    "banking77": Side("Third party", (85.20, 51.82, 49.30, 44.35, 38.32), (94.77, 94.58, 94.19, 92.28, 90.6)),
}
DATASETS = list(dict.fromkeys([*(task.dataset for task in TASKS.values()), *ROUTING]))


def add_confidence_paper(document: Document, results: Results) -> None:
    chosen, problems = _choose(results.recipes)
    document.problems += problems
    if not chosen:
        return
    document.tables["table_1"] = _table_1(chosen)
    document.tables["table_2"] = _table_2(results, chosen)
    document.tables["table_2_baselines"] = _baselines_table(results, chosen)
    scores = _routing_scores(chosen)
    if len(scores):
        document.frames["table_3_scores"] = scores
        document.tables["table_3"] = _table_3(scores)
    panels = {name: chosen[task.dataset] for name, task in TASKS.items() if task.dataset in chosen}
    if panels:
        document.figures["figure_1"] = figure_1(panels)
        document.figures["figure_2"] = figure_2(panels)


def _follows_paper(recipe: Recipe) -> bool:
    choices = recipe.first.manifest["choices"]
    if str(choices.get("experiment")).startswith(("ablation", "compare_scores")) or "consensus" in recipe.scores[0]:
        return False
    return choices.get("features") == "paper" and choices.get("calibrator") == "gbdt"


def _choose(recipes: list[Recipe]) -> tuple[Chosen, list[str]]:
    """For each dataset, the paper's recipe with the fewest overrides; and a list of problems."""
    chosen: Chosen = {}
    problems = []
    candidates = filter(_follows_paper, recipes)
    for recipe in sorted(candidates, key=lambda recipe: (len(recipe.overrides), -len(recipe.runs))):
        if recipe.dataset in chosen:
            problems.append(
                f"{recipe.name} is not comparable with {chosen[recipe.dataset].name}, "
                "and is in the table of its sweep but not in the paper's tables."
            )
        elif recipe.dataset in DATASETS:
            chosen[recipe.dataset] = recipe
    seeds = {seed for recipe in chosen.values() for seed in recipe.by_seed}
    for dataset in DATASETS:
        absent = seeds - chosen[dataset].by_seed.keys() if dataset in chosen else seeds
        if absent:
            problems.append(
                f"The paper's tables lack experiment=confidence dataset={dataset} for the seeds {sorted(absent)}."
            )
    return chosen, problems


def _table_1(chosen: Chosen) -> Table:
    rows = [["Dataset"], ["Train examples"], ["Dev examples"], ["Test examples"], ["Output classes"]]
    for task in TASKS.values():
        counts = [0, 0, 0, 0]
        if task.dataset in chosen:
            data = chosen[task.dataset].first.manifest["data"]
            counts = [data["rows"]["train"], data["rows"]["dev"], data["rows"]["test"], data["classes"]]
        rows[0].append(task.dataset)
        for row, ours, theirs in zip(rows[1:], counts, task.sizes, strict=True):
            row.append(f"{ours:,} ({theirs})" if ours else f"{MISSING} ({theirs})")
    title = "Dataset statistics, as in the paper's Table 1"
    return Table(title, ["Measure", *TASKS], rows, ["In brackets: the paper's private data."])


def table_2_header(metrics: Sequence[str]) -> list[str]:
    return [f"{METRICS[name].title}: {part}" for name in metrics for part in ("baseline", "GBDT", "difference")]


def table_2_cells(results: Results, recipe: Recipe, metrics: Sequence[str]) -> list[str]:
    cells = []
    for metric in metrics:
        cells.append(results.cell(recipe, "baseline", metric))
        cells.append(results.cell(recipe, "calibrated", metric))
        cells.append(with_interval(gain(recipe, "calibrated", "baseline", metric)))
    return cells


def _table_2(results: Results, chosen: Chosen) -> Table:
    header = table_2_header(PAPER_METRICS)
    rows = []
    for name, task in TASKS.items():
        recipe = chosen.get(task.dataset)
        ours = table_2_cells(results, recipe, PAPER_METRICS) if recipe else [MISSING] * len(header)
        rows.append([name, f"{task.dataset}, seeds: {len(recipe.runs) if recipe else 0}", *ours])
        rows.append(["", LABEL, *task.cells()])
    return Table("Confidence calibration, as in the paper's Table 2", ["Task", "Data", *header], rows, [READING])


def _baselines_table(results: Results, chosen: Chosen) -> Table:
    metrics = ["accuracy", *PAPER_METRICS, "ece", "aurc"]
    rows = [
        [dataset, name, *(results.cell(recipe, name, metric) for metric in metrics)]
        for dataset, recipe in chosen.items()
        for name, score in recipe.scores[0].items()
        if score.probability
    ]
    header = ["Data", "Score", *(METRICS[name].title for name in metrics)]
    note = "first_member and mc_dropout are measured against their own predictions."
    return Table("The paper's Table 2 with every baseline", header, rows, [note])


def _routing_scores(chosen: Chosen) -> pd.DataFrame:
    """Both sides' scores for every test text, pairing runs of one seed. Empty if a side is missing."""
    a, b = (chosen[dataset].by_seed if dataset in chosen else {} for dataset in ROUTING)
    parts = [
        scores.assign(dataset=dataset, seed=seed)
        for seed in sorted(a.keys() & b.keys())
        for dataset, scores in zip(ROUTING, routing.cross_scores(a[seed], b[seed]), strict=True)
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _table_3(scores: pd.DataFrame) -> Table:
    rows = []
    for dataset, side in ROUTING.items():
        seeds = [part for _, part in scores[scores["dataset"] == dataset].groupby("seed")]
        gains = _routed(seeds, "calibrated").mean(0) - _routed(seeds, "baseline").mean(0)  # [N, thresholds]
        lines: dict[str, list[str]] = {
            "baseline": _percents(seeds, "baseline"),
            "GBDT": _percents(seeds, "calibrated"),
            "difference": [with_interval(mean_interval(column), digits=1, scale=100) for column in gains.T],
            f"baseline, {LABEL}": [numeric(str(share), value=share) for share in side.baseline],
            f"GBDT, {LABEL}": [numeric(str(share), value=share) for share in side.trees],
            "baseline, wrong model": _percents(seeds, "baseline", "wrong"),
            "GBDT, wrong model": _percents(seeds, "calibrated", "wrong"),
            "baseline, ask again": _percents(seeds, "baseline", "ask_again"),
            "GBDT, ask again": _percents(seeds, "calibrated", "ask_again"),
            "by novelty instead": _percents(seeds, "novelty"),
        }
        for name, cells in lines.items():
            rows.append([f"{side.name} ({dataset})" if name == "baseline" else "", name, *cells])
    header = ["Data", "Score", *map(str, routing.THRESHOLDS)]
    note = "The percent of texts whose own model is surer than the other by more than the threshold."
    return Table("Routing, as in the paper's Table 3", header, rows, [note, READING])


def _routed(seeds: list[pd.DataFrame], score: str, outcome: str = "own") -> np.ndarray:
    return np.stack([routing.outcomes(scores, score)[outcome] for scores in seeds])  # [seeds, N, thresholds]


def _percents(seeds: list[pd.DataFrame], score: str, outcome: str = "own") -> list[str]:
    return [mean_and_spread(100 * shares, digits=1) for shares in _routed(seeds, score, outcome).mean(1).T]


def figure_1(panels: dict[str, Recipe]) -> Figure:
    """Reliability diagrams, whose bins pool the seeds."""
    bins = {}
    for name, recipe in panels.items():
        scores = confidence_scores(pd.concat(run.predictions for run in recipe.runs))
        bins[_title(name, recipe, "pooled")] = {
            score: [part._asdict() for part in reliability(scores[score].values, scores[score].correct)]
            for score in ("baseline", "calibrated")
        }
    return reliability_figure(bins)


def figure_2(panels: dict[str, Recipe]) -> Figure:
    """The importance of each feature to the trees."""
    importances = {}
    for name, recipe in panels.items():
        by_seed = pd.DataFrame(run.metrics["importance"] for run in recipe.runs)
        importances[_title(name, recipe, "averaged")] = by_seed.mean().to_dict()
    return importance_figure(importances)


def _title(name: str, recipe: Recipe, combined: str) -> str:
    if len(recipe.runs) == 1:
        return f"{name}\n({recipe.dataset})"
    return f"{name}\n({recipe.dataset})\n{len(recipe.runs)} seeds {combined}"
