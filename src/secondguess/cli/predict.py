"""`secondguess predict`: a stream of rows in, the same rows with predictions out."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from secondguess.api import Predictor
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import note, printable, track
from secondguess.data.files import columns
from secondguess.data.files.reading import open_table
from secondguess.data.files.table import Table
from secondguess.data.files.writing import write_csv, write_file, write_json_lines
from secondguess.errors import SecondguessError
from secondguess.report.run_tables import lowest_rate_sentence
from secondguess.store.runs import Run

ROWS_PER_CHUNK, CHARACTERS_PER_CHUNK = 4096, 2_000_000


def main(arguments: Namespace) -> None:
    run, path = Run.open(arguments.run), Path(arguments.file)
    model = Pipeline.load(run, arguments.device)
    if arguments.output and arguments.output.resolve() == path.resolve():
        raise SecondguessError(f"--output would replace the input, {path}. Choose another name.")
    if arguments.max_error is not None and model.guarantee.threshold(arguments.max_error) is None and model.guarantee:
        lowest = lowest_rate_sentence(model.guarantee.rows, model.guarantee.lowest_rate)
        note(f"--max-error {arguments.max_error} cannot be certified, so every row is marked review. {lowest}")

    trained_on = run.config["dataset"].get("text")
    obvious = columns.TEXT if model.labels else columns.SOURCE
    wanted = columns.Wanted("--text ", arguments.text, (trained_on, *obvious) if trained_on else obvious)
    with TemporaryDirectory() as scratch:
        if arguments.file == "-":  # The readers look at a file's top before they read it through.
            path = Path(scratch) / "stdin.txt"
            if not arguments.format:
                note("Reading one text a line from stdin. For a table, add --format.")
            with path.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        with open_table(path, [wanted], arguments.format, "stdin" if arguments.file == "-" else None) as table:
            for message in table.notes:
                note(message)
            _write(arguments, model, table, wanted.place(table.header, table.name))


def _write(arguments: Namespace, model: Pipeline, table: Table, text: int) -> None:
    added = {"text": pa.string(), "prediction": pa.string(), "confidence": pa.float64()}
    if model.novelty:
        added["novelty"] = pa.float64()
    if arguments.max_error is not None:
        added["decision"] = pa.string()
    others, kept = [place for place in range(len(table.header)) if place != text], dict[str, pa.DataType]()
    for place in others:
        name = table.header[place] or "unnamed"
        while name in added or name in kept:
            name = f"input_{name}"
        kept[name] = table.types[place] if table.types else pa.string()

    def chunks() -> Iterator[list[list[Any]]]:
        for texts, cells in track(_chunked(table, text), "Predicting") if arguments.output else _chunked(table, text):
            predictions = Predictor(model).predict(texts, max_error=arguments.max_error)
            yield [
                [*(row[place] for place in others), *(getattr(prediction, name) for name in added)]
                for row, prediction in zip(cells, predictions, strict=True)
            ]

    schema = pa.schema(kept | added)
    if arguments.output:
        write_file(arguments.output, schema.names, chunks(), schema.types)
    elif arguments.json:
        write_json_lines(sys.stdout, schema.names, chunks())
    else:
        write_csv(_Screen() if sys.stdout.isatty() else sys.stdout, schema.names, chunks())


class _Screen:
    """A terminal would obey the escape codes in a user's text."""

    def write(self, text: str) -> int:
        return sys.stdout.write(printable(text))


def _chunked(table: Table, column: int) -> Iterator[tuple[list[str], list[Any]]]:
    texts, cells, characters = list[str](), list[Any](), 0
    for row in table.rows:
        texts.append(table.text(row, column))
        cells.append(row[1])
        characters += len(texts[-1])
        if len(texts) == ROWS_PER_CHUNK or characters > CHARACTERS_PER_CHUNK:
            yield texts, cells
            texts, cells, characters = [], [], 0
    if texts:
        yield texts, cells
