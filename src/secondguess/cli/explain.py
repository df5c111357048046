"""`secondguess explain`"""

import json
import os
import sys
from argparse import Namespace

from secondguess.api import load
from secondguess.console import note
from secondguess.errors import SecondguessError
from secondguess.explain.explanation import Explanation
from secondguess.report.terminal import show, show_explanation
from secondguess.store.files import write_text
from secondguess.store.runs import check_output

READING = ("text", "format", "encoding", "separator", "join")


def main(arguments: Namespace) -> None:
    reading = {name: getattr(arguments, name) for name in READING if getattr(arguments, name)}
    _check(arguments, reading)
    model = load(arguments.run, device=arguments.device)
    settings = {name: getattr(arguments, name) for name in ("label", "passes", "pool", "decomposition")}
    if arguments.file:
        for explanation in model.explain_file(arguments.file, **settings, **reading):
            _show(explanation, arguments)
        return
    explanation = model.explain(sys.stdin.read() if arguments.words == "-" else arguments.words, **settings)
    if arguments.html:
        from secondguess.report.explanation_page import explanation_page  # matplotlib is slow to import

        write_text(arguments.html, explanation_page(explanation, arguments.palette))
        note(f"Wrote {arguments.html}")
    _show(explanation, arguments)


def _check(arguments: Namespace, reading: dict[str, str]) -> None:
    text = arguments.words
    if (text is None) == (arguments.file is None):
        raise SecondguessError("Give either a TEXT to explain, or --file FILE.")
    if arguments.file and arguments.html:
        raise SecondguessError("--html is a page for one text. With --file, use --json.")
    if reading and not arguments.file:
        raise SecondguessError(f"--{next(iter(reading))} is for reading a table. Name that with --file FILE.")
    if text and "." in text and os.path.isfile(text):  # noqa: PTH113  # Path would raise on a long text.
        raise SecondguessError(f"{text} is a file. Explain its rows with --file, or give that name as a text on stdin.")
    if arguments.html:
        check_output(arguments.html)


def _show(explanation: Explanation, arguments: Namespace) -> None:
    if arguments.json:
        print(json.dumps(explanation.to_dict()), flush=True)
        return
    show_explanation(explanation, arguments.palette)
    if arguments.file:
        show("")
