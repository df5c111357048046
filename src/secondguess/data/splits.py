"""The only code that assigns rows to splits and folds.

Only the rows' content decides: neither a seed nor the order of a file does. A group, or else the copies of a text,
stays on one side. Rows that have times are split by them. In a user's file a cluster's own hash decides, so that
other rows can come and go without moving it. The public datasets spread each class evenly instead.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from secondguess.data.copies import copy_key, duplicate_key
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.store.files import digest

FEWEST_DRAWN = 4  # rows; where their own hashes draw fewer, the clusters are spread evenly
Key = Callable[[str], str]  # the same for the copies of a text


@dataclass(frozen=True)
class Splits:
    train: Rows
    dev: Rows  # stops the training, and fits the fusion and the calibrator
    test: Rows
    _: KW_ONLY
    certify: Rows = field(default_factory=Rows.unlabelled)
    extra: Rows = field(default_factory=Rows.unlabelled)  # more rows for an audit's second opinions to train on
    early_stopping: Rows | None = None  # the rows that training stops early on, if not dev
    out_of_scope: dict[str, list[str]] = field(default_factory=dict)  # texts of no class, for dev and for test
    key: Key = duplicate_key
    stable: bool = False  # whether each cluster's own hash decides its split
    test_drawn: bool = False  # by us, from a user's file
    test_certifies: bool = False
    singletons: dict[str, np.ndarray] = field(default_factory=dict)  # hashes, by the split that drew them; see `draw`

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if hasattr(value, "columns"):  # Any split may be given as a data frame.
                object.__setattr__(self, name, Rows.of(value))

    @classmethod
    def from_files(
        cls,
        parts: dict[str, Rows],
        test_share: float,
        dev_share: float,
        stratify: bool,
        key: Key = copy_key,
        stable: bool = False,
    ) -> Self:
        """`parts` has train. Test and dev are drawn from it, unless it has them too."""
        splits = dict(parts)
        singletons = {}
        seen = np.empty(0, np.uint64)
        for name, share in (("test", test_share), ("dev", dev_share)):
            if name not in parts:
                splits["train"], splits[name], lone = draw(
                    splits["train"], share, stratify, key, name if stable else None
                )
                singletons[name] = lone[~np.isin(lone, seen)]
                seen = np.append(seen, lone)
        test_drawn = "test" not in parts
        return cls(
            splits["train"],
            splits["dev"],
            splits["test"],
            key=key,
            stable=stable,
            test_drawn=test_drawn,
            singletons=singletons,
        )

    def lone_texts(self, *splits: str) -> np.ndarray:
        """The `singletons` of some splits."""
        return np.concatenate([self.singletons.get(name, np.empty(0, np.uint64)) for name in splits])

    def set_aside(self, share: float, of: str = "dev") -> Self:
        """Take that share of a split as certification rows. A test split that we drew certifies too."""
        rows = getattr(self, of)
        if not len(rows):
            return replace(self, test_certifies=self.test_drawn)
        # Stratifying would keep a rare class's only row, and so its errors, out of the guarantee.
        kept, certify, _ = draw(rows, share, False, self.key, "certify" if self.stable else None)
        if not len(kept):
            raise SecondguessError(f"dataset.certify={share} leaves no {of} rows. Lower it.")
        lone = self.lone_texts(of)
        drawn = lone / 2**64 < share
        singletons = self.singletons | {of: lone[~drawn], "certify": lone[drawn]}
        changes: dict[str, Any] = {of: kept, "certify": certify}
        return replace(self, **changes, test_certifies=self.test_drawn, singletons=singletons)

    def without_classes(self, share: float) -> Self:
        """Those classes' dev and test texts become out-of-scope ones. Only the names decide which classes go."""
        labels = sorted(set(self.train.labels), key=digest)
        count = round(share * len(labels))
        if not 1 <= count <= len(labels) - 2:
            raise SecondguessError(
                f"dataset.unseen_classes={share} holds out {count} of the {len(labels)} classes. "
                "At least one must go, and two must stay."
            )
        gone = {name: np.isin(getattr(self, name).labels, labels[:count]) for name in ("train", "dev", "test")}
        kept = {name: getattr(self, name).take(~mask) for name, mask in gone.items()}
        if not (len(kept["dev"]) and len(kept["test"])):
            raise SecondguessError(f"dataset.unseen_classes={share} leaves no dev or no test rows. Lower it.")
        outside = {name: getattr(self, name).take(gone[name]).texts for name in ("dev", "test")}
        return replace(self, **kept, out_of_scope=outside)

    def with_dev_in_train(self) -> Self:
        """Dev's rows of a class that train lacks stay in dev."""
        known = np.isin(self.dev.labels, self.train.labels)
        return replace(self, train=Rows.join([self.train, self.dev.take(known)]), dev=self.dev.take(~known))

    def sizes(self) -> dict[str, int]:
        """In rows, except that the certification rows' duplicates count once."""
        sizes = {name: len(getattr(self, name)) for name in ("train", "dev", "certify", "test")}
        return sizes | {"certify": len(set(map(duplicate_key, self.certify.texts)))}

    @property
    def certifies(self) -> bool:
        """Whether any rows were set aside for a guarantee."""
        return self.test_certifies or len(self.certify) > 0

    @cached_property
    def fitted(self) -> np.ndarray:
        """The sorted hashes of the texts and groups that anything is fitted on."""
        parts = self.train, self.dev, self.extra
        return np.unique(np.concatenate([hashes for rows in parts for hashes in (rows.hashes, rows.clusters)]))

    def stands_for_new(self, rows: Rows) -> np.ndarray:
        """Of held-out rows. Another group's copy of a fitted text stands for a new one, as does a later copy."""
        new = ~np.isin(rows.clusters, self.fitted)
        if rows.groups is None and rows.times is not None and self.train.times is not None:
            return new | (rows.times >= np.fmax.reduce(self.train.times))
        return new

    @cached_property
    def held_out(self) -> Rows:
        """The rows that were set aside to certify. Some may share a text or a group with a fitted row."""
        return Rows.join([self.certify, self.test]) if self.test_certifies else self.certify


