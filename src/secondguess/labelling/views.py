"""What can be learnt from a file's texts before any has a label: dense vectors, plain and smoothed over neighbours."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import linalg, sparse

from secondguess.classifiers.distances import unit
from secondguess.store.cache import Cache
from secondguess.store.files import digest

DIMENSIONS = 512  # to which sparse vectors are reduced
BLOCK = 12_000  # texts. Axes and neighbours are found among so many, which keeps the time linear.
NEIGHBOURS = 15
SMOOTHING = 0.8  # the neighbours' share of a vector
STEPS = 4  # of smoothing


@runtime_checkable
class HasVectors(Protocol):
    def vectors(self, texts: Sequence[str]) -> np.ndarray | sparse.csr_matrix:
        """[N, D], dense or sparse, with no fit before it."""

    def fingerprint(self) -> object: ...


def cached_views(opinions: Sequence[HasVectors], texts: list[str]) -> list[np.ndarray]:
    """The `views` of distinct `texts`. Only the first round computes them."""

    def build(folder: Path) -> None:
        for number, view in enumerate(views([opinion.vectors(texts) for opinion in opinions])):
            np.save(folder / f"{number}.npy", view)

    key = digest([opinion.fingerprint() for opinion in opinions], texts)
    folder = Cache.default().entry("views", key).ensure(build)
    return [np.load(folder / f"{number}.npy") for number in range(len(opinions) + 1)]


def views(vectors: list[np.ndarray | sparse.csr_matrix]) -> list[np.ndarray]:
    """Unit vectors [N, D] from each classifier's, and last from all of them, smoothed over each text's neighbours.

    Smoothing spreads a label over its cluster, as label propagation does, but needs no labels itself.
    """
    order = np.random.default_rng(0).permutation(vectors[0].shape[0])
    dense = (_reduced(matrix, order[:BLOCK]) if sparse.issparse(matrix) else matrix for matrix in vectors)
    plain = [unit(matrix - matrix.mean(0)) for matrix in dense]
    smoothed = np.hstack(plain)
    for block in np.array_split(order, math.ceil(len(order) / BLOCK)):
        smoothed[block] = _smoothed(smoothed[block])
    return [*plain, smoothed]


def _reduced(vectors: sparse.csr_matrix, sample: np.ndarray) -> np.ndarray:
    """Latent semantic analysis, by a randomised range finder (Halko, Martinsson and Tropp 2011)."""
    rows = vectors[sample].astype(np.float32)
    width = min(DIMENSIONS, len(sample))
    basis = np.random.default_rng(0).standard_normal((len(sample), width), np.float32)
    basis = linalg.qr(rows @ (rows.T @ basis), mode="economic")[0]
    axes = rows.T @ basis  # [terms, width]
    variances, rotation = np.linalg.eigh(axes.T @ axes)
    return (vectors @ axes) @ (rotation / np.sqrt(variances.clip(min=1e-4)))


def _smoothed(vectors: np.ndarray) -> np.ndarray:
    """A few steps of personalised PageRank on the graph of nearest neighbours, in which the nearer count more."""
    size = len(vectors)
    count = min(NEIGHBOURS + 1, size)  # A text is its own nearest neighbour.
    nearest = []
    for start in range(0, size, 1000):
        cosines = vectors[start : start + 1000] @ vectors.T
        top = np.argpartition(cosines, -count)[:, -count:]
        nearest.append(np.take_along_axis(top, np.argsort(-np.take_along_axis(cosines, top, 1)), 1))
    weights = np.tile(np.r_[1e-6, 3 / np.arange(3, count + 2)].astype(np.float32), size)
    graph = sparse.csr_array((weights, np.concatenate(nearest).ravel(), np.arange(size + 1) * count), (size, size))
    graph = graph + graph.T
    smoothed = vectors
    for _ in range(STEPS):
        smoothed = (1 - SMOOTHING) * vectors + SMOOTHING * (graph @ smoothed) / graph.sum(1)[:, None]
    return unit(smoothed)
