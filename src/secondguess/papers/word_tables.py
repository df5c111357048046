"""The word-level paper's claims and checks, across runs."""

from secondguess.report.document import Document
from secondguess.report.results import Results
from secondguess.report.table import MISSING, Table, number, numeric, with_interval
from secondguess.store.runs import Run


def add_word_level(document: Document, results: Results) -> None:
    """A column for each run, since its intervals are over that run's own texts and words."""
    recipes = results.having("word_level").recipes
    if not recipes:
        return
    shared = set.intersection(*(set(recipe.overrides.items()) for recipe in recipes))
    columns = {}
    notes = []
    for place, recipe in enumerate(recipes, 1):
        own = [f"{key}={value}" for key, value in recipe.overrides.items() if (key, value) not in shared]
        notes.append(f"Column {place}: {', '.join(own) or 'the defaults'}.")
        name = f"{place}: {recipe.first.manifest['choices']['model']}"
        for seed, run in recipe.by_seed.items():
            columns[f"{name}, seed {seed}" if len(recipe.runs) > 1 else name] = _column(run)
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, MISSING) for column in columns.values())] for name in names]
    notes.append("Brackets hold 95% bootstrap intervals.")
    document.tables["word_level"] = Table("The word-level experiment", ["measure", *columns], rows, notes)


def _column(run: Run) -> dict[str, str]:
    study = run.metrics["word_level"]
    column = {"Decomposition": run.config["mc"]["decomposition"], "Test accuracy": number(run.metrics["accuracy"])}
    for name, count in study["texts"].items():
        column[f"Texts: {name}"] = numeric(f"{count:,}", value=count)
    for claim in study["claims"].values():
        column[claim["claim"]] = with_interval(claim["interval"], 4, bold=False)
        column[f"{claim['claim']}: verdict"] = claim["verdict"]
    for row in study["deletion"]:
        if row["ranking"] != "random":
            quantity = "uncertainty" if "uncertainty" in row["ranking"] else "probability"
            measure = f"Deleting by {row['ranking']}: change in {quantity} beyond random"
            column[measure] = with_interval(row[f"{quantity}_beyond_random"])
    for row in study["stability"]:
        cells = (f"{row[name][0]:.2f}" if row[name] else MISSING for name in ("relevance", "total"))
        column[f"Stability of relevance / uncertainty, {row['passes']} passes"] = " / ".join(cells)
    return column
