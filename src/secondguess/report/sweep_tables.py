"""Any runs side by side, named by the overrides that varied among them."""

from secondguess.papers.confidence_tables import READING
from secondguess.report.collection import Group
from secondguess.report.run_tables import METRICS
from secondguess.report.table import MISSING, Table, with_interval


def _varied(groups: list[Group]) -> tuple[list[str], list[list[str]]]:
    """Column names, and each group's values. Where overrides do not tell two groups apart, the folder does."""
    keys = list(dict.fromkeys(key for group in groups for key in group.overrides))
    keys = [key for key in keys if len({group.overrides.get(key) for group in groups}) > 1]
    rows = [[group.overrides.get(key, "(default)") for key in keys] for group in groups]
    if keys and len(set(map(tuple, rows))) == len(rows):
        return keys, rows
    return [*keys, "run"], [
        [*row, "/".join(one.first.folder.parts[-2:])] for row, one in zip(rows, groups, strict=True)
    ]


def sweep_table(title: str, groups: list[Group]) -> Table:
    keys, labels = _varied(groups)
    compare, plain = ("pearson", "brier", "aurc"), ("ece", "coverage_at_1pct")
    header = [*keys, "seeds", "calibration errors", "accuracy"]
    header += [f"{METRICS[name]}{part}" for name in compare for part in (": baseline", "", ": difference")]
    header += [f"{METRICS[name]}{part}" for name in plain for part in (": baseline", "")] + ["novelty AUROC"]
    rows = []
    for label, group in zip(labels, groups, strict=True):
        base = "baseline"
        errors = sum(run.metrics["calibration"]["errors"] for run in group.runs) / len(group.runs)
        row = [*label, str(len(group.runs)), f"{errors:,.0f}", group.metric("calibrated", "accuracy")]
        for name in (*compare, *plain):
            row += [group.metric(base, name), group.metric("calibrated", name)]
            row += [with_interval(group.gain(name, base), 4)] if name in compare else []
        rows.append([*row, group.cell(lambda run: run.metrics.get("novelty_auroc"))])
    baseline = "The baseline is the ensemble's posterior for its own predictions. Lower Brier, AURC and ECE are better."
    return Table(title, header, rows, [baseline, READING])


def word_level_table(groups: list[Group]) -> Table:
    """A column for each run, since its intervals are over that run's own texts and words."""
    keys, labels = _varied(groups)
    columns = {}
    settings: list[str] = []
    for label, group in zip(labels, groups, strict=True):
        name = f"{len(settings) + 1}: {group.first.manifest['choices']['model']}"
        varied = [f"{key}={value}" for key, value in zip(keys, label, strict=True) if value != "(default)"]
        settings.append(f"Column {len(settings) + 1}: {', '.join(varied) or 'the defaults'}.")
        for seed, run in group.by_seed.items():
            numbers = run.metrics["word_level"]
            column = {
                "Decomposition": run.config["mc"]["decomposition"],
                "Test accuracy": f"{run.metrics['accuracy']:.3f}",
            }
            column |= {f"Texts: {name}": f"{count:,}" for name, count in numbers["texts"].items()}
            for claim in numbers["claims"].values():
                column[claim["claim"]] = f"{with_interval(claim['interval'], 4)} {claim['verdict']}"
            for row in numbers["deletion"][:-1]:
                quantity = "uncertainty" if "uncertainty" in row["ranking"] else "probability"
                measure = f"Deleting by {row['ranking']}: change in {quantity} beyond random"
                column[measure] = with_interval(row[f"{quantity}_beyond_random"])
            for row in numbers["stability"]:
                cells = (f"{row[name][0]:.2f}" if row[name] else MISSING for name in ("relevance", "total"))
                column[f"Stability of relevance / uncertainty, {row['passes']} passes"] = " / ".join(cells)
            columns[name + f", seed {seed}" * (len(group.runs) > 1)] = column
    names = next(iter(columns.values()))
    rows = [[name, *(column.get(name, MISSING) for column in columns.values())] for name in names]
    notes = [*settings, "Brackets hold 95% bootstrap intervals."]
    return Table("The word-level experiment", ["", *columns], rows, notes)
