"""A Hugging Face sequence classifier as it is, with its own head, tokenizer and class names. Nothing is trained."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import BeforeValidator, Field
from torch import Tensor
from torch.overrides import TorchFunctionMode

from secondguess.classifiers import pretrained
from secondguess.classifiers.devices import usable
from secondguess.classifiers.external import OWN_CONFIDENCE
from secondguess.classifiers.linear_kernel import OneDnnLinear
from secondguess.classifiers.outputs import Outputs, class_numbers
from secondguess.classifiers.transformer import passes
from secondguess.classifiers.transformer.base import Length, Member, Subwords, Transformer
from secondguess.classifiers.transformer.network import SubwordNetwork
from secondguess.data.batches import Batch
from secondguess.data.rows import Rows
from secondguess.data.tokens import PAD, Tokenizer
from secondguess.errors import SecondguessError, import_extra
from secondguess.files.labels import label_key, spellings
from secondguess.files.naming import Naming
from secondguess.files.options import Typed, as_text, option, parse_list, quoted_names
from secondguess.store.files import write_json

TRIALS = ["please help", "why is my new parcel still not there"]  # of two lengths, so that one is padded


class PublishedNetwork(SubwordNetwork):
    """Its scores are the model's logits, in the order of `columns`."""

    head_dropout = True

    def __init__(self, model: Any, columns: list[int]) -> None:
        super().__init__()
        self.encoder = model
        self.columns = columns

    def forward(self, ids: Tensor) -> Tensor:
        return self.encoder(**self.inputs(ids)).logits[:, self.columns]

    def loss_and_correct(self, batch: Batch) -> tuple[Tensor, Tensor]:
        raise NotImplementedError("It is never trained.")

    def scores_and_vectors(self, ids: Tensor) -> Tensor:
        """`forward`, and what its last layer read, side by side: [B, C + D]."""
        with _LastLayer() as last:
            scores = self(ids)
        return torch.cat([scores, last.input], dim=1)


class LastTokenNetwork(PublishedNetwork):
    """A decoder, whose head reads the state of the last subword. For an empty text that state is zero."""

    def forward(self, ids: Tensor) -> Tensor:
        rows = torch.arange(len(ids), device=ids.device)
        return self.encoder.score(self._states(ids)[rows, self._last_read(ids)[:, -1]])[:, self.columns]

    def sweep(self, ids: Tensor) -> Tensor:
        return self.encoder.score(self._states(ids)[0, self._last_read(ids)[0]])[:, self.columns]

    def _states(self, ids: Tensor) -> Tensor:
        """After 0, 1, … T subwords, [B, T + 1, D]."""
        states = self.encoder.base_model(**self.inputs(ids), use_cache=False).last_hidden_state
        return torch.nn.functional.pad(states, (0, 0, 1, 0))

    def _last_read(self, ids: Tensor) -> Tensor:
        """For each of those, [B, T + 1], the state that the head reads: it passes over the model's own padding."""
        read = ids != PAD
        if self.padding is not None:
            read &= ids.abs() - 1 != self.padding
        positions = torch.arange(1, ids.shape[1] + 1, device=ids.device)
        return torch.nn.functional.pad(positions * read, (1, 0)).cummax(1).values


class _LastLayer(TorchFunctionMode):
    input: Tensor

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear:
            self.input = args[0]
        return func(*args, **kwargs or {})


