"""`secondguess check-labels`: the file's rows, the likeliest wrong label first."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.outputs import class_numbers
from secondguess.cli.streams import write_rows
from secondguess.console import note
from secondguess.data.user import UserFiles
from secondguess.experiment.compose import composed
from secondguess.experiment.config import build_experiment
from secondguess.experiment.overrides import quote
from secondguess.experiment.suspects import out_of_fold_probabilities
from secondguess.files.columns import distinct_names
from secondguess.files.options import refuse_unused
from secondguess.files.writing import output_format
from secondguess.messages import Message
from secondguess.serving.pipes import as_file
from secondguess.store.runs import check_output

ADDED = {"line": int, "suggestion": str, "label_probability": float}
SETTINGS = (
    r"dataset\.(text|label|one_hot|combine_labels|group|join|join_on|where|rename|encoding|separator|fold_digits)"
    r"|calibration\.folds|trainer\.accelerator|experiment|features|model(\..+)?|opinions(\..+)?|tokens\.(keep|fold_apostrophes)"
)


def main(arguments: Namespace) -> None:
    refuse_unused(arguments.overrides, SETTINGS, "check-labels")
    path = Path(as_file(arguments.file))
    if arguments.output:
        output_format(arguments.output)
        check_output(arguments.output, path)
    experiment = build_experiment(composed("dataset=file", f"dataset.path={quote(str(path))}", *arguments.overrides))
    if experiment.model.offering(Ensemble):  # No network is trained.
        refuse_unused(arguments.overrides, r"(?!model).*", "check-labels")
    source = experiment.dataset
    assert isinstance(source, UserFiles)
    notes: list[Message] = []
    rows = source.unsplit("classification", notes).parts["train"]
    for message in notes:
        note(message)
    labels, probabilities = out_of_fold_probabilities(experiment, rows)
    classes = class_numbers(labels, rows.labels)
    suggested = probabilities.argmax(1)
    own = probabilities[np.arange(len(rows)), classes]

    asked = source.asked("classification")
    with asked.open(path.expanduser(), asked.specs()) as table:
        cells = {row.number: row.cells for row in table.rows}
    types = dict(zip(distinct_names(table.header, ADDED), table.types or [str] * len(table.header), strict=True))
    lines = rows.columns["line"].tolist()
    ranked = [
        [*cells[lines[row]], lines[row], labels[suggested[row]], float(own[row])]
        for row in np.argsort(own, kind="stable")
    ]
    note(f"We would label {(suggested != classes).sum():,} of the {len(rows):,} rows otherwise.")
    write_rows(arguments, types | ADDED, [ranked])
