import gzip

import numpy as np
import pytest
import toy
from gensim.models import KeyedVectors

from secondguess import SecondguessError
from secondguess.data.tokens import Tokenizer, Vocabulary
from secondguess.data.vectors import coverage, read_vectors, train_word2vec
from secondguess.training.member import MemberModule

VOCABULARY = Vocabulary.fit(Tokenizer(), ["café film paris zzz"])
VECTORS = {"Film": [9, 9], "film": [1, 2], "Paris": [3, 4], "PARIS": [8, 8], "café": [5, 6], "other": [7, 7]}
EXPECTED = [[0, 0]] * 3 + [[5, 6], [1, 2], [3, 4], [0, 0]]


@pytest.mark.parametrize(
    ("name", "binary", "header"),
    [("v.bin", True, True), ("v.bin.gz", True, True), ("v.vec", False, True), ("v.txt.gz", False, False)],
)
def test_files_that_gensim_wrote(tmp_path, name, binary, header):
    vectors = KeyedVectors(2)
    vectors.add_vectors(list(VECTORS), np.array(list(VECTORS.values()), dtype=np.float32))
    vectors.save_word2vec_format(str(tmp_path / name), binary=binary, write_header=header)
    found = read_vectors(tmp_path / name, VOCABULARY, 2)
    assert found.tolist() == EXPECTED
    assert coverage(found) == 0.75


def test_text_as_people_save_it(tmp_path):
    (tmp_path / "v.txt").write_bytes("\ufefffilm 1 2 \r\n\r\nfilm noir 0 1\r\nparis\t3\t4\r\ncafé 5 6".encode())
    assert read_vectors(tmp_path / "v.txt", VOCABULARY, 2).tolist() == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"film 1 2 3\n", "3 dimensions, but model.embedding_size is 2"),
        ("v.txt", b"paris 1 2\nfilm 1\n", "1 dimensions"),
        ("v.txt", b"film nan 2\n", "finite"),
        ("v.txt", b"other 1 2\n", "none of the training texts' words"),
        ("v.bin", b"2 2\nfilm 1234", "ends early"),
        ("v.txt.gz", gzip.compress(b"film 1 2\n" * 99, mtime=0)[:-9], "cannot read"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SecondguessError, match=message):
        read_vectors(tmp_path / name, VOCABULARY, 2)


def test_word2vec_repeats():
    texts = [text for text, _ in toy.tickets(300)]
    first, second = (train_word2vec(Vocabulary.fit(Tokenizer(), texts), texts, 8) for _ in range(2))
    assert np.array_equal(first, second)
    assert coverage(first) == 1


@pytest.mark.parametrize(("asked", "length"), [([], 2.4), (["model.embedding_scale=0.5"], 4)])
def test_a_files_vectors_start_at_one_length(few_tickets, tmp_path, monkeypatch, asked, length):
    vectors = {"refund": np.linspace(1, 90, 64), "parcel": np.linspace(0.01, -0.02, 64)}
    monkeypatch.chdir(tmp_path)  # Planning caches the vectors there.
    file = tmp_path / "vectors.txt"
    file.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
    job = toy.jobs(few_tickets, tmp_path, f"embeddings.vectors={file}", "model.embedding_size=64", *asked)[0]
    start = MemberModule(job, tmp_path).network.embedding.weight.detach().numpy()
    for word, row in vectors.items():
        found = start[job.architecture.vocabulary.index[word]]
        assert found == pytest.approx(length * row / np.linalg.norm(row), rel=0.04)
    assert np.linalg.norm(start, axis=1).mean() == pytest.approx(length, rel=0.04)
