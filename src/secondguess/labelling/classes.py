"""Which labels are classes, and how each is spelt."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from secondguess.data.user import MAX_CLASSES
from secondguess.errors import SecondguessError
from secondguess.files.labels import label_key, spellings, usual_spellings
from secondguess.files.options import quoted_names
from secondguess.labelling.progress import LabelEntry
from secondguess.labelling.source import LabelSource
from secondguess.messages import Message

UNSURE = "?"  # the label of a row that cannot be labelled
# For an answer to count as a class before a reviewer has used it:
FEWEST_ANSWERS = 3
LONGEST_NAME = 80
TYPOS_SHOWN = 10


class Classes:
    def __init__(self, source: LabelSource, listed: list[str]) -> None:
        self.source = source
        self.listed = spellings(map(source.renamed, listed))
        own = usual_spellings(Counter(source.rows.labels))
        self._spellings = spellings(source.train.labels) | self.listed | spellings(own.values())

    def key(self, label: str) -> str:
        """Equal for all the names of a class."""
        return label_key(self.source.renamed(label))

    def allows(self, label: str) -> bool:
        key = self.key(label)
        return key in self.listed or key == UNSURE if self.listed else key != ""

    def spelt(self, labels: Sequence[str]) -> list[str]:
        """As the file's own labels are spelt, or else the list of classes, or else as most of `labels` are."""
        usual = usual_spellings(Counter(labels))
        spelling = {label: self._spellings.get(label_key(label), usual[label]) for label in usual}
        return [spelling[label] for label in labels]

    def among(self, labels: Sequence[str]) -> list[str]:
        """The listed ones. Without a list: those of `labels` and the rows to learn from, and the frequent answers."""
        names = set(self.spelt([*self.listed.values()] or [*labels, *self.source.train.labels])) - {"", UNSURE}
        known = spellings(names)
        if self.source.rows.logged and not self.listed and len(known) <= MAX_CLASSES:
            for answer, count in Counter(self.source.logged(sorted(names)).answers).most_common():
                if count >= FEWEST_ANSWERS and answer not in ("", UNSURE) and len(answer) <= LONGEST_NAME:
                    known.setdefault(label_key(answer), answer)
        classes = sorted(known.values())
        if len(classes) > MAX_CLASSES:
            raise SecondguessError(
                f"There are {len(classes):,} classes, such as {quoted_names(classes[:3])}, and the limit is "
                f"{MAX_CLASSES:,}. Check dataset.label and dataset.prediction, or list the real ones with --classes."
            )
        return classes

    def remarks(self, entries: list[LabelEntry], before: list[str], after: list[str]) -> Iterator[Message]:
        """On labels that were just given. `before` and `after` are all the rows' labels."""
        if unlisted := [entry for entry in entries if entry.label and not self.allows(entry.label)]:
            names = quoted_names(dict.fromkeys(entry.label for entry in unlisted))
            lines = self.source.listed_lines(entry.row for entry in unlisted)
            yield Message(f"Labels that are not among the classes are asked again: {names} (line {lines}).")
        known = self.among(before)
        known_keys = {label_key(name) for name in (*known, UNSURE, "")}
        new: dict[str, list[int]] = {}  # each with its rows
        for entry in entries:
            if label_key(after[entry.row]) not in known_keys:
                new.setdefault(after[entry.row], []).append(entry.row)
        if new:
            yield Message(f"New classes: {quoted_names(new, 10)}.")
        counts = Counter(after)
        for name in sorted(new, key=counts.__getitem__)[:TYPOS_SHOWN]:
            commoner = [other for other in new if counts[other] > counts[name]]
            if meant := next((other for other in (*known, *commoner) if _is_typo(name, other)), None):
                yield Message(
                    f"{name[:60]!r} (line {self.source.listed_lines(new[name])}) looks like a typo for {meant[:60]!r}. "
                    "It counts as a class of its own until it is corrected.",
                    "warning",
                )


def _is_typo(name: str, other: str) -> bool:
    """Whether one letter is added, lost, changed or moved. `level 1` is no typo for `level 2`."""
    typed = label_key(name)[:100]
    meant = label_key(other)[:100]
    longest = max(len(typed), len(meant))
    shared = sum(block.size for block in SequenceMatcher(None, typed, meant).get_matching_blocks())
    return longest > 3 and longest - shared <= 1 and re.findall(r"\d+", typed) == re.findall(r"\d+", meant)
