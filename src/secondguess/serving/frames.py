"""What a notebook hands us, as the table that a file would have been."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.errors import SecondguessError
from secondguess.files.parquet import class_name
from secondguess.files.schema import Schema, Specs
from secondguess.files.streams import Dialect
from secondguess.files.table import InputTable, Row

NAME = "the data"
_CLASS_NAMES = "secondguess_class_names"  # among a frame's attrs


def as_frame(data: Any, labels: Any = None) -> pd.DataFrame:
    """A DataFrame or a dict of columns as it is. Anything else holds texts, which `labels` follow by position."""
    if hasattr(data, "to_pandas"):  # Polars, Arrow and Hugging Face's datasets
        data = _with_class_names(data.to_pandas(), getattr(data, "features", None))
    if isinstance(data, Mapping) or (isinstance(data, Sequence) and data and isinstance(data[0], Mapping)):
        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise SecondguessError(f"A dict must hold columns of equal length ({error}).") from error
    if isinstance(data, pd.DataFrame) and labels is None:
        return data
    frame = _column(data, "texts").to_frame("text")
    if labels is None:
        return frame
    given = _column(labels, "labels")
    if len(given) != len(frame):
        raise SecondguessError(f"There are {len(frame):,} texts and {len(given):,} labels. Give one label a text.")
    frame = frame.assign(label=given.to_numpy(dtype=object))
    return _with_class_names(frame, {"label": getattr(labels, "features", None)})


def _with_class_names(frame: Any, features: Any) -> Any:
    """Hugging Face stores a class as a number, and its names in the dataset's features."""
    for column, feature in features.items() if isinstance(features, Mapping) else ():
        if names := getattr(getattr(feature, "feature", feature), "names", None):
            frame = frame.assign(**{column: [class_name(_plain(cell), names) for cell in frame[column]]})
            frame.attrs[_CLASS_NAMES] = frame.attrs.get(_CLASS_NAMES, {}) | {column: list(names)}
    return frame


def _column(values: Any, name: str) -> pd.Series:
    if isinstance(values, pd.DataFrame | np.ndarray) and values.ndim == 2:
        if values.shape[1] != 1:
            raise SecondguessError(f"The {name} must be one column, not {values.shape[1]}.")
        values = pd.DataFrame(values).iloc[:, 0]
    if isinstance(values, pd.Series):
        return values
    if not isinstance(values, Iterable):
        raise SecondguessError(f"The {name} must be a list, an array, a Series or a DataFrame.")
    cells = [values] if isinstance(values, str) else [_plain(cell) for cell in values]
    if any(isinstance(cell, tuple) for cell in cells):
        raise SecondguessError(f"The {name} must be single values, not tuples. Give texts and labels apart.")
    return pd.Series(cells, dtype=object)


def as_table(frame: pd.DataFrame) -> InputTable:
    cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = (Row(f"row {number}", [*map(_plain, row)], number) for number, row in enumerate(cells, 1))
    named = frame.attrs.get(_CLASS_NAMES, {})
    class_names = {index: named[name] for index, name in enumerate(frame.columns) if name in named}
    return InputTable(NAME, [str(name) for name in frame.columns], rows, class_names=class_names)


def _plain(cell: Any) -> Any:
    """Without NumPy's and torch's types, which pandas also puts within nested values."""
    if isinstance(cell, str):
        return cell
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, dict):
        return {str(key): _plain(value) for key, value in cell.items()}
    return [_plain(value) for value in cell] if isinstance(cell, list) else cell


def opened(
    data: Any, labels: Any, schema: Schema, specs: Specs, dialect: Dialect
) -> AbstractContextManager[InputTable]:
    """`data` may also be a file's path."""
    if isinstance(data, str | PathLike) and labels is None:
        return schema.open(Path(data).expanduser(), specs, dialect)
    return nullcontext(as_table(as_frame(data, labels)))
