"""`secondguess evaluate`"""

import json
import sys
from argparse import Namespace

from secondguess.api import load
from secondguess.cli.predict import shared_options
from secondguess.console import note
from secondguess.report import evaluation_report
from secondguess.report.guarantee_text import answers
from secondguess.report.terminal import show
from secondguess.serving.findings import alarms
from secondguess.store.runs import Run

FLAGS = ("label", "against", "by", "errors", "html", "certify", "assume_random")


def main(arguments: Namespace) -> None:
    model = load(arguments.run, device=arguments.device)
    options = {name: getattr(arguments, name) for name in FLAGS}
    summary = model.evaluate(arguments.file, **options, **shared_options(arguments))
    if arguments.json:
        print(json.dumps(summary))
    else:
        show(*evaluation_report.findings(summary), *summary["notes"], "", *evaluation_report.tables(summary))
    for path in filter(None, (arguments.errors, arguments.html)):
        note(f"Wrote {path}")
    if arguments.certify:
        guarantee = Run.open(arguments.certify).metrics["guarantee"]
        say = note if arguments.json else show
        for sentence in (f"Wrote {arguments.certify}, certified on these rows:", *answers(guarantee)):
            if sentence not in summary["notes"]:
                say(sentence)
    if arguments.strict and alarms(summary):
        note(" ".join(alarms(summary)))
        sys.exit(1)
