"""The one place that guesses how to read a table: its columns, its dates, and the scale of a model's numbers.

A table gains a column here for each dotted path, so the schema that comes back names real columns.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.answers import Answers
from secondguess.files.columns import ColumnSpec, column_name, column_of_path
from secondguess.files.nested import labels_in, parsed
from secondguess.files.options import as_text, option, parse_list, quoted_names
from secondguess.files.proposals import Proposal
from secondguess.files.scales import chosen_scale, find_scale, scale_of_class
from secondguess.files.schema import ModelColumns, Schema, Specs
from secondguess.files.selecting import add_labels, add_path, add_scores, join, score_columns
from secondguess.files.survey import by_question, first_rows
from secondguess.files.table import InputTable
from secondguess.files.times import dates_the_row, looks_like_dates


def guess(table: InputTable, asked: Schema, specs: Specs) -> Schema:
    """The schema of a first table, but for its scales. A table that lacks a column is refused, with a proposal."""
    asked = join(table, asked)
    _add_columns(table, asked, specs)
    for problem in (*_problems(table, asked, specs), *_objects_for_answers(table, asked)):
        raise Proposal(table, first_rows(table), asked, specs).refusal(f"{table.name} {problem}.")
    schema = _named(table, asked, specs)
    _refuse_mixed_questions(table, schema)
    for spec in _filters(asked):
        if len(spec.matches(table.header)) != 1:
            problem = f"{table.name} {spec.problem(table.header)}"
            raise SecondguessError(f"dataset.where: {problem}. Its columns are {quoted_names(table.header, 30)}.")
    return schema


def adapt(table: InputTable, saved: Schema, specs: Specs) -> Schema:
    """A saved schema, under a later table's names. A model's columns and scales are those that were saved."""
    if ColumnSpec("", parse_list(saved.join_on or "")[0], ()).is_in(table.header):
        join(table, saved)
    _add_columns(table, saved, specs)
    for problem in _problems(table, saved, specs):
        raise Proposal(table, first_rows(table), saved.but(models={}), specs).refusal(f"{table.name} {problem}.")
    schema = _named(table, saved, specs)
    _refuse_mixed_questions(table, schema)
    return schema


def has_answers(table: InputTable, model: ModelColumns) -> bool:
    if model.positive and not model.prediction:
        return model.specs["confidence"].is_in(table.header)
    in_object = column_of_path(model.scores or "", table.header) is not None
    return model.specs["prediction"].is_in(table.header) or in_object or bool(score_columns(table.header, model.scores))


def with_scales(schema: Schema, name: str, given: Answers, labels: Iterable[str], judged: np.ndarray) -> Answers:
    """One model's answers in a whole table, with the scales that the `judged` rows [N] show.

    Numbers that none of those rows has are dropped. `dataset.scale` is for the confidence, if there is one.
    """
    shown = given if judged.all() else given.take(np.flatnonzero(judged))
    said = schema.naming.as_labels(shown.answers, labels)
    model = schema.models[name]
    chosen = chosen_scale(model.scale)
    scales = {}
    for kind, values in shown.numbers.items():
        if not np.isnan(values).all():
            positive = model.positive if kind == "confidence" else None
            scales[kind] = scale_of_class(values, positive, chosen) if positive else find_scale(values, said, chosen)
            chosen = None
    given = replace(given, scales=scales, classes=given.classes if "scores" in scales else [])
    return given.with_numbers({kind: given.numbers[kind] for kind in scales})


def _refuse_mixed_questions(table: InputTable, schema: Schema) -> None:
    paths = [("label", schema.label), *(("prediction", model.prediction) for model in schema.models.values())]
    for role, path in paths:
        if path and re.search(r"\.-?\d+\.", path):
            better, questions = by_question(path, table.header, first_rows(table))
            if questions:
                raise SecondguessError(
                    f"{table.name}: '{path}' mixes the answers to {quoted_names(questions)}, whose order varies. "
                    f"Choose one by its name, as with:\n  {option(role, better)}"
                )


def _filters(schema: Schema) -> list[ColumnSpec]:
    return [ColumnSpec("dataset.where=", name, ()) for name in schema.conditions]


def _add_columns(table: InputTable, schema: Schema, specs: Specs) -> None:
    for model in schema.models.values():
        add_scores(table, model, schema.naming)
    for spec in (*schema.header_specs(specs), *_filters(schema)):
        add_path(table, spec)
    if "label" in specs:
        add_labels(table, specs["label"], schema.one_hot)


def _problems(table: InputTable, schema: Schema, specs: Specs) -> Iterator[str]:
    """Columns that are missing, ambiguous, or hold objects."""
    header = table.header
    for role in ("text", "label"):
        for spec in specs[role].parts(header) if role in specs else ():
            indices = spec.matches(header)
            if len(indices) > 1 or (spec.required and not indices):
                yield spec.problem(header)
            elif indices and _holds_objects(table, spec, as_labels=role == "label" and schema.classifying):
                yield f"holds objects in '{header[indices[0]]}', and a {spec.obvious[0]} is one value"
    for model in schema.models.values():
        spec = model.specs["prediction"]
        indices = spec.matches(header)
        if len(indices) > 1 or (not indices and (spec.required or not (model.scores is not None or model.positive))):
            yield spec.problem(header)
        if model.scores is not None and len(score_columns(header, model.scores)) < 2:
            yield f"has no columns of scores that start with {model.scores!r}"


def _objects_for_answers(table: InputTable, asked: Schema) -> Iterator[str]:
    """In a later table they are wrong answers, and no reason to refuse it."""
    for model in () if asked.extract else asked.models.values():
        for index in model.specs["prediction"].matches(table.header):
            cells = [row.cells[index] for row in table.peek(20) if row.cells[index]]
            if 2 * sum(labels_in(cell) is None for cell in cells) > len(cells) and not _is_scores(table, model, index):
                yield f"holds objects in '{table.header[index]}', and a prediction is one value"


def _holds_objects(table: InputTable, spec: ColumnSpec, as_labels: bool) -> bool:
    """A text may well be JSON in a string, and so may a label whose column was named."""
    (index,) = spec.matches(table.header)
    cells = [row.cells[index] for row in table.peek(20) if row.cells[index]]
    objects = [cell for cell in cells if isinstance(cell, list | dict)]
    if as_labels:
        objects = [cell for cell in (objects if spec.chosen or spec.remembered else cells) if labels_in(cell) is None]
    return 2 * len(objects) > len(cells)


def _is_scores(table: InputTable, model: ModelColumns, index: int) -> bool:
    """Whether a column with an obvious name, such as `prediction`, is only the object that `scores` reads."""
    if not (model.scores or "").startswith(f"{table.header[index].removeprefix('input_')}."):
        return False
    return any(isinstance(parsed(row.cells[index]), list | dict) for row in table.peek(100))


def _named(table: InputTable, schema: Schema, specs: Specs) -> Schema:
    """The schema with the name of the column that each spec finds."""
    header = table.header
    found: dict[str, list[int]] = {role: [] for role in ("text", "label", "group", "time")}
    for role, spec in specs.items():
        indices = [part.find(header, table.name) for part in spec.parts(header)]
        found[role] = [index for index in indices if index is not None]
    for index in set(found["text"]) & set(found["label"]):
        raise SecondguessError(f"The texts and the labels cannot both be in the column '{header[index]}'.")
    taken = [*found["text"], *found["label"]]
    if "time" in specs and not found["time"] and schema.time != "":
        found["time"] = _dates(table, taken)
    names = {role: _name(header, indices) or None for role, indices in found.items()}
    if schema.time == "":
        names["time"] = ""
    if "group" in specs and not names["group"]:
        names["group"] = schema.group  # It is `similar`, or a column that this table lacks.
    return schema.but(**names, models={name: _model_in(table, model, taken) for name, model in schema.models.items()})


def _name(header: list[str], indices: list[int]) -> str:
    names = [column_name(header, index) for index in indices]
    return as_text(names) if len(names) > 1 else "".join(names)


def _dates(table: InputTable, taken: list[int]) -> list[int]:
    """The first column of dates, if there is one. A name that says when the row came goes before any other."""
    top = table.peek(200)
    others = [(index, name) for index, name in enumerate(table.header) if index not in taken]
    dated = [index for index, name in others if looks_like_dates(name, [row.cells[index] for row in top])]
    return sorted(dated, key=lambda index: not dates_the_row(table.header[index]))[:1]


def _model_in(table: InputTable, model: ModelColumns, taken: list[int]) -> ModelColumns:
    header = table.header
    if "confidence" in model.scales and set(model.specs["confidence"].matches(header)) <= set(taken):
        column = f" in '{model.confidence}'" if model.confidence else ""
        raise SecondguessError(f"The audited file had the model's confidence{column}, so this one needs that too.")
    found = {}
    for role, spec in model.specs.items():
        index = spec.find(header, table.name)
        found[role] = [] if index is None or _is_scores(table, model, index) else [index]
    if set(found["prediction"]) & set(taken):
        raise SecondguessError(f"{table.name}: the answers must be in a column of their own. Check dataset.label.")
    if set(found["confidence"]) & {*taken, *found["prediction"]}:  # A `score` may be the label, as stars are.
        found["confidence"] = []
    return model.model_copy(update={role: _name(header, indices) for role, indices in found.items()})
