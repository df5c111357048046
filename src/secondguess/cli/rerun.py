"""`secondguess rerun`: is a run repeatable?"""

import sys
from argparse import Namespace

from secondguess.experiment.rerun import rerun
from secondguess.report.table import MISSING, Table
from secondguess.report.terminal import show

_WIDTH = 46  # of a commit, with its -dirty


def main(arguments: Namespace) -> None:
    found = rerun(arguments.run, arguments.output, arguments.modules)
    for topic, differences in found.items():
        rows = [[name, _cell(before), _cell(now)] for name, (before, now) in differences.items()]
        show(Table(f"{topic}: different", ["", "before", "now"], rows) if rows else f"{topic}: identical")
    if found["Data"] or found["Metrics"]:
        sys.exit(1)


def _cell(value: object) -> str:
    return MISSING if value is None else str(value)[:_WIDTH]
