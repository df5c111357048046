from collections import Counter

import numpy as np
import pytest
import toy

from secondguess import SecondguessError
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.shifts import check_shifts, shifted_texts
from secondguess.data.splits import few_shots, with_label_noise
from secondguess.data.user import UserFiles

ROWS = Rows(*map(list, zip(*toy.tickets(300), strict=True)))


def shifted(texts, name):
    return shifted_texts(Dataset(ROWS, ROWS, Rows.unlabelled(texts)), name)


def test_a_fifth_of_the_words_change_whatever_the_other_texts():
    text = "one two three four five six seven eight nine ten"
    typed, shortened = (shifted([text], name)[0].split() for name in ("typos", "dropped_words"))
    changed = [(old, new) for old, new in zip(text.split(), typed, strict=True) if old != new]
    assert len(changed) == 2
    assert all(abs(len(old) - len(new)) <= 1 and set(new) <= set(old) for old, new in changed)
    assert (len(shortened), shortened) == (8, [word for word in text.split() if word in shortened])
    assert shifted(["other", text], "typos")[1].split() == typed
    assert shifted(["", "12 a", "refund"], "dropped_words")[::2] == ["", "refund"]
    assert shifted(["", "12 a"], "typos") == ["", "12 a"]
    with pytest.raises(SecondguessError, match=r"no 'asr'\. It offers typos, dropped_words"):
        check_shifts(Dataset(ROWS, ROWS, ROWS), ["asr"])


def test_shots_and_noise_are_exact_nested_and_ignore_the_order():
    backwards = ROWS.take(slice(None, None, -1))
    assert Counter(few_shots(ROWS, 5).labels) == dict.fromkeys(toy.TOPICS, 5)
    assert set(few_shots(backwards, 5).texts) == set(few_shots(ROWS, 5).texts) < set(few_shots(ROWS, 9).texts)
    some, more = (np.not_equal(with_label_noise(ROWS, share).labels, ROWS.labels) for share in (0.1, 0.3))
    assert (some.sum(), more.sum(), (more >= some).all()) == (30, 90, True)
    assert with_label_noise(backwards, 0.1).labels[::-1] == with_label_noise(ROWS, 0.1).labels


def test_they_change_the_training_split_alone(tmp_path):
    path = str(toy.write_csv(tmp_path / "a.csv", toy.tickets(300)))
    plain, changed = (
        UserFiles(name="file", path=path, certify=0.5, **keys).load("classification")
        for keys in ({}, {"shots": 10, "label_noise": 0.2})
    )
    for name in ("dev", "certify", "test"):
        assert getattr(plain, name).to_frame().equals(getattr(changed, name).to_frame())
    truth = dict(zip(plain.train.texts, plain.train.labels, strict=True))
    assert (
        len(changed.train),
        np.not_equal([truth[text] for text in changed.train.texts], changed.train.labels).sum(),
    ) == (30, 6)