class Pretrained(Transformer):
    kind = "classifiers.transformer.published"
    signal_names = ("energy", OWN_CONFIDENCE)
    chunk = (64, 500)

    name: Annotated[str, BeforeValidator(as_text)]  # on the hub, or a folder; a list is an ensemble
    max_length: Length | None = None  # subwords; None reads as many as the model can
    passes: Annotated[int, Field(ge=0, le=1000)] = 0  # that stand in for the members, if there is one model
    rename: Typed = None  # the dataset's, which also applies to the model's classes

    _loaded: Sequence[tuple[PublishedNetwork, Any]] = ()  # each model, with its tokenizer
    _commits: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        names = parse_list(self.name) or [self.name]
        return [str(Path(name).expanduser()) if name.startswith("~/") else name for name in names]

    @property
    def fixed_answers(self) -> bool:
        return True

    @property
    def stand_in_members(self) -> int:
        return max(len(self.names), self.passes)

    def summary(self) -> dict[str, Any]:
        return {"audit": {"given": {"scores": "probabilities"}}}

    def fingerprint(self) -> object:
        return super().fingerprint(), self._commits

    def fetched(self) -> Self:
        """A copy that holds the models, and has their classes as its labels."""
        copy = self.model_copy()
        copy._commits = [pretrained.revision(name, self.revision) for name in self.names]
        copy._load(list(map(pretrained.source, self.names, copy._commits)), copy._commits)
        copy._labels = self._classes(copy._loaded[0][0].encoder)
        return copy

    def for_data(self, labels: list[str], text_columns: int) -> Self:
        """Its classes take the spelling of the labels that name them."""
        model = self if self._loaded else self.fetched()
        usual = spellings(labels)
        classes = [usual.get(label_key(name), name) for name in model.labels]
        unknown = [label for label in labels if label not in classes]
        unused = [name for name in classes if name not in labels]
        if unknown and unused:
            example = as_text(dict(zip(unknown[:10], unused, strict=False)))
            raise SecondguessError(
                f"The model has no class {quoted_names(unknown, 10)}, and no row has its {quoted_names(unused, 10)}. "
                f"Say which is which, for example with {option('rename', example)}"
            )
        return Transformer.for_data(model, classes, text_columns)

    def fit_rows(self, rows: Rows) -> None:
        raise SecondguessError("model=pretrained is never trained. It is for `secondguess audit`; leave it out here.")

    def members(self) -> list[Member]:
        return [
            Member(network, Subwords(tokenizer.backend_tokenizer, Tokenizer(), bool(self.pair)))
            for network, tokenizer in self._loaded
        ]

    def classify(self, texts: Sequence[str]) -> Outputs:
        found = []
        for member in self.members():
            with OneDnnLinear():
                both = member.network.infer(member.network.scores_and_vectors, member.encode(texts))
            found.append(np.hsplit(both, [len(self.labels)]))
        outputs = Outputs.of_logits(self.labels, np.stack([scores for scores, _ in found]))
        return replace(outputs, embeddings=found[0][1].astype(np.float32))

    def classify_rows(self, rows: Rows, gradients: bool = False, description: str = "") -> Outputs:
        """The answers and their probabilities are always those without dropout."""
        outputs = self.outputs(rows.texts, gradients, description)
        signals = outputs.signals | {OWN_CONFIDENCE: outputs.posterior}
        outputs = replace(outputs, signals=signals, verbatim=np.array(outputs.answers, object))
        if not (self.passes and len(self.names) == 1 and self.has_dropout()):
            return outputs
        (member,) = self.members()
        scores = torch.stack(list(passes.each_pass(member.network, member.encode(rows.texts), self.passes, 0, 0)))
        return replace(outputs, members=scores.double().log_softmax(2).numpy())

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """What the first model's last layer reads."""
        vectors = self.outputs(texts).embeddings
        assert vectors is not None
        return vectors

    def has_dropout(self) -> bool:
        return self._loaded[0][0].drops

    def use_device(self, device: str) -> None:
        for network, _ in self._loaded:
            network.to(usable(device))

    def save(self, folder: Path) -> None:
        """A run may be shared, so it does not say where the models' folders were."""
        names = [Path(name).name if Path(name).is_absolute() else name for name in self.names]
        Transformer.save(self.model_copy(update={"name": as_text(names)}), folder)

    def save_state(self, folder: Path) -> None:
        """The weights too, since those under a name can change."""
        write_json(folder / "source.json", {"revisions": self._commits})
        with pretrained.quietly():
            for index, (network, tokenizer) in enumerate(self._loaded):
                network.encoder.save_pretrained(folder / f"member-{index}")
                tokenizer.save_pretrained(folder / f"member-{index}")

    def load_state(self, folder: Path) -> None:
        saved = [str(path) for path in takewhile(Path.exists, (folder / f"member-{index}" for index in count()))]
        self._load(saved, [None] * len(saved))

    def _classes(self, model: Any) -> list[str]:
        naming = Naming.of(self.rename)
        return [naming.renamed(str(name)) for _, name in sorted(model.config.id2label.items())]

    def _load(self, sources: list[str], commits: Sequence[str | None]) -> None:
        loaded = []
        first: list[str] = []
        for name, source, commit in zip(self.names, sources, commits, strict=True):
            model, tokenizer = _from_pretrained(name, source, commit)
            classes = self._classes(model)
            keys = [label_key(label) for label in classes]
            first = first or keys
            if sorted(keys) != sorted(set(first)):
                raise SecondguessError(
                    f"'{name}' has the classes {quoted_names(classes, 10)}. Each needs a name of its own, and the "
                    "models of an ensemble need the same ones. See dataset.rename."
                )
            network = LastTokenNetwork if hasattr(model, "score") else PublishedNetwork
            loaded.append((network(model, class_numbers(keys, first).tolist()).eval().requires_grad_(False), tokenizer))
            _try_out(name, *loaded[-1], self.max_length)
        self._loaded = loaded


