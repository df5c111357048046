"""An ensemble of fine-tuned transformers, which differ in the order of their data and in their dropout."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from secondguess.classifiers import distances, pretrained
from secondguess.classifiers.ensemble import Ensemble
from secondguess.classifiers.linear_kernel import OneDnnLinear
from secondguess.classifiers.outputs import Outputs
from secondguess.classifiers.transformer import passes
from secondguess.classifiers.transformer.base import Length, Member, Subwords, Transformer
from secondguess.classifiers.transformer.network import TransformerArchitecture, TransformerNetwork
from secondguess.data.tokens import Tokenizer
from secondguess.errors import SecondguessError, import_extra
from secondguess.store.files import write_json
from secondguess.store.migrate import parts


class TransformerEnsemble(Transformer, TransformerArchitecture, Ensemble):
    kind = "classifiers.transformer.ensemble"
    signal_names = ("energy", "similarity")
    libraries = Transformer.libraries  # type: ignore[assignment]

    name: str = "sentence-transformers/all-MiniLM-L6-v2"  # on the Hugging Face hub, or a folder
    max_length: Length = 128  # subwords

    _subwords: Subwords
    _config: Any
    _commit: str | None = None  # what `revision` stood for when training began
    _pretrained: bool = True  # whether a new encoder needs the pretrained weights

    def check(self) -> None:
        trial = self.model_copy()
        trial.prepare(Tokenizer(), [], [])
        network = trial.build(classes=2).eval()
        try:
            network.infer(network, trial.encode(["a " * self.max_length]))
        except (IndexError, RuntimeError) as error:
            raise SecondguessError(
                f"'{self.name}' cannot read {self.max_length} subwords ({error}). Lower model.max_length."
            ) from error
        if type(network) is not TransformerNetwork:
            network.require_ignoring_padding(trial.encode(["a"])[0])
        if self.dropout and not passes.drops_anything(network, trial.encode(["a"])):
            raise SecondguessError(f"'{self.name}' has no place for dropout. Set model.dropout=0 and mc.passes=0.")

    def fingerprint(self) -> object:
        return super().fingerprint(), pretrained.revision(self.name, self.revision)

    def prepare(self, tokenizer: Tokenizer, texts: Sequence[str], targets: Sequence[str]) -> None:
        self._commit = pretrained.revision(self.name, self.revision)
        source = pretrained.source(self.name, self._commit)
        self._config, subwords = pretrained.config_and_tokenizer(self.name, source, self._commit)
        self._use(tokenizer, subwords.backend_tokenizer)

    def _use(self, words: Tokenizer, subwords: Any) -> None:
        subwords.no_padding()
        subwords.enable_truncation(self.max_length, direction="right" if words.keep == "first" else "left")
        subwords.encode_special_tokens = True  # A "[SEP]" in a text is text.
        self._subwords = Subwords(subwords, words, bool(self.pair))

    def members(self) -> list[Member]:
        return [Member(network, self._subwords) for network in self.networks]

    def build(self, **sizes: int) -> TransformerNetwork:
        return TransformerNetwork(self, self.new_encoder(), **sizes)

    def new_encoder(self) -> Any:
        """A trained member's comes from the config alone, so a saved run needs neither the hub nor a model's folder."""
        model = import_extra("transformers", "encoder").AutoModel
        if not self._pretrained:
            return model.from_config(self._config, dtype=torch.float32)
        source = pretrained.source(self.name, self._commit)
        with pretrained.loading(self.name):
            return model.from_pretrained(source, revision=self._commit, **pretrained.OWN_CODE_ONLY)

    def trained(self, weights: Mapping[str, Any], **sizes: int) -> TransformerNetwork:
        blank = self.model_copy()
        blank._pretrained = False
        network = blank.build(**sizes)
        network.register_buffer("index", torch.empty(weights["index"].shape))
        return network.frozen_with(parts.transformer_weights(weights))

    def classify(self, texts: Sequence[str]) -> Outputs:
        ids = self.encode(texts)
        logits = []
        similarity = []
        for network in self.networks:
            with OneDnnLinear():
                scores, vectors = np.hsplit(network.infer(network.scores_and_vectors, ids), [len(self.labels)])
            logits.append(scores)
            similarity.append(distances.neighbours(vectors.astype(np.float32), network.index.cpu().numpy())[0])
        outputs = Outputs.of_logits(self.labels, np.stack(logits))
        return replace(outputs, typicality=outputs.typicality | {"similarity": np.mean(similarity, axis=0)})

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The first member's pooled state, of unit length."""
        first = self.networks[0]
        with OneDnnLinear():
            return first.infer(first.unit_vectors, self.encode(texts))

    def has_dropout(self) -> bool:
        return self.dropout > 0

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self._subwords.ids(text) for text in texts]

    def save_state(self, folder: Path) -> None:
        self._subwords.words.save(folder / "words")
        self._config.save_pretrained(folder / "transformer")
        self._subwords.tokenizer.save(str(folder / "transformer" / "tokenizer.json"))
        write_json(folder / "source.json", {"revision": self._commit})
        super().save_state(folder)

    def load_state(self, folder: Path) -> None:
        saved = folder / "transformer"
        library = import_extra("transformers", "encoder")
        self._config = library.AutoConfig.from_pretrained(saved, trust_remote_code=False)
        subwords = import_extra("tokenizers", "encoder").Tokenizer.from_file(str(saved / "tokenizer.json"))
        self._use(Tokenizer.load(folder / "words"), subwords)
        super().load_state(folder)
