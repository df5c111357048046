"""Columns that a table gains from dotted paths or a second file, and rows that it loses to `dataset.where`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from secondguess.errors import SecondguessError
from secondguess.files.columns import CONFIDENCE, ColumnSpec, column_of_path, columns_named, plain
from secondguess.files.labels import REJECTED, TICKS, label_key
from secondguess.files.naming import Naming
from secondguess.files.nested import labels_in, unbatched, value_at
from secondguess.files.options import as_text, is_list, option, parse_list, quoted_names
from secondguess.files.reading import check_size, open_table
from secondguess.files.scales import number_in
from secondguess.files.schema import ModelColumns, Schema
from secondguess.files.table import MAX_ROWS, InputTable, Row, literal

CLASSES_WITHIN = 20_000  # rows, whose objects of scores name the classes
MAX_JOINED = 50_000_000  # cells of a second file, which is held in memory


def join(table: InputTable, schema: Schema) -> Schema:
    """Add the columns of the file `schema.join`, if there is one. The schema that comes back names the key."""
    if not schema.join or table.joined:
        return schema
    path = Path(schema.join).expanduser()
    check_size(path)
    keys = parse_list(schema.join_on) if schema.join_on else []
    specs = [ColumnSpec("dataset.join_on=", keys[-1] if keys else None, ("id",))]
    with open_table(path, specs, dialect=schema.dialect.for_other_files()) as other:
        keys = keys or [_shared_column(table, other)]
        own, theirs = _key_column(table, keys[0]), _key_column(other, keys[-1])
        partners = _by_key(other, theirs)
    kept = [index for index in range(len(other.header)) if index != theirs]
    taken = set(map(plain, table.header))
    names = [other.header[index] for index in kept]

    def cells(row: Row) -> list[Any]:
        partner = partners.get(_key(row.cells[own]))
        if partner is None:
            table.note_first(row, f"{other.name} has no such '{keys[-1]}', so its columns are empty in such rows.")
            return [None] * len(kept)
        return [partner[index] for index in kept]

    table.class_names |= {len(table.header) + kept.index(at): names for at, names in other.class_names.items()}
    table.add_columns([f"joined_{name}" if plain(name) in taken else name for name in names], cells)
    table.notes += other.notes
    table.joined = True
    return schema.but(join_on=as_text(keys) if len(keys) > 1 else keys[0])


def _shared_column(table: InputTable, other: InputTable) -> str:
    shared = [name for name in table.header if columns_named(name, other.header)]
    if len(shared) == 1:
        return shared[0]
    problem = f"Cannot tell by which column to join {other.name} to {table.name}."
    if shared:
        raise SecondguessError(f"{problem} Both have {quoted_names(shared)}. Add:\n  {option('join_on', shared[0])}")
    raise SecondguessError(f"{problem} Name the key of each, as in dataset.join_on=[id,custom_id].")


def _key_column(table: InputTable, name: str) -> int:
    spec = ColumnSpec("dataset.join_on=", name, ("key",))
    add_path(table, spec)
    return spec.index_in(table.header, table.name)


def _key(cell: Any) -> str:
    """pandas writes the ids of a column with gaps as 7.0."""
    return literal(cell).strip().removesuffix(".0")


def _by_key(table: InputTable, column: int) -> dict[str, Sequence[Any]]:
    rows: dict[str, Sequence[Any]] = {}
    most = min(MAX_ROWS, MAX_JOINED // len(table.header))
    for row in table.rows:
        key = _key(row.cells[column])
        if key in rows:
            raise SecondguessError(
                f"{table.name}, {row.where}: the key {key[:40]!r} comes again in '{table.header[column]}'. "
                "A file that is joined needs one row for each key: keep the one that counts."
            )
        if key:
            rows[key] = row.cells
        if len(rows) > most:
            raise SecondguessError(f"{table.name} has more than the limit of {most:,} rows for a join. Split it.")
    return rows


def add_path(table: InputTable, spec: ColumnSpec) -> None:
    """Add a column named as the dotted path, if some row has a value there."""
    found = spec.path_in(table.header)
    if not found:
        return
    index, path = found
    steps = path[len(table.header[index]) + 1 :].split(".")
    seen = []
    for row in table.rows:
        seen.append(row)
        if value_at(row.cells[index], steps) is not None:
            table.rows = chain(seen, table.rows)
            table.add_columns([path], lambda row: [value_at(row.cells[index], steps)])
            return
    table.rows = iter(seen)


def add_labels(table: InputTable, spec: ColumnSpec, one_hot: str | None) -> None:
    """For a list of columns, add one named as the list: with the raters' votes, or the classes that are set."""
    name = spec.chosen or spec.remembered or ""
    if not is_list(name) or name in table.header:
        return
    parts = [ColumnSpec("", part, ()) for part in parse_list(name)]
    for part in parts:
        add_path(table, part)
    columns = [index for part in parts for index in part.matches(table.header)]
    if not columns or (len(columns) != len(parts) and (spec.chosen or name == one_hot)):
        return  # A later table may have fewer raters.
    classes = dict(zip(columns, without_prefix([table.header[index] for index in columns]), strict=True))

    def is_set(row: Row, column: int) -> bool:
        tick = label_key(table.label(row, column))
        if tick not in TICKS and number_in(tick) in (0, 1):  # NumPy writes 1.000e+00.
            return number_in(tick) == 1
        if tick not in TICKS:
            problem = f"{table.name}, {row.where}: '{table.header[column]}' holds {tick[:40]!r}"
            raise SecondguessError(f"{problem}, but a column of dataset.one_hot holds 0 or 1.")
        return TICKS[tick]

    if name == one_hot:
        table.add_columns([name], lambda row: [[label for index, label in classes.items() if is_set(row, index)]])
    else:
        table.add_columns([name], lambda row: [[row.cells[index] for index in columns]])


