"""Rows of data, whether they come from a file, a data frame or a public dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from secondguess.data.copies import text_hashes
from secondguess.files.answers import Answers

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Rows:
    """Each field has an entry for each row, or is None."""

    texts: list[str]
    labels: list[str]  # "" where nobody has labelled the row; a rewriter's label is the reference text
    answers: dict[str, Answers] = field(default_factory=dict)  # other models', by name; the audited one first
    groups: np.ndarray | None = None  # uint64, equal for rows that are not independent; None groups only copies
    times: np.ndarray | None = None  # numbers or dates; where rows have them, the latest are held out
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # anything else, such as the `line` in a file
    ids: dict[str, np.ndarray] = field(default_factory=dict)  # columns that might be the `groups`, hashed as those are
    time_column: str = ""  # the name in the file of `columns["time"]`
    fold_digits: bool = True  # whether texts that differ only in their numbers are copies
    votes: list[tuple[str, ...]] | None = None  # several raters', whose majority is the label

    @classmethod
    def unlabelled(cls, texts: Sequence[str] = (), fold_digits: bool = True) -> Self:
        return cls(list(texts), [""] * len(texts), fold_digits=fold_digits)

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

    @property
    def logged(self) -> Answers | None:
        """The audited model's answers."""
        return next(iter(self.answers.values()), None)

    @cached_property
    def hashes(self) -> np.ndarray:
        """[N], equal for the copies of a text."""
        return text_hashes(self.texts, self.fold_digits)

    @property
    def clusters(self) -> np.ndarray:
        """[N], equal for rows that are not independent."""
        return self.hashes if self.groups is None else self.groups

    @property
    def labelled(self) -> np.ndarray:
        return np.array([label != "" for label in self.labels], dtype=bool)

    def time_values(self) -> np.ndarray | None:
        """[N] of floats in the order of `columns["time"]`, with NaN for a row that has none."""
        times = self.columns.get("time")
        if times is None or not self.time_column:
            return None
        return np.where(np.isnan(times), np.nan, times.astype(float))

    def take(self, selection: Any) -> "Rows":
        """The rows at a mask, a slice or some indices."""
        chosen = np.arange(len(self))[selection]
        indices = chosen.tolist()
        return replace(
            self,
            texts=[self.texts[index] for index in indices],
            labels=[self.labels[index] for index in indices],
            answers={name: given.take(chosen) for name, given in self.answers.items()},
            votes=None if self.votes is None else [self.votes[index] for index in indices],
            groups=None if self.groups is None else self.groups[chosen],
            times=None if self.times is None else self.times[chosen],
            columns={name: values[chosen] for name, values in self.columns.items()},
            ids={name: values[chosen] for name, values in self.ids.items()},
        )

    def sample(self, count: int) -> np.ndarray:
        """The indices of at most `count` rows, drawn at random and the same every time."""
        return np.random.RandomState(0).permutation(len(self))[:count]

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        """One after another. A field that some part lacks is dropped."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else cls.unlabelled()

        def joined(values: list[Any], join: Any = np.concatenate) -> Any:
            return None if any(value is None for value in values) else join(values)

        first = parts[0]
        answers = {name: joined([part.answers.get(name) for part in parts], Answers.join) for name in first.answers}
        columns = {name: joined([part.columns.get(name) for part in parts]) for name in first.columns}
        ids = {name: joined([part.ids.get(name) for part in parts]) for name in first.ids}
        return replace(
            first,
            ids={name: values for name, values in ids.items() if values is not None},
            texts=[text for part in parts for text in part.texts],
            labels=[label for part in parts for label in part.labels],
            answers={name: given for name, given in answers.items() if given is not None},
            votes=joined([part.votes for part in parts], lambda lists: [*chain.from_iterable(lists)]),
            groups=joined([part.groups for part in parts]),
            times=joined([part.times for part in parts]),
            columns={name: values for name, values in columns.items() if values is not None},
        )._with_hashes_of(parts)

    def _with_hashes_of(self, parts: Sequence["Rows"]) -> Self:
        """Those that the parts have already computed, since a million texts take seconds."""
        if all("hashes" in part.__dict__ and part.fold_digits == self.fold_digits for part in parts):
            object.__setattr__(self, "hashes", np.concatenate([part.hashes for part in parts]))
        return self
