"""`secondguess label`"""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from rich.console import Console

from secondguess.console import note, printable
from secondguess.files.table import truncate_list
from secondguess.labelling.classes import UNSURE
from secondguess.labelling.folder import Folder
from secondguess.labelling.progress import PAGE, TYPED
from secondguess.labelling.result import Result, status
from secondguess.labelling.rounds import Labelling
from secondguess.labelling.starting import LabelRequest, begun
from secondguess.serving.pipes import as_file

CLASSES_SHOWN = 15


def main(arguments: Namespace) -> None:
    request = LabelRequest(
        max_error=arguments.max_error,
        budget=arguments.budget,
        assurance=arguments.assurance,
        classes=arguments.classes,
        overrides=arguments.overrides,
    )
    path = arguments.folder.expanduser()
    with begun(Path(as_file(arguments.file)), request, path) as labelling:
        folder = Folder(labelling, path)
        pending = len(folder.next_sheet())
        result = None if pending else Result(labelling)
        file = folder.finish(result) if result else folder.sheet
    if arguments.json:
        print(json.dumps(_summary(labelling, file, pending, result)))
    elif result:
        _print_result(result, file)
    else:
        _print_next_step(labelling, file, pending)


def _summary(labelling: Labelling, file: Path, pending: int, result: Result | None) -> dict[str, Any]:
    summary = {
        "done": result is not None,
        "file": str(file),
        "reviewed": int(labelling.reviewed.sum()),
        "forecast": labelling.forecast(pending) or len(labelling.labels) - labelling.may_stay_wrong,
    }
    if result:
        shares = zip(result.classes, *result.shares, strict=True)
        summary["shares"] = {name: {"share": share, "low": low, "high": high} for name, share, low, high in shares}
        summary["max_error"] = result.max_error
    return summary


def _print_result(result: Result, file: Path) -> None:
    print("\n".join(result.findings()), end="\n\n")
    Console().print(result.shares_table(CLASSES_SHOWN).terminal())
    print(printable(f"The finished file is {file}. Every class and round is in {file.with_name(PAGE)}."))


def _print_next_step(labelling: Labelling, sheet: Path, pending: int) -> None:
    if classes := labelling.classes.among(labelling.labels):
        note(f"Classes so far: {truncate_list((name[:60] for name in classes), CLASSES_SHOWN)}.")
    print(status(labelling, pending))
    print(printable(f"Fill in the column 'label' of {sheet}, save it, and run the same command again."))
    print(f"Type {UNSURE} for a row that cannot be labelled.")
    if labelling.typed:
        print(printable(f"Correct earlier labels in {sheet.with_name(TYPED)}."))
