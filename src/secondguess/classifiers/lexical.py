"""A linear SVM on TF-IDF of word and character n-grams."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save
from scipy import sparse

from secondguess.classifiers.base import Classifier, linear_head
from secondguess.classifiers.outputs import Outputs
from secondguess.data.tokens import Tokenizer
from secondguess.store.component import Count, Positive
from secondguess.store.files import read_json, write_json

REMEMBERED = 1 << 16  # words

Terms = dict[str, int]
Lookup = Callable[[Any], list[int]]  # the columns of a text's phrases, or of a word's character n-grams


class Lexical(Classifier):
    kind = "classifiers.lexical"
    libraries = ("scikit-learn", "regex")

    c: Positive = 0.5
    max_terms: Count = 50_000  # of each of the two kinds
    fold_apostrophes: bool = False

    _terms: list[Terms]
    _seen: dict[str, list[int]]  # the columns of each word's character n-grams
    _arrays: dict[str, np.ndarray]

    def fit(self, texts: Sequence[str], classes: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        terms: list[Terms] = [{}, {}]
        self._terms, self._seen, self._arrays, blocks = [], {}, {}, []
        growing = (lambda words: _added(_phrases(words), terms[0]), lambda word: _added(_ngrams(word), terms[1]))
        for index, counts in enumerate(_count(self._words(texts), growing, terms)):
            frequency = counts.getnnz(axis=0)
            kept = np.argsort(-frequency, kind="stable")[: self.max_terms]
            names = list(terms[index])
            self._terms.append({names[old]: new for new, old in enumerate(kept)})
            self._arrays[f"idf{index}"] = (np.log((1 + len(texts)) / (1 + frequency[kept])) + 1).astype(np.float32)
            blocks.append(counts[:, kept])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            svm = LinearSVC(C=self.c, dual=True, tol=0.1, random_state=0).fit(self._weigh(blocks), classes)
        self._arrays |= linear_head(svm.coef_, svm.intercept_)

    def classify(self, texts: Sequence[str]) -> Outputs:
        documents, arrays, lookups = self._words(texts), self._arrays, self._lookups()
        if len(texts) == 1:
            scores = self._score_one(documents[0], *lookups)[None].astype(float)
        else:
            features = self._weigh(_count(documents, lookups, self._terms))
            scores = (features @ arrays["weight"] + arrays["bias"]).astype(float)
        return Outputs.of_scores(
            self.labels, scores, class_scores={"score": scores}, typicality={"top_score": scores.max(1)}
        )

    def _score_one(self, words: list[str], phrase_columns: Lookup, ngram_columns: Lookup) -> np.ndarray:
        """[C]. Building sparse matrices would take five times as long as this."""
        arrays, ngrams = self._arrays, [column for word in words for column in ngram_columns(word)]
        scores, offset = arrays["bias"], 0
        for index, row in enumerate((phrase_columns(words), ngrams)):
            columns, counts = np.unique(np.array(row, dtype=int), return_counts=True)
            values = (1 + np.log(counts)) * (idf := arrays[f"idf{index}"])[columns]
            scores = scores + values @ arrays["weight"][offset + columns] / (np.sqrt(values @ values) or 1)
            offset += len(idf)
        return scores

    def _lookups(self) -> tuple[Lookup, Lookup]:
        (phrases, ngrams), seen = self._terms, self._seen  # once, because a model's private attributes are slow to read

        def ngram_columns(word: str) -> list[int]:
            if (columns := seen.get(word)) is None:
                columns = _known(_ngrams(word), ngrams)
                if len(seen) < REMEMBERED:
                    seen[word] = columns
            return columns

        return lambda words: _known(_phrases(words), phrases), ngram_columns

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
        self._terms = [{term: index for index, term in enumerate(terms)} for terms in read_json(folder / "terms.json")]
        self._seen, self._arrays = {}, load_file(folder / "weights.safetensors")


def _phrases(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


def _ngrams(word: str) -> list[str]:
    padded = f" {word[:40]} "
    return [padded[start : start + size] for size in range(2, 6) for start in range(len(padded) - size + 1)]


def _known(row: list[str], terms: Terms) -> list[int]:
    return [column for column in map(terms.get, row) if column is not None]


def _count(documents: list[list[str]], columns: Sequence[Lookup], terms: list[Terms]) -> list[sparse.csr_matrix]:
    """Counts of words and word pairs, and of character 2- to 5-grams within words.

    Each distinct word is cut into n-grams once, where scikit-learn's analyser would cut every occurrence.
    """
    distinct = Terms()
    occurrences = _tally((_added(words, distinct) for words in documents), distinct)
    return [_tally(map(columns[0], documents), terms[0]), occurrences @ _tally(map(columns[1], distinct), terms[1])]


def _added(row: list[str], terms: Terms) -> list[int]:
    return [terms.setdefault(term, len(terms)) for term in row]


def _tally(rows: Iterable[list[int]], terms: Terms) -> sparse.csr_matrix:
    columns: list[int] = []
    ends = [0]
    for row in rows:
        columns += row
        ends.append(len(columns))
    indices = np.fromiter(columns, np.int32, len(columns))
    counts = sparse.csr_matrix((np.ones(len(columns), np.float32), indices, ends), (len(ends) - 1, len(terms)))
    counts.sum_duplicates()
    return counts
