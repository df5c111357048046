"""`secondguess predict`: a stream of rows in, the same rows with predictions out."""

from argparse import Namespace
from pathlib import Path

from secondguess.cli.streams import input_table, write_rows
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import note
from secondguess.data.files.writing import output_format
from secondguess.report.guarantee_text import contradictions
from secondguess.serving.layouts import run_layout, run_reader
from secondguess.serving.predicting import Request, predict_table
from secondguess.store.runs import Run, check_output


def main(arguments: Namespace) -> None:
    run = Run.open(arguments.run)
    if arguments.output:
        output_format(arguments.output)
        check_output(arguments.output, Path(arguments.file))
    pipeline = Pipeline.load(run, arguments.device)
    request = Request(pipeline, arguments.max_error, arguments.assurance, arguments.top, arguments.cover)
    if warning := request.warning():
        note(warning)
    elif arguments.max_error is not None:
        for sentence in contradictions(run.metrics.get("guarantee")):
            note(sentence)

    layout = run_layout(run, pipeline, arguments.text)
    with input_table(arguments, layout) as table:
        write_rows(arguments, *predict_table(request, run_reader(table, layout)))
    for message in table.notes:
        note(message)
