"""`secondguess route`"""

import json
from argparse import Namespace

from secondguess.papers.routing import route, routing_table
from secondguess.report.terminal import show
from secondguess.store.runs import Run


def main(arguments: Namespace) -> None:
    a, b = Run.open(arguments.run_a), Run.open(arguments.run_b)
    found = route(a, b)
    if arguments.json:
        print(json.dumps(found))
    else:
        show(routing_table(f"Test texts of {a.folder}", found["a"]))
        show(routing_table(f"Test texts of {b.folder}", found["b"]))
