"""What a model's errors have in common: the classes that it confuses, and the words that mark them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from secondguess.data.rows import Rows
from secondguess.data.tokens import normalise
from secondguess.guarantee.special import special

MOST_LISTED = 12
EXAMPLES, EXAMPLE_LENGTH = 2, 200
MOST_TEXTS = 50_000  # whose words are counted
FEWEST_TEXTS = 5  # with a word, for it to be tested
FALSE_DISCOVERIES = 0.05


def mistakes(rows: Rows, answers: Sequence[str], wrong: np.ndarray, confidence: np.ndarray) -> dict[str, Any]:
    """On labelled rows that the model has not seen."""
    by_pair = defaultdict(list)
    for row in np.flatnonzero(wrong)[np.argsort(-confidence[wrong], kind="stable")].tolist():
        by_pair[rows.labels[row], answers[row][:60]].append(rows.texts[row][:EXAMPLE_LENGTH])
    commonest = sorted(by_pair.items(), key=lambda item: (-len(item[1]), item[0]))[:MOST_LISTED]
    confusions = [
        {"label": label, "answer": answer, "rows": len(texts), "examples": list(dict.fromkeys(texts))[:EXAMPLES]}
        for (label, answer), texts in commonest
        if len(texts) > 1
    ]
    distinct = np.unique(rows.hashes, return_index=True)[1][:MOST_TEXTS]
    words = marking_words([rows.texts[row] for row in distinct.tolist()], wrong[distinct])
    return {"rows": len(rows), "errors": int(wrong.sum()), "confusions": confusions, "words": words}


def marking_words(texts: Sequence[str], wrong: np.ndarray) -> list[dict[str, Any]]:
    """Those whose texts are wrong more often than the others, by binomial tests under Benjamini and Hochberg's rule."""
    holding: Counter[str] = Counter()
    erring: Counter[str] = Counter()
    for text, is_wrong in zip(texts, wrong.tolist(), strict=True):
        own = set(normalise(text))
        holding.update(own)
        erring.update(own if is_wrong else ())
    tested = sum(count >= FEWEST_TEXTS for count in holding.values())
    words = sorted(word for word in erring if holding[word] >= FEWEST_TEXTS)
    rows, errors = (np.array([counts[word] for word in words]) for counts in (holding, erring))
    p_values = special().betainc(errors, wrong.sum() - errors + 1, rows / max(len(texts), 1))
    order = np.argsort(p_values, kind="stable")
    passing = np.flatnonzero(p_values[order] <= FALSE_DISCOVERIES * np.arange(1, len(words) + 1) / max(tested, 1))
    found = order[: min(passing.max(initial=-1) + 1, MOST_LISTED)].tolist()
    return [{"word": words[index], "texts": int(rows[index]), "errors": int(errors[index])} for index in found]
