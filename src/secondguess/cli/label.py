"""`secondguess label`"""

import json
from argparse import Namespace
from pathlib import Path

from rich.console import Console

from secondguess.console import note, printable
from secondguess.files.table import truncate_list
from secondguess.labelling.by_sheet import Standing, advance
from secondguess.labelling.progress import PAGE, TYPED
from secondguess.labelling.result import Result, status
from secondguess.labelling.source import UNSURE
from secondguess.serving.pipes import as_file

CLASSES_SHOWN = 15


def main(arguments: Namespace) -> None:
    file = Path(as_file(arguments.file))
    standing = advance(
        file, arguments.folder.expanduser(), arguments.max_error, arguments.assurance, arguments.overrides
    )
    if arguments.json:
        print(json.dumps(standing.summary()))
    elif standing.result:
        _print_result(standing.result, standing.file)
    else:
        _print_next_step(standing)


def _print_result(result: Result, file: Path) -> None:
    print("\n".join(result.findings()), end="\n\n")
    Console().print(result.shares_table(CLASSES_SHOWN).terminal())
    print(printable(f"The finished file is {file}. Every class and round is in {file.with_name(PAGE)}."))


def _print_next_step(standing: Standing) -> None:
    labelling = standing.labelling
    if classes := labelling.source.classes(labelling.labels):
        note(f"Classes so far: {truncate_list((name[:60] for name in classes), CLASSES_SHOWN)}.")
    print(status(labelling, standing.pending))
    print(printable(f"Fill in the column 'label' of {standing.file}, save it, and run the same command again."))
    print(f"Type {UNSURE} for a row that cannot be labelled.")
    if labelling.progress.typed:
        print(printable(f"Correct earlier labels in {standing.file.with_name(TYPED)}."))
