"""Word vectors to start an embedding from."""

import gzip
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from secondguess.data.tokens import RESERVED, Vocabulary
from secondguess.errors import SecondguessError, import_extra
from secondguess.files.labels import fold


def train_word2vec(vocabulary: Vocabulary, texts: list[str], size: int) -> np.ndarray:
    """[V, size], zero where a word has no vector. One worker and a fixed seed make it repeatable."""
    gensim = import_extra("gensim", "word2vec")
    whole = vocabulary.tokenizer.model_copy(update={"max_length": None})
    sentences = [[word for word in whole.words(text) if word in vocabulary.index] for text in texts]
    trained = gensim.models.Word2Vec(
        sentences, vector_size=size, window=10, min_count=1, sample=1e-4, alpha=0.05, epochs=10, workers=1, seed=0
    ).wv
    vectors = np.zeros((len(vocabulary), size), dtype=np.float32)
    vectors[vocabulary.lookup(trained.index_to_key)] = trained.vectors - trained.vectors.mean(0)
    return vectors


def read_vectors(path: Path, vocabulary: Vocabulary, size: int) -> np.ndarray:
    """[V, size] from a word2vec or GloVe file, zero where a word has no vector.

    The file is streamed, since the GoogleNews vectors take 3.6 GB and gensim would load them all.
    A word takes the vector of its own spelling, or else of the first one that differs only in case.
    """
    vectors = np.zeros((len(vocabulary), size), dtype=np.float32)
    suffixes = [suffix.lower() for suffix in path.suffixes]
    binary = ".bin" in suffixes[-2:]
    try:
        with gzip.open(path) if suffixes[-1:] == [".gz"] else path.open("rb") as file:
            for word, values in (_binary_rows if binary else _text_rows)(file, size):
                row = vocabulary.index.get(fold(word))
                if row is not None and (word == fold(word) or not vectors[row].any()):
                    vectors[row] = np.frombuffer(values, "<f4") if isinstance(values, bytes) else values.split()
        if not np.isfinite(vectors).all():
            raise ValueError("it holds a value that is not a finite number")
    except (ValueError, EOFError, gzip.BadGzipFile) as error:
        raise SecondguessError(
            f"embeddings.vectors: cannot read {path}: {error}. "
            "It should be word2vec binary (named .bin), word2vec text or GloVe text, optionally gzipped (.gz)."
        ) from error
    if not vectors.any():
        raise SecondguessError(f"embeddings.vectors: {path} has none of the training texts' words.")
    return vectors


def coverage(vectors: np.ndarray) -> float:
    """The share of the vocabulary's words that have a vector."""
    return float(vectors[len(RESERVED) :].any(1).mean())


def _check_size(found: int, size: int) -> None:
    if found != size:
        raise ValueError(f"its vectors have {found} dimensions, but model.embedding_size is {size}")


def _binary_rows(file: BufferedIOBase, size: int) -> Iterator[tuple[str, bytes]]:
    count, found = map(int, file.readline().split())
    _check_size(found, size)
    for _ in range(count):
        word = bytearray()
        while (byte := file.read(1)) not in (b" ", b""):
            word += byte
        values = file.read(4 * size)
        if len(values) < 4 * size:
            raise EOFError("it ends early")
        yield word.decode(errors="replace").strip(), values


def _text_rows(file: BufferedIOBase, size: int) -> Iterator[tuple[str, str]]:
    lines = (raw.decode("utf-8-sig").replace("\t", " ").strip(" \r\n") for raw in file)
    for number, line in enumerate(filter(None, lines)):
        word, _, values = line.partition(" ")
        if number == 0:
            header = word.isdigit() and values.isdigit()
            _check_size(int(values) if header else len(values.split()), size)
            if header:
                continue
        found = len(values.split())
        if found <= size:  # Longer lines are GloVe's entries with a space in them.
            _check_size(found, size)
            yield word, values
