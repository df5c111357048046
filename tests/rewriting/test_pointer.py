import itertools

import numpy as np
import pytest
import torch
import toy

from secondguess.data.batches import pad
from secondguess.data.tokens import END, UNKNOWN, Tokenizer, Vocabulary
from secondguess.rewriting.judges import spans
from secondguess.rewriting.pointer import PointerGenerator, beam_search, number_words


def rewriters(count=2, words=5):
    torch.manual_seed(3)
    design = PointerGenerator(embedding_size=6, hidden_size=6, embedding_scale=3)
    return [design.build(words=words).eval().requires_grad_(False) for _ in range(count)]


SOURCES = toy.ids([3, 6, 4, 6, END], [5, END], [END])


def test_words_outside_the_vocabulary_are_numbered_by_their_index():
    vocabulary = Vocabulary.fit(Tokenizer(), ["call"])
    assert number_words(vocabulary, ["call", "bo", "al", "bo"], ["al", "bo", "call", "cy"]).tolist() == [
        6,
        5,
        3,
        UNKNOWN,
        END,
    ]


def test_the_copy_distribution_sums_to_one_and_matches_the_loss():
    sources, target = pad(SOURCES), pad(toy.ids([6, 4, END], [5, 3, END], [3, 3, END]))
    steps = rewriters()[0](sources, target)
    distribution = steps.distribution(sources)
    torch.testing.assert_close(distribution.sum(2), torch.ones(3, 3))
    torch.testing.assert_close(distribution.gather(2, target[..., None])[..., 0], steps.probability(sources, target))


@pytest.mark.parametrize("width", [1, 3])
def test_decoding_does_not_depend_on_the_batch(width):
    together = beam_search(rewriters(), pad(SOURCES), width)
    for source, decoded in zip(SOURCES, together, strict=True):
        assert decoded.tolist() == beam_search(rewriters(), pad([source]), width)[0].tolist()
        assert decoded[-1] == END


def test_a_wide_beam_finds_what_exhaustive_search_does():
    networks, source = rewriters(), pad(toy.ids([3, 6, 4, 6, END]))
    for network in networks:  # Make an empty answer unlikely.
        network.generate.bias[END] = -3
    candidates = [[*words, END] for length in range(4) for words in itertools.product([3, 4, 6], repeat=length)]

    def probability(words):
        target = pad([np.array(words)])
        return torch.stack([one(source, target).probability(source, target) for one in networks]).mean(0).prod()

    assert beam_search(networks, source, 30)[0].tolist() == max(candidates, key=probability)


def test_slot_spans():
    assert spans(["B-a", "I-a", "O", "I-a", "B-a", "I-b"]) == [("a", 0, 2), ("a", 3, 4), ("a", 4, 5), ("b", 5, 6)]
