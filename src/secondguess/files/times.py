"""A column of dates, or of numbers that order the rows."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from secondguess.errors import SecondguessError
from secondguess.files.table import literal

_DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}"
_NAMED_MONTH = r"(\w{3,9},? )?(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d{4}"
_DATE = re.compile(
    rf"({_DAY_AND_MONTH}|\d{{4}}[./-]\d\d?[./-]\d\d?|{_NAMED_MONTH})(,?[ T][\d:.+\- a-z]{{1,30}})?", re.IGNORECASE
)
_NAME = re.compile("date|time|created", re.IGNORECASE)


def dates_the_row(name: str) -> bool:
    """Whether a column's name says when the row came, and not when something else happened.

    >>> [dates_the_row(name) for name in ("Date", "createdAt", "signup_date")]
    [True, True, False]
    """
    return bool(re.fullmatch(r"(date|time|stamp|created|sent|received|submitted|at|on|utc|[\W_])+", name.lower()))


def looks_like_dates(name: str, cells: Sequence[Any]) -> bool:
    """Written dates, or seconds since 1970 under a name that says so."""
    texts = list(filter(None, (literal(cell).strip() for cell in cells)))
    epoch = re.compile(r"1\d{9}(\d{3}|\.\d+)?") if _NAME.search(name) else _DATE
    dates = sum(bool(_DATE.fullmatch(text) or epoch.fullmatch(text)) for text in texts)
    return any(isinstance(cell, date) for cell in cells) or dates > 0.9 * len(texts)


def parse_times(cells: Sequence[Any] | np.ndarray, lines: np.ndarray, name: str) -> np.ndarray:
    """[N] of datetime64 in UTC, or of floats. An empty cell is NaT or NaN."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    texts = pd.Series([literal(cell).strip() or None for cell in cells], dtype="string")
    filled = texts.dropna()
    if pd.to_numeric(filled[:100], errors="coerce").notna().all():
        readings = [pd.to_numeric(texts, errors="coerce").astype(float)]
    elif not re.match(_DAY_AND_MONTH, filled.iloc[0]):
        form = "ISO8601" if re.match(r"\d{4}", filled.iloc[0]) else "mixed"
        readings = [pd.to_datetime(texts, format=form, utc=True, errors="coerce").dt.tz_localize(None)]
    else:  # 13/01/2024 shows that the day comes first, and 01/13/2024 that the month does.
        time = (guess_datetime_format(re.sub(_DAY_AND_MONTH, "2000-01-02", filled.iloc[0])) or "")[8:]
        year = "%Y" if re.match(r"\d+\D\d+\D\d{4}", filled.iloc[0]) else "%y"
        texts = texts.str.replace("[.-]", "/", 2, regex=True)
        forms = (f"{order}/{year}{time}" for order in ("%d/%m", "%m/%d"))
        readings = [
            pd.to_datetime(texts, format=form, utc=True, errors="coerce").dt.tz_localize(None) for form in forms
        ]
    best = max(readings, key=lambda reading: reading.count())
    unread = (best.isna() & texts.notna()).to_numpy()
    if unread.any():
        raise SecondguessError(
            f"{name}, line {lines[unread.argmax()]}: cannot read {literal(cells[unread.argmax()])[:40]!r} as a time "
            "like the others. Write them all in one way, such as 2024-01-31 or 2024-01-31 14:05."
        )
    if any(other.count() == best.count() and not other.rank().equals(best.rank()) for other in readings):
        raise SecondguessError(
            f"{name}: dates such as {filled.iloc[0]!r} could have the day or the month first. Write them as 2024-01-31."
        )
    return best.to_numpy()