def _from_pretrained(name: str, source: str, commit: str | None) -> tuple[Any, Any]:
    """The model and its tokenizer. The code is the library's alone."""
    library = import_extra("transformers", "encoder")
    config, tokenizer = pretrained.config_and_tokenizer(name, source, commit)
    with pretrained.loading(name):
        model, found = library.AutoModelForSequenceClassification.from_pretrained(
            source, revision=commit, config=config, output_loading_info=True, **pretrained.OWN_CODE_ONLY
        )
    if found["missing_keys"]:  # The library would fill them with random numbers.
        raise SecondguessError(
            f"'{name}' is no trained classifier: it lacks the weights {quoted_names(sorted(found['missing_keys']))}. "
            f"To fine-tune it, use `secondguess run FILE model=transformer model.name={name}`."
        )
    if config.num_labels < 2 or config.problem_type in ("regression", "multi_label_classification"):
        raise SecondguessError(
            f"'{name}' gives a number or several labels for a text. Name a model that chooses one class."
        )
    return model, tokenizer


@torch.no_grad()
def _try_out(name: str, network: PublishedNetwork, tokenizer: Any, max_length: int | None) -> None:
    """Check our reading against the library's, find out what the network can do, and set the length limit."""
    longest = pretrained.longest_text(network.encoder.config, tokenizer)
    if max_length and max_length > longest:
        raise SecondguessError(f"'{name}' reads at most {longest:,} subwords. Lower model.max_length.")
    with pretrained.loading(name):
        theirs = torch.cat([network.encoder(**tokenizer(text, return_tensors="pt")).logits for text in TRIALS])
        tokenizer.backend_tokenizer.no_padding()
        tokenizer.backend_tokenizer.enable_truncation(max_length or longest, direction=tokenizer.truncation_side)
        ids = Member(network, Subwords(tokenizer.backend_tokenizer, Tokenizer(), pair=False)).encode(TRIALS)
        if not torch.allclose(network.batched(network, ids), theirs[:, network.columns], rtol=1e-3, atol=1e-3):
            raise ValueError("its scores for a text depend on the batch")
    network.drops = passes.drops_anything(network, ids)
    if isinstance(network, LastTokenNetwork):
        whole = torch.tensor(ids[1], dtype=torch.long)[None]
        network.causal = torch.allclose(network.sweep(whole)[2], network(whole[:, :2])[0], rtol=1e-4, atol=1e-4)
