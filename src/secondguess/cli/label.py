"""`secondguess label`: read the labels that were typed, and write the next sheet or the finished file."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from rich.console import Console

from secondguess.console import note, printable
from secondguess.errors import SecondguessError
from secondguess.files.table import truncate_list
from secondguess.labelling.progress import PAGE, TYPED
from secondguess.labelling.result import Result, status
from secondguess.labelling.rounds import begun, check_rates
from secondguess.labelling.sheets import next_sheet
from secondguess.labelling.source import UNSURE, Source
from secondguess.serving.pipes import as_file

CLASSES_SHOWN = 15


def main(arguments: Namespace) -> None:
    check_rates(arguments.max_error, arguments.assurance)
    forms = [word.partition("=")[2].lower() for word in arguments.overrides if word.startswith("review=")]
    if (form := forms[-1] if forms else "csv") not in ("csv", "xlsx"):
        raise SecondguessError(f"review={form}: the sheets can be csv or xlsx.")
    overrides = [word for word in arguments.overrides if not word.startswith("review=")]
    source, folder = Source.read(Path(as_file(arguments.file)), overrides), arguments.folder.expanduser()
    with begun(source, arguments.max_error, arguments.assurance, folder) as labelling:
        pending = len(next_sheet(labelling, file := folder / f"review.{form}"))
        result = Result(labelling)
        if not pending:
            result.write(file := folder / f"labelled.{form}")

    if arguments.json:
        forecast = labelling.forecast(pending) or len(source.rows) - labelling.budget
        found: dict[str, Any] = {"done": not pending, "file": str(file)}
        found |= {"reviewed": int(labelling.reviewed.sum()), "forecast": forecast}
        if not pending:
            shares = zip(result.classes, *result.shares, strict=True)
            found["shares"] = {name: {"share": share, "low": low, "high": high} for name, share, low, high in shares}
        print(json.dumps(found))
    elif pending:
        if classes := source.classes(labelling.labels):
            note(f"Classes so far: {truncate_list((name[:60] for name in classes), CLASSES_SHOWN)}.")
        print(status(labelling, pending))
        print(printable(f"Fill in the column 'label' of {file}, save it, and run the same command again."))
        corrections = f" Correct earlier labels in {folder / TYPED}." if labelling.progress.typed else ""
        print(printable(f"Type {UNSURE} for a row that cannot be labelled.{corrections}"))
    else:
        print("\n".join(result.findings()), end="\n\n")
        Console().print(result.shares_table(CLASSES_SHOWN).terminal())
        print(printable(f"The finished file is {file}. Every class and round is in {folder / PAGE}."))
