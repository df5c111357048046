"""`secondguess predict`: a stream of rows in, the same rows with predictions out."""

import sys
from argparse import Namespace
from pathlib import Path

from secondguess.cli.tables_in import input_table
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import note, printable, track
from secondguess.data.files.writing import output_format, write_csv, write_file, write_json_lines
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
        types, chunks = predict_table(run, request, table, wanted.place(table.header, table.name))
        if arguments.output:
            write_file(arguments.output, list(types), track(chunks, "Predicting"), list(types.values()))
        elif arguments.json:
            write_json_lines(sys.stdout, list(types), chunks)
        else:
            write_csv(_Screen() if sys.stdout.isatty() else sys.stdout, list(types), chunks)
    for message in table.notes:
        note(message)


class _Screen:
    """A terminal would obey the escape codes in a user's text."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable(text))
