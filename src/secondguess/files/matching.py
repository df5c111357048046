"""Which of a table's columns go together: scores, raters' votes, one-hot classes, and labels with their answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from secondguess.files.labels import TICKS, label_key, majority
from secondguess.files.naming import Naming
from secondguess.files.options import as_text
from secondguess.files.selecting import without_prefix
from secondguess.files.survey import Column, words_of


def score_groups(columns: list[Column]) -> list[Column]:
    """For each prefix that only columns of numbers share, the name after it of each row's highest."""
    numeric = [column for column in columns if column.has_fractions and column.numbers is not None]
    ends = re.compile(r"[_ .:-](?=.)|[a-z](?=\d+$)")
    prefixes = Counter(
        column.name[: end.end()]
        for column in numeric
        for end in ends.finditer(column.name, column.name.rfind(".") if column.nested else 0)
    )
    groups = []
    for prefix in (prefix for prefix, count in prefixes.most_common(20) if count > 1):
        group = [column for column in columns if column.name.startswith(prefix) and column.name != prefix]
        if all(column.numbers is not None for column in group):
            best = np.nan_to_num(np.array([column.numbers for column in group]), nan=-np.inf).argmax(0)
            names = [column.name.removeprefix(prefix) for column in group]
            groups.append(Column(prefix, group[0].root, [names[index] for index in best], of_scores=True))
    return groups


def label_group(columns: list[Column]) -> Column | None:
    """The labels that several columns make up: one for each class, or one for each rater."""
    ticks = [column for column in columns if column.counts.keys() <= TICKS.keys()]
    for group in (group for group in (*_by_stem(ticks), ticks) if len(group) > 1):
        classes = without_prefix([column.name for column in group])
        rows = zip(*(column.keys for column in group), strict=True)
        ticked = [[name for name, key in zip(classes, row, strict=True) if TICKS[key]] for row in rows]
        values = [names[0] if len(names) == 1 else "" for names in ticked]
        if sum(map(bool, values)) > 0.7 * len(values) and sum(map(bool, ticked)) > 0.9 * len(values):
            return _made_of(group, values, "one_hot")
    rated = [column for column in columns if column.has_classes and not re.search(r"\.\d+\.", column.name)][:40]
    unlike = [column for column in rated if column not in ticks]  # Flags of different things agree too.
    for group in (*_by_stem(rated), unlike if len(unlike) > 2 else []):
        raters = max(([other for other in group if _agree(seed, other)] for seed in group), key=len, default=[])
        if len(raters) > (2 if group is unlike else 1):
            values = [majority(filter(None, row)) for row in zip(*(rater.values for rater in raters), strict=True)]
            return _made_of(raters, values, "label")
    return None


def _made_of(parts: list[Column], values: list[str], option: str) -> Column:
    return Column(as_text([part.name for part in parts]), parts[0].root, values, made_by=option)


def _by_stem(columns: list[Column]) -> list[list[Column]]:
    """Those whose names start with the same word, the most first."""
    groups: dict[str, list[Column]] = {}
    for column in columns:
        groups.setdefault(re.split(r"[\d ]", words_of(column.name))[0], []).append(column)
    return sorted(groups.values(), key=len, reverse=True)


def _agree(column: Column, other: Column) -> bool:
    """As two raters do: on the classes, and on more rows than by chance."""
    pairs = [pair for pair in zip(column.keys, other.keys, strict=True) if all(pair)]
    if 2 * len(column.counts.keys() & other.counts.keys()) <= len(column.counts):
        return False
    return len(pairs) < 20 or kappa([first for first, _ in pairs], [second for _, second in pairs]) > 0.1


def foretold(text: Column, label: Column) -> float:
    """By how many standard errors the words of half the rows foretell the others' labels better than chance."""
    rows = zip(text.values, label.keys, strict=True)
    read = [(set(re.findall(r"[\u2e80-\ud7ff]|\w+", text[:500].casefold())), key) for text, key in rows if key]
    Random(0).shuffle(read)
    taught, tested = read[::2], read[1::2]
    sizes = Counter(key for _, key in taught)
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for words, key in taught:
        for word in words:
            seen[word][key] += 1
    guesses = []
    for words, _ in tested:
        votes: dict[str, float] = defaultdict(float)
        for counts in (seen[word] for word in sorted(words)):
            rates = {key: count / sizes[key] for key, count in counts.items()}
            total = sum(rates.values()) + 2 / len(taught)
            for key, rate in rates.items():
                votes[key] += rate / total
        guesses.append(max(votes, key=votes.__getitem__, default=""))
    spread = max(len(sizes) - 1, 1) * len(tested)
    return kappa([key for _, key in tested], guesses) * spread**0.5 if tested else 0.0


class Match(NamedTuple):
    """How one column can be a model's answers for the labels in another."""

    label: Column
    answer: Column
    kappa: float  # Cohen's: 0 for chance, and 1 if they always agree
    naming: Naming  # under which the answers are labels


def match(label: Column, answer: Column, naming: Naming) -> Match | None:
    pairs = [pair for pair in zip(label.values, answer.values, strict=True) if all(pair)]
    if len(pairs) < 5:
        return None
    labels, given = ([naming.renamed(name) for name in side] for side in zip(*pairs, strict=True))
    keys = [label_key(name) for name in labels]
    for tried in (naming, Naming(naming.renames, extract=True)):
        read = [label_key(name) for name in tried.as_labels(given, set(labels))]
        if 2 * sum(map(set(keys).__contains__, read)) > len(read):
            return Match(label, answer, kappa(keys, read), tried)
    named = answer.label_rank < 0 or label.label_rank > 1  # Any two columns may go together.
    renames = likely_renames(labels, given) if named and not answer.varied else {}
    if not renames:
        return None
    after = Naming({label_key(old): new for old, new in renames.items()})
    agreement = kappa(*([label_key(after.renamed(name)) for name in side] for side in (labels, given)))
    renamed = Naming(naming.renames | renames, naming.extract)
    return Match(label, answer, agreement, renamed) if agreement > 0.3 else None


def likely_renames(labels: Sequence[str], answers: Sequence[str]) -> dict[str, str]:
    """Pairs of a label and an answer that mostly come together, where neither side knows the other's name.

    The wordier name is kept, so `0` and `LABEL_0` give way.
    """
    spelling = {label_key(name): name for name in {*answers} | {*labels}}
    rows = zip(labels, answers, strict=True)
    counts = Counter((label_key(label), label_key(answer)) for label, answer in rows if answer)
    theirs: Counter[str] = Counter()
    usual_answer: dict[str, str] = {}
    usual_label: dict[str, str] = {}
    for (label, answer), count in counts.most_common():
        theirs[answer] += count
        usual_answer.setdefault(label, answer)
        usual_label.setdefault(answer, label)
    pairs = [
        (spelling[label], spelling[answer])
        for (label, answer), count in counts.items()
        if label not in usual_label and answer not in usual_answer
        if usual_answer[label] == answer and usual_label[answer] == label and count > 1 and 2 * count > theirs[answer]
    ]
    numbered = [all(pair[side][-1:].isdigit() for pair in pairs) for side in (0, 1)]
    return dict(sorted(pairs if numbered == [True, False] else (pair[::-1] for pair in pairs)))


def kappa(labels: list[str], answers: list[str]) -> float:
    counts, rows = Counter(labels), len(labels)
    chance = sum(counts[answer] for answer in answers) / rows**2
    agreement = sum(label == answer for label, answer in zip(labels, answers, strict=True)) / rows
    return (agreement - chance) / (1 - chance) if chance < 1 else 0.0
