"""`secondguess predict`: a stream of rows in, the same rows with predictions out."""

from argparse import Namespace
from pathlib import Path

from secondguess.cli.streams import input_table, write_rows
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import note
from secondguess.data.files.writing import output_format
from secondguess.report.guarantee_text import contradictions
from secondguess.serving.batches import text_column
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

    wanted = text_column(run, arguments.text)
    with input_table(arguments, [wanted]) as table:
        types, chunks = predict_table(run, request, table, wanted.index_in(table.header, table.name))
        write_rows(arguments, types, chunks)
    for message in table.notes:
        note(message)
