"""A linear SVM on TF-IDF of word and character n-grams."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save
from scipy import sparse

from secondguess.classifiers.base import Classifier, linear_head
from secondguess.classifiers.outputs import Outputs
from secondguess.data.tokens import Tokenizer
from secondguess.store.component import Count, Positive
from secondguess.store.files import read_json, write_json

Terms = dict[str, int]


class Lexical(Classifier):
    kind = "classifiers.lexical"
    libraries = ("scikit-learn", "regex")

    c: Positive = 0.5
    max_terms: Count = 50_000  # of each of the two kinds
    fold_apostrophes: bool = False

    _terms: list[Terms]
    _arrays: dict[str, np.ndarray]

    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        terms: list[Terms] = [{}, {}]
        self._terms, self._arrays, blocks = [], {}, []
        for index, counts in enumerate(_count(self._words(texts), terms, grow=True)):
            frequency = counts.getnnz(axis=0)
            kept = np.argsort(-frequency, kind="stable")[: self.max_terms]
            names = list(terms[index])
            self._terms.append({names[column]: place for place, column in enumerate(kept)})
            self._arrays[f"idf{index}"] = (np.log((1 + len(texts)) / (1 + frequency[kept])) + 1).astype(np.float32)
            blocks.append(counts[:, kept])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            svm = LinearSVC(C=self.c, dual=True, tol=0.1, random_state=0).fit(self._weigh(blocks), classes)
        self._arrays |= linear_head(svm.coef_, svm.intercept_)

    def classify(self, texts: Sequence[str]) -> Outputs:
        features = self._weigh(_count(self._words(texts), self._terms, grow=False))
        scores = (features @ self._arrays["weight"] + self._arrays["bias"]).astype(float)
        return Outputs.of_scores(
            self.labels, scores, class_scores={"score": scores}, typicality={"top_score": scores.max(1)}
        )

    def _words(self, texts: Sequence[str]) -> list[list[str]]:
        return list(map(Tokenizer(fold_apostrophes=self.fold_apostrophes).words, texts))

    def _weigh(self, blocks: list[sparse.csr_matrix]) -> sparse.csr_matrix:
        for index, block in enumerate(blocks):
            block.data = (1 + np.log(block.data)) * self._arrays[f"idf{index}"][block.indices]
            rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
            block.data = (block.data / np.sqrt(np.bincount(rows, block.data * block.data))[rows]).astype(np.float32)
        return sparse.hstack(blocks, format="csr")

    def save_state(self, folder: Path) -> None:
        write_json(folder / "terms.json", [list(terms) for terms in self._terms])
        (folder / "weights.safetensors").write_bytes(save(self._arrays))

    def load_state(self, folder: Path) -> None:
        self._terms = [{term: place for place, term in enumerate(terms)} for terms in read_json(folder / "terms.json")]
        self._arrays = load_file(folder / "weights.safetensors")


def _count(documents: list[list[str]], terms: list[Terms], grow: bool) -> list[sparse.csr_matrix]:
    """Counts of words and word pairs, and of character 2- to 5-grams within words.

    Each distinct word is cut into n-grams once, where scikit-learn's analyser would cut every occurrence.
    """
    distinct = Terms()
    occurrences = _tally(documents, distinct, grow=True)
    phrases = _tally(([*words, *map(" ".join, pairwise(words))] for words in documents), terms[0], grow)
    pieces = (
        [padded[start : start + size] for size in range(2, 6) for start in range(len(padded) - size + 1)]
        for padded in (f" {word[:40]} " for word in distinct)
    )
    return [phrases, occurrences @ _tally(pieces, terms[1], grow)]


def _tally(rows: Iterable[list[str]], terms: Terms, grow: bool) -> sparse.csr_matrix:
    columns: list[int] = []
    ends = [0]
    for row in rows:
        columns += (
            [terms.setdefault(term, len(terms)) for term in row] if grow else [terms[t] for t in row if t in terms]
        )
        ends.append(len(columns))
    counts = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, ends), (len(ends) - 1, len(terms)))
    counts.sum_duplicates()
    return counts