def split(rows: Any, share: float, stratify: bool = True, key: Key = duplicate_key) -> tuple[Rows, Rows]:
    """The rows that stay, and about `share` of each class. Every class keeps a row. `rows` may be a data frame."""
    return draw(Rows.of(rows), share, stratify, key)[:2]


def split_by_row(rows: Rows, count: int) -> tuple[Rows, Rows]:
    """The rows that stay, and `count` others, for a public dataset whose rows come in a fixed order."""
    taken = np.isin(np.arange(len(rows)), rows.sample(count))
    return rows.take(~taken), rows.take(taken)


def draw(rows: Rows, share: float, stratify: bool, key: Key, salt: str | None = None) -> tuple[Rows, Rows, np.ndarray]:
    """`split`, and the hashes of the texts that were drawn but stay, since they are all that their class has left.

    With a `salt`, each cluster is drawn by its own hash, with the chance `share`.
    """
    stratify = stratify and rows.groups is None and rows.times is None  # A group has no one class.
    if salt and rows.times is None:
        position = _own_positions(rows, key, salt)
        first = _lowest_of_each_class(rows, position) if stratify else np.zeros(len(rows), dtype=bool)
        taken = (position >= 1 - share) & ~first
        if share and not FEWEST_DRAWN <= taken.sum() <= len(rows) - FEWEST_DRAWN:
            return draw(rows, share, stratify, key)
    else:
        position, first = _positions(rows, stratify, key)
    if rows.times is not None:
        position, first = _positions_in_time(rows, position), np.zeros_like(first)
    drawn = position >= 1 - share
    taken = drawn & ~first
    return rows.take(~taken), rows.take(taken), rows.take(drawn & first & stratify).hashes


def few_shots(rows: Rows, shots: int) -> Rows:
    """That many rows of each class, or all that it has. More shots keep the rows of fewer."""
    classes = _classes(rows)
    order = np.lexsort((rows.hashes, classes))
    rank = np.argsort(order) - np.searchsorted(classes[order], classes)
    return rows.take(rank < shots)


def with_label_noise(rows: Rows, share: float) -> Rows:
    """That share of the rows get another class's label, each as likely. A larger share keeps a smaller one's errors."""
    names = sorted(set(rows.labels))
    classes = _classes(rows)
    random = np.random.default_rng(0)
    order = np.lexsort((classes, rows.hashes))[random.permutation(len(rows))]
    steps = random.integers(1, max(2, len(names)), len(rows)) * (np.arange(len(rows)) < round(share * len(rows)))
    classes[order] = (classes[order] + steps) % len(names)
    return replace(rows, labels=[names[index] for index in classes])


