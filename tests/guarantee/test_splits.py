from dataclasses import replace

import numpy as np
import pytest

from secondguess.confidence.scored import Role, Scored
from secondguess.data.copies import copy_key, text_hashes
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.splits import split
from secondguess.guarantee.certifying import gather

WORDS = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(4000)]


def frame(texts, labels=None):
    return Rows(texts, labels or ["xy"[len(text) % 2] for text in texts])


def dataset(train, **parts):
    return Dataset.from_files({"train": train, **parts}, 0.15, 0.25, stratify=True).set_aside(0.5)


def score(rows, split):
    return Scored.of(rows.hashes, confidence=0.9, correct=1)


def test_copies_differ_in_case_spacing_and_numbers():
    assert copy_key(" Refund  €1,200.50 by 3/4\n") == copy_key("refund €7 BY ٣") != copy_key("refund € by")
    assert text_hashes(["Order 12"]).tolist() == [5645556386517764105]  # Saved runs depend on it.


def test_splits_are_those_of_format_1():
    taken = split(frame([f"t{n}" for n in range(30)] + ["é", "É "]), 0.2)[1]
    assert taken.texts == ["t3", "t12", "t17", "t18", "t23", "é", "É "]


def test_a_template_stays_in_one_split_with_all_its_copies():
    data = dataset(frame([f"{word} {n}" for word in WORDS[:200] for n in (1, 22, 333)]))
    splits = [set(map(copy_key, rows.texts)) for rows in (data.train, data.dev, data.certify, data.test)]
    assert sum(map(len, splits)) == 200
    assert len(data.held_out) == 3 * len(splits[2] | splits[3])


def test_only_unfitted_rows_that_we_drew_certify():
    data = dataset(frame(WORDS[:300]), dev=frame(WORDS[200:400]))
    held_out = set(gather(data, score).rows.with_role(Role.HELD_OUT).hashes)
    assert held_out == {*data.certify.hashes, *data.test.hashes} - {*data.train.hashes, *data.dev.hashes}
    assert len(held_out) < len({*data.certify.texts, *data.test.texts})
    given = dataset(frame(WORDS[:300]), test=frame(WORDS[300:400]))
    assert (given.test_certifies, given.held_out.texts) == (False, given.certify.texts)


def test_an_audit_has_no_dev_split():
    data = Dataset.from_files({"train": frame(WORDS[:300])}, 1 / 3, 0, stratify=False)
    assert (data.certifies, len(data.held_out)) == (False, 0)
    data = replace(data.set_aside(0.5), extra=data.test.take(slice(10)))
    assert data.sizes() == {"train": 200, "dev": 0, "certify": 0, "test": 100}
    assert len(gather(data, score).rows.with_role(Role.HELD_OUT)) == 90


def test_classes_of_one_text_count_as_errors_as_often_as_others_are_held_out():
    data = dataset(frame(WORDS, ["common"] * 2000 + WORDS[2000:]))
    evidence = gather(data, score)
    assert len(set(data.train.labels)) == 2001
    assert len(evidence.rows.with_role(Role.SINGLETON)) == pytest.approx(
        len(evidence.rows.with_role(Role.HELD_OUT)), rel=0.1
    )
    assert evidence.rows.correct.mean() == pytest.approx(0.5, abs=0.03)


def test_a_frequent_duplicate_is_set_apart_wherever_it_falls():
    homes = set()
    for word in WORDS[:12]:
        data = dataset(frame(WORDS[100:300] + [word] * 100))
        homes.add(word in set(data.held_out.texts))
        evidence = gather(data, score)
        assert (len(evidence.duplicates), len(evidence.rows.with_role(Role.HELD_OUT))) == (1, pytest.approx(51, abs=3))
    assert homes == {True, False}


def test_a_group_that_was_trained_on_does_not_certify_from_another_file():
    train, dev = (
        replace(frame(WORDS[start : start + 200]), groups=np.arange(first, first + 200, dtype=np.uint64))
        for start, first in ((0, 0), (200, 100))
    )
    data = dataset(train, dev=dev, test=frame(WORDS[400:450]))
    held_out = gather(data, lambda rows, split: Scored.of(rows.hashes, confidence=0.9, groups=rows.groups)).rows
    assert sorted(held_out.groups) == sorted(group for group in data.certify.groups if group >= 200)


@pytest.mark.parametrize("field", ["groups", "times"])
def test_a_new_group_s_or_a_later_copy_of_a_fitted_text_certifies(field):
    rows = replace(frame(WORDS[:200] * 5), **{field: np.arange(1000, dtype=np.uint64 if field == "groups" else float)})
    data = dataset(rows)
    assert np.isin(data.held_out.hashes, data.train.hashes).mean() > 0.9
    assert len(gather(data, score).rows.with_role(Role.HELD_OUT)) == len(data.held_out)


def test_a_dev_file_that_repeats_dated_training_rows_does_not_certify():
    rows = replace(frame(WORDS[:400]), times=np.arange(400.0))
    data = dataset(rows, dev=rows.take(slice(200)))
    assert sorted(gather(data, score).rows.with_role(Role.HELD_OUT).hashes) == sorted(data.test.hashes)
