"""Whether one column can be a model's answers for the labels in another, and under which option."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from secondguess.data.naming import Naming
from secondguess.data.survey import Column
from secondguess.files.labels import label_key
from secondguess.files.options import option


class Match(NamedTuple):
    label: Column
    answer: Column
    kappa: float  # Cohen's: 0 for chance, and 1 if they always agree
    options: list[str]  # under which the answers are labels


def match(label: Column, answer: Column, naming: Naming) -> Match | None:
    rows = [(one, other) for one, other in zip(label.values, answer.values, strict=True) if one and other]
    if len(rows) < 5:
        return None
    labels, given = ([naming.renamed(name) for name in side] for side in zip(*rows, strict=True))
    keys = [label_key(name) for name in labels]
    for extract in dict.fromkeys([naming.extract, True]):
        read = [label_key(name) for name in Naming(naming.renames, extract).as_labels(given, set(labels))]
        if 2 * sum(map(set(keys).__contains__, read)) > len(read):
            return Match(label, answer, _kappa(keys, read), ["dataset.extract=true"] * (extract != naming.extract))
    named = answer.label_rank < 0 or label.label_rank > 1  # Any two columns may go together.
    if named and not answer.varied and (renames := likely_renames(labels, given)):
        after = Naming({label_key(old): new for old, new in renames.items()})
        kappa = _kappa(*([label_key(after.renamed(name)) for name in side] for side in (labels, given)))
        return Match(label, answer, kappa, [option("rename", naming.renames | renames)]) if kappa > 0.3 else None
    return None


def likely_renames(labels: Sequence[str], answers: Sequence[str]) -> dict[str, str]:
    """Pairs of a label and an answer that mostly come together, where neither side knows the other's name.

    The wordier name is kept, so `0` and `LABEL_0` give way.
    """
    spelling = {label_key(name): name for name in {*answers} | {*labels}}
    counts = Counter((label_key(one), label_key(other)) for one, other in zip(labels, answers, strict=True) if other)
    theirs, usual_answer, usual_label = Counter[str](), dict[str, str](), dict[str, str]()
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


def _kappa(labels: list[str], answers: list[str]) -> float:
    counts, rows = Counter(labels), len(labels)
    chance = sum(counts[answer] for answer in answers) / rows**2
    agreement = sum(label == answer for label, answer in zip(labels, answers, strict=True)) / rows
    return (agreement - chance) / (1 - chance) if chance < 1 else 0.0
