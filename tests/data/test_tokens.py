import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from secondguess.data.batches import by_length, shuffled
from secondguess.data.tokens import UNKNOWN, Tokenizer, Vocabulary, join, normalise
from secondguess.files.labels import fold


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It’s GREAT, isn't it?", ["it's", "great", ",", "isn't", "it", "?"]),
        ("我的卡 ATM丢了", ["我", "的", "卡", "atm", "丢", "了"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("cafe\u0301 Straße", ["café", "strasse"]),
        ("one<br /><br />two <unk>", ["one", "two", "<unk>"]),
        ("ok 👨‍👩‍👧", ["ok", "👨‍👩‍👧"]),
        (" \t\n\u200b\x00", []),
    ],
)
def test_words(text, words):
    assert Tokenizer().words(text) == words


@given(st.text(), st.booleans())
def test_offsets_point_at_the_original_text(text, punctuation):
    tokenizer = Tokenizer(punctuation=punctuation)
    tokens = tokenizer.split(text)
    assert [text[token.start : token.end] for token in tokens] == [token.text for token in tokens]
    assert [fold(token.text) for token in tokens] == tokenizer.words(text)


@given(
    st.lists(st.sampled_from(["<br />", "<br", ">", "<BR>", "<unk>", "<UNK>", *"'`aB1_ .\x1c\x7f\v"])), st.booleans()
)
def test_ascii_is_read_like_any_other_text(pieces, punctuation):
    tokenizer, text = Tokenizer(punctuation=punctuation), "".join(pieces)
    assert [*tokenizer.words(text), "é"] == tokenizer.words(f"{text}\x00é")


@given(st.text("🇩🇪\u200d\u0301\ufe0f👨").map("🇩{}".format))
def test_flags_are_graphemes(text):
    assert [token.text for token in Tokenizer().split(text)] == regex.findall(r"\X", text)


def test_a_text_of_many_flags():
    assert Tokenizer().words("🇩🇪" * 100_000) == ["🇩🇪"] * 100_000


def test_other_apostrophes_are_folded_only_on_request():
    text, tokenizer = "Don´t don`t donʼt", Tokenizer(fold_apostrophes=True)
    assert tokenizer.words(text) == ["don't"] * 3
    assert tokenizer.split(text) == [("Don't", 0, 5), ("don't", 6, 11), ("don't", 12, 17)]
    saved = Tokenizer.model_validate({"kind": "data.tokenizer"})
    assert saved.words(text) == ["don", " \u0301", "t", "don", "`", "t", "donʼt"]
    elsewhere = "run `ls` at 5´10 ʼtis 用`ls`看"
    assert tokenizer.words(elsewhere) == saved.words(elsewhere)


def test_truncation_keeps_either_end():
    assert Tokenizer(max_length=2).words("a b c") == ["a", "b"]
    assert Tokenizer(max_length=2, keep="last").words("a b c") == ["b", "c"]


def test_joining_and_normalising():
    assert join(["who", "won", "(", "mid", "-", "may", ")", "?"], []) == "who won (mid-may)?"
    copied = "Pay Bob@x.com $1,000.50 at 10:30, it is -5"
    assert join(Tokenizer().words(copied), Tokenizer().split(copied)) == copied
    assert normalise("Who  won, then?") == ["who", "won", "then"]


def test_vocabulary_keeps_frequent_words_and_tells_a_literal_unk_from_unknown():
    vocabulary = Vocabulary.fit(Tokenizer(min_count=2), ["b a <unk> b", "a b <unk> once"])
    assert vocabulary.words[3:] == ["b", "<unk>", "a"]
    assert vocabulary.encode(["B once <unk> [unknown]"])[0].tolist() == [3, UNKNOWN, 4, UNKNOWN, UNKNOWN, UNKNOWN]


@given(st.lists(st.integers(0, 40), min_size=1), st.integers(1, 60))
def test_batches_hold_each_row_once_within_the_budget(lengths, budget):
    batches = by_length(lengths, budget)
    assert all(len(rows) == 1 or len(rows) * max(lengths[row] for row in rows) <= budget for rows in batches)
    for grouping in (batches, shuffled(lengths, budget, np.random.default_rng(0))):
        assert sorted(np.concatenate(grouping)) == list(range(len(lengths)))
