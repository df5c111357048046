"""Paired differences: between a run's own scores, and between runs."""

from collections.abc import Callable, Sequence
from functools import partial

from secondguess.errors import SecondguessError
from secondguess.evaluation.bootstrap import Interval
from secondguess.evaluation.scores import confidence_scores
from secondguess.report.collection import INTERVALS, Group, recipe_digest, rows_digest, varied
from secondguess.report.measuring import ACROSS_PREDICTIONS, PAIRED, difference
from secondguess.report.sweep_tables import MetricRow, metric_table, score_title
from secondguess.report.table import MISSING, Table, with_interval
from secondguess.store.runs import Run

SHOWN = ("accuracy", "auroc", "aurc", "brier")  # by default; the first only where predictions differ
COMPARABLE = (
    "Across different predictions, only accuracy, AURC, AUGRC and oracle coverage tell which is better: "
    "the other metrics can reward errors that are easy to foresee."
)


def gains_table(folder: str, groups: list[Group], metrics: Sequence[str] | None) -> Table | None:
    """A row for each step from the main classifier to the confidence, so that none is credited with another's gain."""
    default = SHOWN if any(group.fusion_decides for group in groups) else SHOWN[1:]
    if not (names := [name for name in metrics or default if name in PAIRED]):
        return None
    keys, labels, notes = varied(groups)
    rows: list[MetricRow] = []
    for label, group in zip(labels, groups, strict=True):
        steps = {}
        if group.fusion_decides:
            steps["fusion"] = "baseline", group.parts[0]
        if "consensus" in group.scores[0]:
            steps["second opinions"] = "consensus", "baseline"
        steps["calibrator"] = "calibrated", group.calibrator_input
        for step, (of, over) in steps.items():
            cells = _cells(partial(group.gain, of=of, over=over), names, same_predictions=step != "fusion")
            rows.append(([*label, step, f"{of} − {score_title(over)}"], cells))
    notes.append(
        "The baseline is the main classifier's probability of the final answer. "
        "The calibrator is compared with its own input, on the same predictions."
    )
    if any(label[-2] == "second opinions" for label, _ in rows):
        notes.append("So is the consensus of the second opinions with the baseline.")
    if any(label[-2] == "fusion" for label, _ in rows):
        notes.append(f"Fusion changes the predictions. {COMPARABLE}")
    header = [*keys, "gain of", "difference"]
    return metric_table(f"What each step adds in {folder}", header, rows, [*notes, INTERVALS], bool(metrics))


def against_table(groups: list[Group], other: Run, metrics: Sequence[str] | None) -> tuple[Table, list[str]]:
    """Each run's calibrated score minus that of `other`; and a sentence for each run that has other test rows."""
    names = paired_metrics(metrics)
    theirs, their_rows = confidence_scores(other.predictions)["calibrated"], rows_digest(other)
    paired, problems = [], []
    for group in groups:
        if rows_digest(group.first) == their_rows:
            paired.append(group)
        else:
            problems += [
                f"{run.folder} is not compared with {other.folder}: the test rows differ." for run in group.runs
            ]
    keys, labels, notes = varied(paired)
    rows: list[MetricRow] = []
    for label, group in zip(labels, paired, strict=True):
        bold = recipe_digest(group.first) != recipe_digest(other)
        for run, scores in zip(group.runs, group.scores, strict=True):
            if not run.folder.samefile(other.folder):
                same = run.predictions["prediction"].tolist() == other.predictions["prediction"].tolist()
                cells = _cells(partial(difference, other, [(scores["calibrated"], theirs)]), names, same, bold)
                rows.append(([*label, str(run.config["seed"]), "same" if same else "different"], cells))
    if not rows:
        raise SecondguessError(
            f"--against: no other run was tested on the same rows as {other.folder}. Name a run of the same dataset."
        )
    title = f"Each run minus {'/'.join(other.folder.resolve().parts[-2:])}"
    notes += [COMPARABLE, f"{INTERVALS} It compares two trained models, and does not cover the choice of seed."]
    notes.append("The same recipe at another seed is never bold. The table against_recipe compares recipes.")
    return metric_table(title, [*keys, "seed", "predictions"], rows, notes, bool(metrics)), problems


def paired_metrics(asked: Sequence[str] | None) -> list[str]:
    if not (names := [name for name in asked or SHOWN if name in PAIRED]):
        raise SecondguessError(f"--against pairs test rows, so --metrics must name one of {', '.join(PAIRED)}.")
    return names


def _cells(
    gain: Callable[[str], Interval | None], names: list[str], same_predictions: bool, bold: bool = True
) -> dict[str, str]:
    comparable = names if same_predictions else ACROSS_PREDICTIONS
    return {name: with_interval(gain(name), 4, bold=bold) if name in comparable else MISSING for name in names}
