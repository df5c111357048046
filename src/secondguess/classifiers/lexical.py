"""A linear SVM on TF-IDF of word and character n-grams."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file, save

from secondguess.classifiers.base import Classifier, linear_head
from secondguess.classifiers.outputs import Outputs
from secondguess.data.tokens import Tokenizer
from secondguess.store.component import Count, Positive
from secondguess.store.files import read_json, write_json

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from sklearn.svm import LinearSVC

REMEMBERED = 1 << 16  # words
RANDOM_NEGATIVES = 2  # beside the hard ones, for each of a class's own rows
FEWEST_ROWS = 50  # A smaller class gets as many negatives as one of this size.

TermColumns = dict[str, int]
Lookup = Callable[[Any], list[int]]  # the columns of a text's phrases, or of a word's character n-grams


class Lexical(Classifier):
    kind = "classifiers.lexical"
    libraries = ("scikit-learn", "regex")
    signal_names = ("top_score",)

    c: Positive = 0.5
    max_terms: Count = 50_000  # of each of the two kinds
    fold_apostrophes: bool = False
    hard_negatives: Count | None = None  # rows of other classes that a class is fitted on, for each of its own

    _terms: list[TermColumns]  # the columns of words and word pairs, and those of character n-grams
    _seen: dict[str, list[int]]  # the columns of each word's character n-grams

    def vectors(self, texts: Sequence[str]) -> "csr_matrix":
        """Learn the terms from `texts`, and return their TF-IDF, [N, D]. Each kind of term has rows of unit length."""
        terms: list[TermColumns] = [{}, {}]
        growing = (lambda words: _added(_phrases(words), terms[0]), lambda word: _added(_ngrams(word), terms[1]))
        self._terms = []
        self._seen = {}
        self._state = {}
        blocks = []
        for index, counts in enumerate(_count(self._words(texts), growing, terms)):
            frequency = counts.getnnz(axis=0)
            kept = np.argsort(-frequency, kind="stable")[: self.max_terms]
            names = list(terms[index])
            self._terms.append({names[old]: new for new, old in enumerate(kept)})
            self._state[f"idf{index}"] = (np.log((1 + len(texts)) / (1 + frequency[kept])) + 1).astype(np.float32)
            blocks.append(counts[:, kept])
        return self._weigh(blocks)

    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        features = self.vectors(texts)
        svm = LinearSVC(C=self.c, dual=True, tol=0.1, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            if self.hard_negatives and classes.max() > self.hard_negatives + RANDOM_NEGATIVES:
                self._state |= linear_head(*_fit_on_hard_negatives(svm, features, classes, self.hard_negatives))
            else:
                svm.fit(features, classes)
                self._state |= linear_head(svm.coef_, svm.intercept_)

    def classify(self, texts: Sequence[str]) -> Outputs:
        documents = self._words(texts)
        lookups = self._lookups()
        if len(texts) == 1 or not find_spec("scipy"):  # secondguess-lite has none.
            scores = np.array([self._score_one(words, *lookups) for words in documents], dtype=float)
        else:
            features = self._weigh(_count(documents, lookups, self._terms))
            scores = (features @ self._state["weight"] + self._state["bias"]).astype(float)
        return Outputs.of_scores(
            self.labels, scores, class_scores={"score": scores}, typicality={"top_score": scores.max(1)}
        )

    def _score_one(self, words: list[str], phrase_columns: Lookup, ngram_columns: Lookup) -> np.ndarray:
        """[C]. Building sparse matrices would take five times as long as this."""
        state = self._state
        ngrams = [column for word in words for column in ngram_columns(word)]
        scores = state["bias"]
        offset = 0
        for index, row in enumerate((phrase_columns(words), ngrams)):
            idf = state[f"idf{index}"]
            columns, counts = np.unique(np.array(row, dtype=int), return_counts=True)
            values = (1 + np.log(counts)) * idf[columns]
            scores = scores + values @ state["weight"][offset + columns] / (np.sqrt(values @ values) or 1)
            offset += len(idf)
        return scores

    def _lookups(self) -> tuple[Lookup, Lookup]:
        phrases, ngrams = self._terms  # once, because a model's private attributes are slow to read
        seen = self._seen

        def ngram_columns(word: str) -> list[int]:
            columns = seen.get(word)
            if columns is None:
                columns = _known(_ngrams(word), ngrams)
                if len(seen) < REMEMBERED:
                    seen[word] = columns
            return columns

        return lambda words: _known(_phrases(words), phrases), ngram_columns

    def _words(self, texts: Sequence[str]) -> list[list[str]]:
        return list(map(Tokenizer(fold_apostrophes=self.fold_apostrophes).words, texts))

    def _weigh(self, blocks: list["csr_matrix"]) -> "csr_matrix":
        from scipy import sparse

        for index, block in enumerate(blocks):
            block.data = (1 + np.log(block.data)) * self._state[f"idf{index}"][block.indices]
            rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
            block.data = (block.data / np.sqrt(np.bincount(rows, block.data * block.data))[rows]).astype(np.float32)
        return sparse.hstack(blocks, format="csr")

    def save_state(self, folder: Path) -> None:
        write_json(folder / "terms.json", [list(terms) for terms in self._terms])
        (folder / "weights.safetensors").write_bytes(save(self._state))

    def load_state(self, folder: Path) -> None:
        self._terms = [{term: index for index, term in enumerate(terms)} for terms in read_json(folder / "terms.json")]
        self._seen = {}
        self._state = load_file(folder / "weights.safetensors")


def _fit_on_hard_negatives(
    svm: "LinearSVC", features: "csr_matrix", classes: np.ndarray, ratio: int
) -> tuple[np.ndarray, np.ndarray]:
    """One class against the rest, as coefficients [C, D] and intercepts [C].

    An SVM ignores the rows beyond its margin. So each class leaves out most rows that are unlike its mean vector.
    """
    doubles = features.astype(float)
    coefficients = []
    intercepts = []
    for label in range(classes.max() + 1):
        own = classes == label
        size = max(own.sum(), FEWEST_ROWS)
        likeness = np.where(own, np.inf, features @ np.asarray(features[own].sum(0)).ravel())
        nearest = np.argsort(-likeness, kind="stable")[: own.sum() + ratio * size]
        rows = np.union1d(nearest, np.random.default_rng(label).integers(len(own), size=RANDOM_NEGATIVES * size))
        svm.fit(doubles[rows], own[rows])
        coefficients.append(svm.coef_[0].astype(np.float32))
        intercepts.append(svm.intercept_[0])
    return np.array(coefficients), np.array(intercepts)


def _phrases(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


def _ngrams(word: str) -> list[str]:
    padded = f" {word[:40]} "
    return [padded[start : start + size] for size in range(2, 6) for start in range(len(padded) - size + 1)]


def _known(row: list[str], terms: TermColumns) -> list[int]:
    return [column for column in map(terms.get, row) if column is not None]


def _count(documents: list[list[str]], columns: Sequence[Lookup], terms: list[TermColumns]) -> list["csr_matrix"]:
    """Counts of words and word pairs, and of character 2- to 5-grams within words.

    Each distinct word is cut into n-grams once, where scikit-learn's analyser would cut every occurrence.
    """
    distinct = TermColumns()
    occurrences = _tally((_added(words, distinct) for words in documents), distinct)  # [N, words]
    phrases = _tally(map(columns[0], documents), terms[0])  # [N, phrases]
    ngrams = _tally(map(columns[1], distinct), terms[1])  # [words, n-grams]
    return [phrases, occurrences @ ngrams]


def _added(row: list[str], terms: TermColumns) -> list[int]:
    return [terms.setdefault(term, len(terms)) for term in row]


def _tally(rows: Iterable[list[int]], terms: TermColumns) -> "csr_matrix":
    from scipy import sparse

    columns: list[int] = []
    ends = [0]
    for row in rows:
        columns += row
        ends.append(len(columns))
    indices = np.fromiter(columns, np.int32, len(columns))
    counts = sparse.csr_matrix((np.ones(len(columns), np.float32), indices, ends), (len(ends) - 1, len(terms)))
    counts.sum_duplicates()
    return counts