def without_prefix(names: list[str]) -> list[str]:
    """Less the whole words that they all start with: `topic_billing` and `topic_bugs` are `billing` and `bugs`."""
    starts = [names[0][: end.end()] for end in re.finditer(r"[\W_](?=.)", names[0])]
    shared = [start for start in starts if all(name.startswith(start) and name != start for name in names)]
    return [name.removeprefix(shared[-1]) for name in names] if shared else names


def score_columns(header: Sequence[str], prefix: str | None, taken: Sequence[int] = ()) -> dict[int, str]:
    """The class of each column that starts with the prefix."""
    if prefix is None:
        return {}
    return {
        index: name[len(prefix) :]
        for index, name in enumerate(header)
        if index not in taken and name.casefold().startswith(prefix.casefold()) and name[len(prefix) :].strip()
    }


def add_scores(table: InputTable, model: ModelColumns, naming: Naming) -> None:
    """Add a column for each class in an object of scores, unless there are real columns with that prefix."""
    prefix = model.scores or ""
    index = column_of_path(prefix, table.header)
    if index is None or score_columns(table.header, prefix):
        return
    *steps, start = prefix[len(table.header[index]) + 1 :].split(".")

    def scores(row: Row) -> dict[str, Any]:
        found = named_scores(value_at(row.cells[index], steps))
        return {name.removeprefix(start): value for name, value in found.items() if name.startswith(start)}

    names = dict.fromkeys(name for row in table.peek(CLASSES_WITHIN) for name in scores(row))
    # An object may hold only the likeliest classes, and a short file then lacks some that the audit had.
    seen = {label_key(naming.renamed(name)) for name in names}
    names |= dict.fromkeys(name for name in model.classes if label_key(name) not in seen)

    def cells(row: Row) -> list[Any]:
        found = scores(row)
        if found.keys() - names:
            table.note_first(row, f"scores for classes that the first {CLASSES_WITHIN:,} rows lack are ignored.")
        return [found.get(name) for name in names]

    table.add_columns([prefix + name for name in names], cells)


def named_scores(cell: Any) -> dict[str, Any]:
    """`{"billing": 0.9, ...}`, a ranking such as `[{"label": "billing", "score": 0.9}, ...]`, or `[0.9, ...]`."""
    value = unbatched(cell)
    if not isinstance(value, list):
        return value if isinstance(value, dict) else {}
    if all(isinstance(item, int | float) for item in value):
        return {str(number): item for number, item in enumerate(value)}
    found = {}
    for item in (item for item in value if isinstance(item, dict)):
        names = [inner for key, inner in item.items() if isinstance(inner, str) or key == "label"]
        numbers = [inner for key, inner in item.items() if plain(key) in CONFIDENCE]
        if names and numbers:
            found[literal(names[0])] = numbers[0]
    return found


def rows_where(table: InputTable, rows: Iterator[Row], column: int, value: str, keep_all: bool) -> Iterator[Row]:
    """Those with the value, or one of a list, in that column. With `keep_all` the others are only counted."""
    values = parse_list(value)
    wanted = set(map(label_key, values))
    others: Counter[str] = Counter()
    count = 0
    for row in rows:
        found = [literal(label).strip() for label in labels_in(row.cells[column]) or [""]]
        fits = any(label_key(label) in wanted for label in found)
        if fits or keep_all:
            count += 1
            yield row
        if not fits:
            others[found[0] if len(others) < 100 else ""] += 1
    if not others:
        return
    condition = f"'{table.header[column]}' is {' or '.join(map(repr, values))}"
    if not count:
        raise SecondguessError(
            f"{table.name} has no row where {condition}, only {quoted_names(others, 10)}. Check the run's "
            "dataset.where. A later file without that column is read whole."
        )
    if keep_all:
        outcome = (
            f"the run was made from rows where {condition}. The {others.total():,} other rows here were answered too, "
            "but its certified rates may not hold for them."
        )
    else:
        outcome = f"read the {count:,} rows where {condition}, and not the other {others.total():,}."
    table.notes.append(f"{table.name}: {outcome}")


def rows_not_rejected(table: InputTable, rows: Iterator[Row], column: int, where: dict[str, str]) -> Iterator[Row]:
    """By a column of verdicts on the labels. `where` is what the user has already asked for."""
    verdicts: Counter[str] = Counter()
    for row in rows:
        verdict = label_key(literal(row.cells[column]))
        verdicts[verdict] += 1
        if verdict not in REJECTED:
            yield row
    if rejected := [verdict for verdict in verdicts if verdict in REJECTED]:
        name = table.header[column]
        table.note(
            f"{table.name}: the {sum(verdicts[verdict] for verdict in rejected):,} rows where '{name}' is "
            f"{quoted_names(rejected)} were left out, as their labels are not true. To read them too, make the run "
            f"with {option('where', where | {name: list(filter(None, verdicts))[:10]})}"
        )
