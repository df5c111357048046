"""Texts that are nearly copies of each other, such as a ticket and its replies, found in about linear time.

Weighted MinHash sorts similar texts next to each other. Only neighbours in that order are compared, by the cosine of
their word TF-IDF vectors.
"""

from collections.abc import Sequence

import numpy as np

from secondguess.data.copies import copy_key, text_hashes
from secondguess.data.tokens import normalise

LINKED = (0.6, 0.7, 0.8, 0.9)  # cosines; a group that is too large is split at the next
NEAR = 0.8
ROUNDS, HASHES = 16, 3  # sort orders, and the hashes that make each
LARGEST = 30  # texts in a group, beyond which it is more likely a chain of similar texts than one text's variants


def near_copy_groups(texts: Sequence[str]) -> tuple[np.ndarray, float]:
    """A hash [N] for each text's group, and the share of the distinct texts that have a near copy in theirs."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    keys = list(map(copy_key, texts))
    distinct = sorted(set(keys))  # so that the order of the rows plays no part
    first, second, cosine = _similar_pairs(distinct)
    size = len(distinct)

    def components(linked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each text's group, and whether that is too large."""
        graph = coo_matrix((cosine[linked], (first[linked], second[linked])), (size, size))
        group = connected_components(graph, directed=False)[1]
        return group, np.bincount(group)[group] > LARGEST

    linked = np.ones(len(cosine), dtype=bool)
    group, chained = components(linked)
    near = np.isin(np.arange(size), [first[cosine >= NEAR], second[cosine >= NEAR]]) & ~chained
    for least in LINKED[1:]:
        linked &= ~chained[first] | (cosine >= least)
        group, chained = components(linked)
    names = text_hashes(distinct[index] for index in np.unique(group, return_index=True)[1])
    by_key = dict(zip(distinct, names[group].tolist(), strict=True))
    return np.array([by_key[key] for key in keys], dtype=np.uint64), float(near.mean())


def _similar_pairs(texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of the pairs that were found with a cosine of at least `LINKED[0]`, and those cosines."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    tfidf = TfidfVectorizer(analyzer=lambda text: normalise(text) or [text], binary=True, dtype=np.float32)
    vectors = tfidf.fit_transform(texts)
    random = np.random.default_rng(0)
    found = []
    for _ in range(ROUNDS):
        # A word wins a text's hash with a chance in proportion to its part in the cosine.
        draws = (random.exponential(size=(HASHES, len(tfidf.idf_))) / tfidf.idf_**2).astype(np.float32)
        order = np.lexsort([np.minimum.reduceat(draw[vectors.indices], vectors.indptr[:-1]) for draw in draws])
        ordered = vectors[order]
        cosine = np.asarray(ordered[:-1].multiply(ordered[1:]).sum(1)).ravel()
        close = cosine >= LINKED[0]
        found.append((order[:-1][close], order[1:][close], cosine[close]))
    first, second, cosine = map(np.concatenate, zip(*found, strict=True))
    return first, second, cosine
