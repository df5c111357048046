"""Any runs side by side, named by the overrides that varied among them."""

from collections.abc import Sequence

from secondguess.evaluation.scores import ALONE
from secondguess.report.collection import SEEDS, Group, varied
from secondguess.report.measuring import NOVELTY, TITLES
from secondguess.report.table import MISSING, Table

SWEEP = ("accuracy", "auroc", "aurc", "coverage_at_1pct", "brier", "novelty_auroc")
SCORES = ("accuracy", "auroc", "aurc", "coverage_at_1pct", "novelty_auroc", "fpr95")
LOWER = ("aurc", "augrc", "brier", "nll", "ece", "fpr95")

MetricRow = tuple[list[str], dict[str, str]]  # the cells that name the row, and a cell for each metric


def metric_table(title: str, header: list[str], rows: list[MetricRow], notes: list[str], keep_empty: bool) -> Table:
    """A column for each metric. One without any value is left out, unless the user asked for it."""
    names = [name for name in rows[0][1] if keep_empty or any(cells[name] != MISSING for _, cells in rows)]
    if lower := [TITLES[name] for name in names if name in LOWER]:
        notes = [*notes, f"Lower is better for {', '.join(lower)}."]
    lines = [[*label, *(cells[name] for name in names)] for label, cells in rows]
    return Table(title, [*header, *(TITLES.get(name, name) for name in names)], lines, notes)


def score_title(score: str) -> str:
    return f"{score.removeprefix(ALONE)} alone" if score.startswith(ALONE) or score == "ensemble" else score


def sweep_table(folder: str, groups: list[Group], metrics: Sequence[str] | None) -> Table:
    """What each recipe delivers, and under a fusion, each of its parts alone."""
    keys, labels, notes = varied(groups)
    rows: list[MetricRow] = []
    for label, group in zip(labels, groups, strict=True):
        errors = sum(run.metrics["calibration"]["errors"] for run in group.runs) / len(group.runs)
        cells = {name: group.metric("novelty" if name in NOVELTY else "calibrated", name) for name in metrics or SWEEP}
        rows.append(([*label, str(len(group.runs)), f"{errors:,.0f}", "calibrated"], cells))
        rows += [
            ([*label, "", "", score_title(part)], {name: group.metric(part, name) for name in cells})
            for part in group.parts
        ]
    if any(group.parts for group in groups):
        notes.append("A part alone gives its own answers, with its own probability.")
    header = [*keys, "seeds", "calibration errors", "score"]
    return metric_table(f"Runs in {folder}", header, rows, notes + _seeds(groups), bool(metrics))


def scores_table(folder: str, groups: list[Group], metrics: Sequence[str] | None) -> Table:
    """Every score, as a detector of errors and of out-of-scope texts. Those of the run's own answers come first."""
    keys, labels, notes = varied(groups)
    rows: list[MetricRow] = []
    partial: dict[str, None] = {}
    for label, group in zip(labels, groups, strict=True):
        scores = {name: one for name, one in group.scores[0].items() if name != "ensemble" or name in group.parts}
        own = [name for name in scores if f"{name}_correct" in group.first.predictions]
        shared = [name for name in dict.fromkeys([*scores, *group.first.metrics.get("novelty", ())]) if name not in own]
        for score in (*shared, *own):
            title = score_title(score) + " †" * (score in own)
            rows.append(([*label, title], {name: group.metric(score, name) for name in metrics or SCORES}))
        partial |= {score_title(name): None for name, one in scores.items() if len(one.rated()[0]) < len(one[0])}
    notes.append("A recipe's scores all judge the same predictions, except those marked †, which give their own.")
    if any("novelty" in group.first.metrics for group in groups):
        notes.append(
            "AUROC is for finding errors, and novelty AUROC for finding out-of-scope texts. "
            "FPR95 is the share of those kept when 95% of the others are."
        )
    if partial:
        notes.append(f"Measured on only the rows that they rated: {', '.join(partial)}.")
    return metric_table(f"Every score in {folder}", [*keys, "score"], rows, notes + _seeds(groups), bool(metrics))


def _seeds(groups: list[Group]) -> list[str]:
    return [SEEDS] if any(len(group.runs) > 1 for group in groups) else []
