"""`secondguess route`"""

import json
from argparse import Namespace

from secondguess.papers.routing import THRESHOLDS, cross_scores, routing_table, shares
from secondguess.report.terminal import show
from secondguess.store.runs import Run


def main(arguments: Namespace) -> None:
    runs = {"a": Run.open(arguments.run_a), "b": Run.open(arguments.run_b)}
    sides = {side: shares(scores) for side, scores in cross_scores(*runs.values()).items()}
    if arguments.json:
        print(json.dumps({"thresholds": THRESHOLDS} | sides))
    else:
        show(*(routing_table(f"Test texts of {run.folder}", sides[side], THRESHOLDS) for side, run in runs.items()))
