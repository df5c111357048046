"""A joint intent and slot tagger: the NLU model that decides whether two requests mean the same."""

from collections.abc import Sequence

from torch import Tensor, nn

from secondguess.classifiers.network import Network
from secondguess.classifiers.recurrent.cells import Lstm
from secondguess.classifiers.recurrent.layers import Recurrent, dropout, embedding, forget_words
from secondguess.classifiers.recurrent.words import WordArchitecture
from secondguess.data.batches import Batch
from secondguess.data.vocabulary import PAD


class Tagger(WordArchitecture):
    kind = "rewriting.tagger"

    def build(self, **sizes: int) -> "TaggerNetwork":
        return TaggerNetwork(self, **sizes)


class TaggerNetwork(Network):
    def __init__(self, design: Tagger, words: int, intents: int, tags: int) -> None:
        super().__init__()
        self.design = design
        self.embedding = embedding(words, design.embedding_size, design.embedding_scale)
        self.lower = Recurrent(Lstm(), design.embedding_size, design.hidden_size, bidirectional=True)
        self.upper = Recurrent(Lstm(), 2 * design.hidden_size, design.hidden_size, bidirectional=True)
        self.intent = nn.Linear(2 * design.hidden_size, intents)
        self.tag = nn.Linear(2 * design.hidden_size, tags)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T] to the scores of the intents [B, I] and of the tags [B, T, K]."""
        lengths = (ids != PAD).sum(1)
        x = self.embedding(forget_words(ids, self.design.word_dropout, self.training).T)
        for layer in (self.lower, self.upper):
            x, final = layer(dropout(x, self.design.dropout, self.training), lengths)
        return self.intent(final), self.tag(dropout(x, self.design.dropout, self.training)).transpose(0, 1)

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        intents, tags = self(batch["ids"])
        intent = batch["intent"][:, 0]
        real = batch["ids"] != PAD
        loss = nn.functional.cross_entropy(intents, intent, reduction="none")
        loss = loss + (nn.functional.cross_entropy(tags.mT, batch["tags"], reduction="none") * real).sum(1)
        return loss, (intents.argmax(1) == intent) & ((tags.argmax(2) == batch["tags"]) | ~real).all(1)


def spans(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each slot's name, start and end, from BIO tags. As in CoNLL's scorer, a stray I- opens a slot."""
    found: list[tuple[str, int, int]] = []
    for index, tag in enumerate(tags):
        if tag.startswith("I-") and found and (found[-1][0], found[-1][2]) == (tag[2:], index):
            found[-1] = (tag[2:], found[-1][1], index + 1)
        elif tag != "O":
            found.append((tag[2:], index, index + 1))
    return found
