"""`secondguess explain`"""

import json
import sys
from argparse import Namespace

from secondguess.api import load
from secondguess.console import note
from secondguess.report.terminal import show_explanation
from secondguess.store.files import write_text
from secondguess.store.runs import check_output


def main(arguments: Namespace) -> None:
    if arguments.html:
        check_output(arguments.html)
    explanation = load(arguments.run, device=arguments.device).explain(
        sys.stdin.read() if arguments.text == "-" else arguments.text,
        arguments.label,
        passes=arguments.passes,
        pool=arguments.pool,
        decomposition=arguments.decomposition,
    )
    if arguments.html:
        from secondguess.report.explanation_page import explanation_page  # matplotlib is slow to import

        write_text(arguments.html, explanation_page(explanation, arguments.palette))
        note(f"Wrote {arguments.html}")
    if arguments.json:
        print(json.dumps(explanation.to_dict()))
    else:
        show_explanation(explanation, arguments.palette)
