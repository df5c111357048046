"""What a notebook hands us, as the table that a file would have been."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.files.reading import open_table
from secondguess.data.files.table import InputTable, Row
from secondguess.data.layout import Layout
from secondguess.errors import SecondguessError

NAME = "the data"


def as_frame(data: Any, labels: Any = None) -> pd.DataFrame:
    """A DataFrame or a dict of columns as it is. Anything else holds texts, which `labels` follow by position."""
    data = data.to_pandas() if hasattr(data, "to_pandas") else data  # Polars, Arrow and Hugging Face's datasets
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
    if len(given := _column(labels, "labels")) != len(frame):
        raise SecondguessError(f"There are {len(frame):,} texts and {len(given):,} labels. Give one label a text.")
    return frame.assign(label=given.to_numpy(dtype=object))


def _column(values: Any, name: str) -> pd.Series:
    if isinstance(values, pd.DataFrame | np.ndarray) and values.ndim == 2:
        if values.shape[1] != 1:
            raise SecondguessError(f"The {name} must be one column, not {values.shape[1]}.")
        values = pd.DataFrame(values).iloc[:, 0]
    if isinstance(values, pd.Series):
        return values
    if not isinstance(values, Iterable):
        raise SecondguessError(f"The {name} must be a list, an array, a Series or a DataFrame.")
    cells = [values] if isinstance(values, str) else list(values)
    if any(isinstance(cell, tuple) for cell in cells):
        raise SecondguessError(f"The {name} must be single values, not tuples. Give texts and labels apart.")
    return pd.Series(cells, dtype=object)


def as_table(frame: pd.DataFrame) -> InputTable:
    cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    rows = (Row(f"row {number}", [*map(_plain, row)], number) for number, row in enumerate(cells, 1))
    return InputTable(NAME, [str(name) for name in frame.columns], rows)


def _plain(cell: Any) -> Any:
    return cell.tolist() if isinstance(cell, np.generic | np.ndarray) else cell


@contextmanager
def opened(data: Any, labels: Any, layout: Layout) -> Iterator[InputTable]:
    """`data` may also be a file's path."""
    if isinstance(data, str | PathLike) and labels is None:
        with open_table(Path(data).expanduser(), layout.specs) as table:
            yield table
    else:
        yield as_table(as_frame(data, labels))
