"""The word-level paper's claims and checks, across runs."""

from secondguess.report.collection import Group
from secondguess.report.table import MISSING, Table, numeric, with_interval


def word_level_table(groups: list[Group]) -> Table:
    """A column for each run, since its intervals are over that run's own texts and words."""
    columns = {}
    settings: list[str] = []
    for number, group in enumerate(groups, 1):
        name = f"{number}: {group.first.manifest['choices']['model']}"
        own = [pair for pair in group.overrides.items() if any(pair not in one.overrides.items() for one in groups)]
        settings.append(f"Column {number}: {', '.join(map('='.join, own)) or 'the defaults'}.")
        for seed, run in group.by_seed.items():
            numbers = run.metrics["word_level"]
            column = {
                "Decomposition": run.config["mc"]["decomposition"],
                "Test accuracy": f"{run.metrics['accuracy']:.3f}",
            }
            column |= {f"Texts: {name}": f"{count:,}" for name, count in numbers["texts"].items()}
            for claim in numbers["claims"].values():
                text = f"{with_interval(claim['interval'], 4)} {claim['verdict']}"
                parts = zip(("value", "low", "high"), claim["interval"] or (), strict=False)
                column[claim["claim"]] = numeric(text, False, **dict(parts))
            for row in numbers["deletion"][:-1]:
                quantity = "uncertainty" if "uncertainty" in row["ranking"] else "probability"
                measure = f"Deleting by {row['ranking']}: change in {quantity} beyond random"
                column[measure] = with_interval(row[f"{quantity}_beyond_random"])
            for row in numbers["stability"]:
                cells = (f"{row[name][0]:.2f}" if row[name] else MISSING for name in ("relevance", "total"))
                column[f"Stability of relevance / uncertainty, {row['passes']} passes"] = " / ".join(cells)
            columns[name + f", seed {seed}" * (len(group.runs) > 1)] = column
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, MISSING) for column in columns.values())] for name in names]
    notes = [*settings, "Brackets hold 95% bootstrap intervals."]
    return Table("The word-level experiment", ["", *columns], rows, notes)
