"""`secondguess predict`"""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from secondguess.api import load
from secondguess.cli.streams import write_rows
from secondguess.files.writing import output_format
from secondguess.store.runs import check_output


def shared_options(arguments: Namespace) -> dict[str, Any]:
    """The flags of both `predict` and `evaluate`, as keywords."""
    options = {
        name: getattr(arguments, name)
        for name in ("max_error", "assurance", "text", "join", "format", "encoding", "separator")
    }
    return options | {"precision": dict(arguments.precision), "recall": dict(arguments.recall)}


def main(arguments: Namespace) -> None:
    if arguments.output:
        output_format(arguments.output)
        check_output(arguments.output, Path(arguments.file))
    model = load(arguments.run, device=arguments.device)
    write = partial(write_rows, arguments)
    options = {name: getattr(arguments, name) for name in ("top", "cover", "ignore_drift", "spot_check")}
    model.predict_file(arguments.file, write, **options, **shared_options(arguments))
