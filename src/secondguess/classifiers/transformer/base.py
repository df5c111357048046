"""What a transformer offers, whoever trained it: subwords, dropout passes, prefixes and gradient statistics."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from secondguess.classifiers import moments, pretrained
from secondguess.classifiers.base import Classifier
from secondguess.classifiers.outputs import Outputs
from secondguess.classifiers.sampling import Sampling
from secondguess.classifiers.transformer import passes
from secondguess.classifiers.transformer.gradients import transformer_statistics
from secondguess.classifiers.transformer.network import SubwordNetwork
from secondguess.classifiers.variance import PassMeans
from secondguess.console import note
from secondguess.data.tokens import Token, Tokenizer
from secondguess.errors import SecondguessError

LONG_WAIT = 100_000  # subwords, which take a CPU a minute or more

Length = Annotated[int, Field(ge=4, le=pretrained.MOST_SUBWORDS)]


@dataclass(frozen=True)
class Subwords:
    """From a text to the ids that a `SubwordNetwork` reads. The texts of a pair meet at the first line break."""

    tokenizer: Any  # the model's own, from the library `tokenizers`
    words: Tokenizer  # It splits a text for explanations.
    pair: bool

    def ids(self, text: str) -> np.ndarray:
        return _network_ids(self._encoding(text))

    def words_read(self, text: str) -> list[Token]:
        """Those within the length limit."""
        spans, parts = self._spans(text, self._encoding(text))
        read = [spans[parts == part] for part in set(parts.tolist()) - {-1}]
        limits = [(part[:, 0].min(), part[:, 1].max()) for part in read]
        words = self.words.split(text)
        return [word for word in words if any(word.end > first and word.start < last for first, last in limits)]

    def prefixes(self, text: str, words: list[Token]) -> list[np.ndarray]:
        """After 0, 1, … words: the subwords that begin before the word's end, with the special tokens around them."""
        encoding = self._encoding(text)
        ids = _network_ids(encoding)
        spans, parts = self._spans(text, encoding)
        stops = [0, *(word.end for word in words)]
        return [*(ids[(parts < 0) | (spans[:, 0] < stop)] for stop in stops[:-1]), ids]

    def _encoding(self, text: str) -> Any:
        text = pretrained.encodable(self.words.respell(text))
        return self.tokenizer.encode(*text.split("\n", 1) if self.pair else [text])

    def _spans(self, text: str, encoding: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each subword's start and end in `text` [T, 2], and which text of a pair it is from, or -1 [T]."""
        parts = np.array([-1 if part is None else part for part in encoding.sequence_ids], dtype=int)
        spans = np.array(encoding.offsets, dtype=int).reshape(-1, 2)
        spans[parts == 1] += text.find("\n") + 1
        return spans, parts


def _network_ids(encoding: Any) -> np.ndarray:
    ids = np.array(encoding.ids, dtype=np.int32) + 1
    return np.where(np.array(encoding.type_ids) == 1, -ids, ids)


class Member(NamedTuple):
    network: SubwordNetwork
    subwords: Subwords

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self.subwords.ids(text) for text in texts]


class Transformer(Classifier):
    libraries = ("torch", "transformers", "tokenizers")

    revision: str | None = None  # a branch, tag or commit on the hub
    gradients: Literal["all", "linear"] = "all"  # the parameters that `grad_…` covers; linear is torch's nn.Linear
    pair: bool | None = False  # whether it reads two texts; None, if the data has two text columns

    @abstractmethod
    def members(self) -> list[Member]: ...

    def for_data(self, labels: list[str], text_columns: int) -> Self:
        if self.pair and text_columns != 2:
            raise SecondguessError("model.pair=true needs two text columns. Name them: dataset.text=[first,second]")
        pair = text_columns == 2 if self.pair is None else self.pair
        return self.model_copy(update={"pair": pair}).for_labels(labels)

    def classify_with_gradients(self, texts: Sequence[str]) -> Outputs:
        linear_only = self.gradients == "linear"
        found = [transformer_statistics(member.network, member.encode(texts), linear_only) for member in self.members()]
        return replace(self.classify(texts), signals=moments.member_mean(found))

    def sample(self, texts: Sequence[str], settings: Sampling, seed: int) -> PassMeans:
        inputs = [(member.network, member.encode(texts)) for member in self._sampled(settings)]
        return passes.sample(inputs, settings, seed)

    def sample_prefixes(self, text: str, settings: Sampling, seed: int) -> tuple[list[Token], PassMeans]:
        members = self._sampled(settings)
        words = members[0].subwords.words_read(text)
        inputs = [(member.network, member.subwords.prefixes(text, words)) for member in members]
        work = sum(len(ids) for network, prefixes in inputs if not network.causal for ids in prefixes)
        if work * settings.passes > LONG_WAIT:
            note(
                f"Reading {len(words)} prefixes {settings.passes} times each. With --passes 0, support alone is quick."
            )
        return words, passes.sample(inputs, settings, seed)

    def _sampled(self, settings: Sampling) -> list[Member]:
        return self.members() if settings.pool else self.members()[:1]
