"""`secondguess evaluate`"""

import json
from argparse import Namespace
from pathlib import Path

from secondguess.cli.predict import asked_of
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import note
from secondguess.report import evaluation_report
from secondguess.report.guarantee_text import answers
from secondguess.report.terminal import show
from secondguess.serving.certifying import certified_copy, check_new_folder
from secondguess.serving.evaluating import evaluate_table
from secondguess.serving.reading import Reader
from secondguess.store.files import write_text
from secondguess.store.runs import Run, check_output


def main(arguments: Namespace) -> None:
    run = Run.open(arguments.run)
    if arguments.html:
        check_output(arguments.html, Path(arguments.file))
    if arguments.certify:
        check_new_folder(run, arguments.certify)
    pipeline = Pipeline.load(run, arguments.device)
    promises = asked_of(pipeline, arguments)
    options = {name: getattr(arguments, name) for name in ("text", "label", "format", "encoding", "separator")}
    with Reader(run, pipeline.classifier).open(arguments.file, labelled=True, **options) as reader:
        summary, monitor = evaluate_table(run, promises, reader, bool(arguments.certify))
    name = Path(reader.table.name).name

    if arguments.json:
        print(json.dumps(summary))
    else:
        show(*evaluation_report.findings(summary), *summary["notes"], "", *evaluation_report.tables(summary))
    if arguments.html:
        write_text(arguments.html, evaluation_report.page(name, summary, monitor))
        note(f"Wrote {arguments.html}")
    if arguments.certify:
        copy = certified_copy(run, pipeline, monitor, name, arguments.certify)
        for sentence in (f"Wrote {copy.folder}, certified on these rows:", *answers(copy.metrics["guarantee"])):
            if arguments.json:
                note(sentence)
            elif sentence not in summary["notes"]:
                show(sentence)
