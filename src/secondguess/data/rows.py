"""Rows of data, whether they come from a file, a data frame or a public dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from secondguess.data.answers import Answers
from secondguess.data.copies import text_hashes

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Rows:
    """Each field has an entry for each row, or is None."""

    texts: list[str]
    labels: list[str]  # "" where nobody has labelled the row; a rewriter's label is the reference text
    logged: Answers | None = None  # another model's answers and scores
    groups: np.ndarray | None = None  # uint64, equal for rows that are not independent; None groups only copies
    times: np.ndarray | None = None  # numbers or dates; where rows have them, the latest are held out
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # anything else, such as the `line` in a file
    time_column: str = ""  # the name in the file of `columns["time"]`

    @classmethod
    def unlabelled(cls, texts: Sequence[str] = ()) -> Self:
        return cls(list(texts), [""] * len(texts))

    @classmethod
    def of(cls, rows: "Rows | pd.DataFrame") -> "Rows":
        """A data frame needs the columns `text` and `label`."""
        if isinstance(rows, Rows):
            return rows
        others = {name: rows[name].to_numpy() for name in rows if name not in ("text", "label")}
        return cls(rows["text"].tolist(), rows["label"].tolist(), columns=others)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd  # Prediction does without it.

        return pd.DataFrame({"text": self.texts, "label": self.labels} | self.columns)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def hashes(self) -> np.ndarray:
        """[N], equal for the copies of a text."""
        return text_hashes(self.texts)

    @property
    def clusters(self) -> np.ndarray:
        """[N], equal for rows that are not independent."""
        return self.hashes if self.groups is None else self.groups

    @property
    def labelled(self) -> np.ndarray:
        return np.array([label != "" for label in self.labels], dtype=bool)

    def time_values(self) -> np.ndarray | None:
        """[N] of floats in the order of `columns["time"]`, with NaN for a row that has none."""
        if (times := self.columns.get("time")) is None or not self.time_column:
            return None
        return np.where(np.isnan(times), np.nan, times.astype(float))

    def take(self, selection: Any) -> "Rows":
        """The rows at a mask, a slice or some indices."""
        chosen = np.arange(len(self))[selection]
        texts, labels = ([values[index] for index in chosen.tolist()] for values in (self.texts, self.labels))
        groups, times = (None if values is None else values[chosen] for values in (self.groups, self.times))
        logged = None if self.logged is None else self.logged.take(chosen)
        columns = {name: one[chosen] for name, one in self.columns.items()}
        return Rows(texts, labels, logged, groups, times, columns, self.time_column)

    def sample(self, count: int) -> np.ndarray:
        """The indices of at most `count` rows, drawn at random and the same every time."""
        return np.random.RandomState(0).permutation(len(self))[:count]

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        """One after another. A field that some part lacks is dropped."""
        if len(parts := [part for part in parts if len(part)]) < 2:
            return parts[0] if parts else cls.unlabelled()

        def joined(values: list[Any], join: Any = np.concatenate) -> Any:
            return None if any(one is None for one in values) else join(values)

        columns = {name: joined([part.columns.get(name) for part in parts]) for name in parts[0].columns}
        joint = cls(
            [text for part in parts for text in part.texts],
            [label for part in parts for label in part.labels],
            joined([part.logged for part in parts], Answers.join),
            joined([part.groups for part in parts]),
            joined([part.times for part in parts]),
            {name: values for name, values in columns.items() if values is not None},
            parts[0].time_column,
        )
        if all("hashes" in vars(part) for part in parts):  # They take seconds for a million texts.
            vars(joint)["hashes"] = np.concatenate([part.hashes for part in parts])
        return joint