def folds(rows: Rows, count: int, stratify: bool, key: Key) -> list[np.ndarray]:
    """A mask for each fold that has rows. Every row is in one."""
    fold = (_positions(rows, stratify, key)[0] * count).astype(int)
    return [fold == number for number in np.unique(fold)]


def cross_fitting_folds(rows: Rows, count: int, stratify: bool, key: Key) -> list[np.ndarray]:
    """A mask for each fold. Each class's first text is in none, so that every fold's model knows every class."""
    if not count:
        return []
    position, first = _positions(rows, stratify, key)
    classes = _classes(rows)
    position = np.where(first, 0.0, position)
    fold = np.where(position > 0, (position * count).astype(int), -1)
    for number in range(count if stratify else 0):  # A class may occur only beside others, in one text or group.
        lost = ~np.isin(classes, classes[fold != number])
        fold[np.isin(position, position[lost])] = -1
    filled = sorted(set(fold) - {-1})
    if not filled:
        raise SecondguessError("There is nothing to cross-fit: no class has a second text or group. Give more rows.")
    return [fold == number for number in filled]


def _positions(rows: Rows, stratify: bool, key: Key) -> tuple[np.ndarray, np.ndarray]:
    """Spread each class's clusters evenly over [0, 1), by hash.

    Returns each row's position, and whether it is its class's first. A change here changes every dataset's splits.
    """
    names = map(key, rows.texts) if rows.groups is None else rows.groups.tolist()
    numbers: dict[Any, int] = {}
    cluster = np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=int)
    digests = b"".join(hashlib.sha256(f"[{len(rows)}, {json.dumps(name)}]".encode()).digest()[:16] for name in numbers)
    hashes = np.frombuffer(digests, dtype=">u8").astype(np.uint64).reshape(-1, 2)
    stratum = np.full(len(numbers), len(rows))  # A cluster with several labels goes by the first in the alphabet.
    np.minimum.at(stratum, cluster, _classes(rows) if stratify else 0)
    order = np.lexsort((hashes[:, 0], stratum))
    first, end = np.searchsorted(stratum[order], stratum), np.searchsorted(stratum[order], stratum, side="right")
    rank = np.argsort(order) - first
    offset = hashes[order[end - 1], 1] % 2**32 / 2**32  # Without it, small classes would all round the same way.
    return ((rank + offset) / (end - first))[cluster], (rank == 0)[cluster]


def _own_positions(rows: Rows, key: Key, salt: str) -> np.ndarray:
    """In [0, 1), from each row's cluster alone."""
    names = map(key, rows.texts) if rows.groups is None else rows.groups.tolist()
    digests = [hashlib.sha256(f"{salt} {name}".encode(errors="surrogatepass")).digest()[:4] for name in names]
    return np.frombuffer(b"".join(digests), dtype=">u4") / 2**32


def _lowest_of_each_class(rows: Rows, position: np.ndarray) -> np.ndarray:
    classes = _classes(rows)
    lowest = np.ones(classes.max(initial=0) + 1)
    np.minimum.at(lowest, classes, position)
    return np.isin(position, lowest)


def _positions_in_time(rows: Rows, tie_break: np.ndarray) -> np.ndarray:
    """The share of the dated rows that come before each one. A group goes by its latest row.

    A row without a time may be of any period, so it keeps its place by hash, and every split gets its share of those.
    """
    assert rows.times is not None
    time = np.where(np.isnan(rows.times), 0, np.unique(rows.times, return_inverse=True)[1] + 1)
    if rows.groups is not None:
        group = np.unique(rows.groups, return_inverse=True)[1]
        latest = np.zeros_like(time)
        np.maximum.at(latest, group, time)
        time = latest[group]
    order = time + tie_break
    dated = np.sort(order[time > 0])
    return np.where(time > 0, np.searchsorted(dated, order) / max(len(dated), 1), tie_break)


def _classes(rows: Rows) -> np.ndarray:
    numbers = {label: number for number, label in enumerate(sorted(set(rows.labels)))}
    return np.array([numbers[label] for label in rows.labels], dtype=int)
