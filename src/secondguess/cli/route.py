"""`secondguess route`"""

import json
from argparse import Namespace

from secondguess.papers.routing import THRESHOLDS, cross_scores, routing_table, shares
from secondguess.report.terminal import show
from secondguess.store.runs import Run


def main(arguments: Namespace) -> None:
    a, b = Run.open(arguments.run_a), Run.open(arguments.run_b)
    on_a, on_b = map(shares, cross_scores(a, b))
    if arguments.json:
        print(json.dumps({"thresholds": THRESHOLDS, "a": on_a, "b": on_b}))
    else:
        show(routing_table(f"Test texts of {a.folder}", on_a))
        show(routing_table(f"Test texts of {b.folder}", on_b))
