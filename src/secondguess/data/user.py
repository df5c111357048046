"""A dataset from the user's own files, with an account of what was done to them."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from secondguess.data.dataset import Dataset, Source, Task, duplicate_key, split
from secondguess.data.files import columns
from secondguess.data.files.columns import Wanted
from secondguess.data.files.reading import open_table
from secondguess.data.tokens import fold
from secondguess.errors import SecondguessError
from secondguess.store.component import Share
from secondguess.store.files import checksum

MAX_BYTES = 1 << 30
MAX_ROWS = 1_000_000
MAX_CLASSES = 1000
MIN_DEV_ROWS = 4  # before `certify` takes its share


class UserFiles(Source):
    tasks = ("classification", "rewriting")

    path: str
    dev: str | None = None
    test: str | None = None
    text: str | None = None
    label: str | None = None
    dev_share: Share = 0.25  # of what is left after the test split
    test_share: Share = 0.15

    def read(self, task: Task) -> Dataset:
        notes: list[str] = []
        paths = {name: path for name, path in (("train", self.path), ("dev", self.dev), ("test", self.test)) if path}
        parts = {name: self._rows(Path(path).expanduser(), task, notes) for name, path in paths.items()}
        classifying = task == "classification"
        if classifying:
            _merge_spellings(parts, notes)
            _check_classes(parts["train"], notes)
        _note_duplicates(parts, notes)
        for name, share in (("test", self.test_share), ("dev", self.dev_share)):
            if name not in parts:
                parts["train"], parts[name] = split(parts["train"], share, classifying)
        if len(parts["dev"]) < MIN_DEV_ROWS or parts["test"].empty:
            raise SecondguessError(
                f"Too few distinct texts: that leaves {len(parts['dev'])} dev and {len(parts['test'])} test rows. "
                "Give at least 30 rows with several for each label, and preferably a few hundred."
            )
        if classifying:
            _note_unseen(parts, notes)
        sums = {name: checksum(Path(path).expanduser()) for name, path in paths.items()}
        return Dataset(parts["train"], parts["dev"], parts["test"], sums, notes=notes)

    def _rows(self, path: Path, task: Task, notes: list[str]) -> pd.DataFrame:
        obvious = (columns.TEXT, columns.LABEL) if task == "classification" else (columns.SOURCE, columns.TARGET)
        wanted = [Wanted("dataset.text=", self.text, obvious[0]), Wanted("dataset.label=", self.label, obvious[1])]
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise SecondguessError(f"{path} is larger than the limit of 1 GB. Train on a sample of it.")
        pairs, incomplete = [], []
        with open_table(path, wanted) as table:
            text, label = (column.place(table.header, table.name) for column in wanted)
            if text == label:
                raise SecondguessError(f"dataset.text and dataset.label both mean the column '{table.header[text]}'.")
            for row in table.rows:
                pair = table.text(row, text), table.text(row, label)
                if all(pair):
                    pairs.append(pair)
                else:
                    incomplete.append(row[0])
                if len(pairs) > MAX_ROWS:
                    raise SecondguessError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Train on a sample.")
        if not pairs:
            raise SecondguessError(f"{path} has no row with both a text and a label.")
        notes += table.notes
        if incomplete:
            notes.append(f"{path}: rows with an empty text or label were left out: {_some(incomplete)}.")
        return pd.DataFrame(pairs, columns=["text", "label"])


def _some(items: Iterable[str]) -> str:
    items = list(items)
    return ", ".join(items[:5]) + (f" and {len(items) - 5:,} more" if len(items) > 5 else "")


def _merge_spellings(parts: dict[str, pd.DataFrame], notes: list[str]) -> None:
    counts = pd.concat(rows["label"] for rows in parts.values()).value_counts()
    usual: dict[str, str] = {}
    for label in sorted(counts.index, key=lambda label: (-counts[label], label)):
        usual.setdefault(duplicate_key(fold(label)), label)
    merged = {label: usual[duplicate_key(fold(label))] for label in counts.index}
    if changes := [f"'{old}' as '{new}'" for old, new in merged.items() if old != new]:
        notes.append(f"Labels that differ only in case or spacing were merged, reading {_some(changes)}.")
        parts.update({name: rows.assign(label=rows["label"].map(merged)) for name, rows in parts.items()})


def _check_classes(rows: pd.DataFrame, notes: list[str]) -> None:
    counts = rows["label"].value_counts()
    if len(counts) < 2:
        raise SecondguessError(f"Every row has the label '{counts.index[0]}'. A classifier needs at least two.")
    if len(counts) > MAX_CLASSES:
        raise SecondguessError(
            f"There are {len(counts):,} different labels, and the limit is {MAX_CLASSES:,}. Check dataset.label, "
            "or use model=pointer_generator if the column holds rewritten texts."
        )
    if single := [f"'{label}'" for label in counts.index[counts == 1]]:
        notes.append(f"Classes with one example go to the training split, and are not tested: {_some(single)}.")


def _note_duplicates(parts: dict[str, pd.DataFrame], notes: list[str]) -> None:
    keys = {name: rows["text"].map(duplicate_key) for name, rows in parts.items()}
    if repeats := keys["train"].duplicated().sum():
        conflicts = (parts["train"]["label"].groupby(keys["train"]).nunique() > 1).sum()
        notes.append(
            f"Rows that repeat an earlier text: {repeats:,}; texts with conflicting labels: {conflicts:,}. "
            "All were kept, and the copies of a text stay in one split."
        )
    for name in sorted(keys.keys() - {"train"}):
        if shared := keys[name].isin(keys["train"]).sum():
            notes.append(f"Texts of your {name} file that are also in the training file: {shared:,}. They flatter it.")


def _note_unseen(parts: dict[str, pd.DataFrame], notes: list[str]) -> None:
    for name in ("dev", "test"):
        unseen = parts[name]["label"][~parts[name]["label"].isin(parts["train"]["label"])]
        if len(unseen) == len(parts[name]):
            raise SecondguessError(f"No label of the {name} rows occurs in the training rows. Check dataset.label.")
        if len(unseen):
            labels = _some(f"'{label}'" for label in unseen.unique())
            notes.append(
                f"{name.title()} rows with a label unseen in training count as errors: {len(unseen):,} ({labels})."
            )
