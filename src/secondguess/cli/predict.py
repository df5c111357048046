"""`secondguess predict`: a stream of rows in, the same rows with predictions out."""

from argparse import Namespace
from pathlib import Path

from secondguess.cli.streams import write_rows
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import note
from secondguess.files.writing import output_format
from secondguess.serving.predicting import Request, predict_table
from secondguess.serving.promises import Promises
from secondguess.serving.reading import Reader
from secondguess.store.runs import Run, check_output


def asked_of(pipeline: Pipeline, arguments: Namespace) -> Promises:
    return Promises(
        pipeline, arguments.max_error, arguments.assurance, dict(arguments.precision), dict(arguments.recall)
    )


def main(arguments: Namespace) -> None:
    run = Run.open(arguments.run)
    if arguments.output:
        output_format(arguments.output)
        check_output(arguments.output, Path(arguments.file))
    pipeline = Pipeline.load(run, arguments.device)
    request = Request(pipeline, promises := asked_of(pipeline, arguments), arguments.top, arguments.cover)
    for message in (*request.opening_warnings(run), *promises.notes()):
        note(message)
    options = {name: getattr(arguments, name) for name in ("text", "format", "encoding", "separator")}
    with Reader(run, pipeline.classifier).open(arguments.file, **options) as reader:
        write_rows(arguments, *predict_table(request, reader))
    for message in (*reader.table.notes, *request.closing_warnings(run)):
        note(message)
