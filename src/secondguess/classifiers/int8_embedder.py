"""A BERT model of sentence-transformers' layout, read and run in int8 without that library, transformers or torch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import deserialize

from secondguess.classifiers import bert, pretrained
from secondguess.classifiers.distances import unit
from secondguess.classifiers.embedder import SETTINGS, Embedder, chosen_prompt
from secondguess.errors import SecondguessError
from secondguess.store.files import read_json, write_json
from secondguess.threads import pool_size, thread_pool

GRAPH = "int8.onnx"
TOKENS_PER_BATCH = 384  # A batch's activations should fit the core's own cache.
TEXTS_AT_ONCE = 8192  # The tokenizer's results are large.
SIZES = ("num_hidden_layers", "num_attention_heads", "hidden_size", "max_position_embeddings")
# What sentence_bert_config.json may say, beside the length limit and options that are off.
USUAL = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}


class Unsupported(SecondguessError):
    """Why a model has no int8 form."""


class Int8Embedder(Embedder):
    """It runs on the CPU whatever the device, so that a run predicts with the arithmetic that it was certified with."""

    def __init__(self, keep: str) -> None:
        super().__init__(keep)
        self._forward: Callable[[np.ndarray], np.ndarray] | None = None

    def load(self, name: str, revision: str) -> None:
        from tokenizers import Tokenizer

        with pretrained.explaining_failure(name):
            if (Path(name) / GRAPH).exists():
                self.settings = read_json(Path(name) / "settings.json")
                self.tokenizer = Tokenizer.from_buffer((Path(name) / "tokenizer.json").read_bytes())
                self.model = (Path(name) / GRAPH).read_bytes()
            else:
                source = _Source(name, revision)
                shape = source.architecture()
                self.settings = {"limit": source.limit(), "prompt": source.prompt()}
                self.tokenizer = source.tokenizer()
                self.model = source.graph(shape)
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(self.settings["limit"], direction=self.truncation_side)

    def save(self, folder: Path) -> None:
        write_json(folder / "settings.json", self.settings)
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / GRAPH).write_bytes(self.model)

    def own_prompt(self) -> str | None:
        return self.settings["prompt"]

    def limit(self) -> float:
        return self.settings["limit"]

    def count_truncated(self, texts: Sequence[str]) -> int:
        long = (text for text in map(pretrained.encodable, texts) if len(text.encode()) + 3 > self.limit())
        return sum(bool(self.tokenizer.encode(text).overflowing) for text in long)

    def batches(self, texts: list[str], prompt: str | None, device: str) -> Iterator[tuple[list[int], np.ndarray]]:
        with self._lock:
            forward = self._forward = self._forward or bert.runner(self.model)
        ids = self._ids(texts, prompt or "")
        of_length = defaultdict(list)
        for row, subwords in enumerate(ids):
            of_length[len(subwords)].append(row)
        batches = []
        for length, rows in of_length.items():
            size = max(TOKENS_PER_BATCH // length, 1)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]

        def embedded(rows: list[int]) -> tuple[list[int], np.ndarray]:
            return rows, unit(forward(np.array([ids[row] for row in rows], dtype=np.int64)))

        with thread_pool(pool_size()) if len(batches) > 1 else nullcontext(map) as each:
            yield from each(embedded, batches)

    def _ids(self, texts: list[str], prompt: str) -> list[list[int]]:
        ids = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            chunk = [prompt + text for text in texts[start : start + TEXTS_AT_ONCE]]
            ids += [encoding.ids for encoding in self.tokenizer.encode_batch_fast(chunk)]
        return ids


class _Source:
    """A model's files, read as sentence-transformers would. Whatever is not understood is `Unsupported`."""

    def __init__(self, name: str, revision: str) -> None:
        self.name = name
        self.revision = revision
        self.folder = pretrained.download(name, revision, [*SETTINGS, "tokenizer_config.json"])
        self.config = self._optional("config.json")
        self.tokenizing = self._optional("tokenizer_config.json")
        self.modules = self._optional("modules.json")  # Without it, the library's other files do not count.
        self.reading = self._optional("sentence_bert_config.json") if self.modules else {}
        self.whole = self._optional("config_sentence_transformers.json") if self.modules else {}

    def architecture(self) -> bert.Shape:
        config = self.config
        plain = config.get("model_type") == "bert" and config.get("hidden_act") == "gelu"
        if not plain or config.get("is_decoder") or not config.keys() >= set(SIZES):
            raise Unsupported("it is no plain BERT")
        options = {key: value for key, value in self.reading.items() if value and key != "max_seq_length"}
        if config.get("position_embedding_type", "absolute") != "absolute" or not options.items() <= USUAL.items():
            raise Unsupported("it has settings that the int8 form lacks")
        width = config["hidden_size"]
        return bert.Shape(
            layers=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            width=width,
            epsilon=config.get("layer_norm_eps", 1e-12),
            pooling=self._pooling(),
            dimensions=min(self.whole.get("truncate_dim") or width, width),
        )

    def _pooling(self) -> str:
        if not self.modules:
            return "mean"
        kinds = [module["type"].rpartition(".")[2] for module in self.modules]
        built_in = all(module["type"].startswith("sentence_transformers.") for module in self.modules)
        plain = kinds in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
        if not (built_in and plain) or self.modules[0]["path"]:
            raise Unsupported("it has other layers than a transformer and its pooling")
        pooling = read_json(self._file(Path(self.modules[1]["path"], "config.json").as_posix()))
        modes = [key.split("_")[2] for key, value in pooling.items() if key.startswith("pooling_mode_") and value]
        mode = pooling.get("pooling_mode") or "+".join(modes) or "mean"
        if mode not in ("mean", "cls") or not pooling.get("include_prompt", True):
            raise Unsupported("it pools by neither the mean of all subwords nor the first")
        return mode

    def limit(self) -> int:
        longest = self.reading.get("max_seq_length") or self.tokenizing.get("model_max_length", np.inf)
        return int(min(longest, self.config["max_position_embeddings"]))

    def prompt(self) -> str | None:
        return chosen_prompt(self.whole.get("prompts", {}), self.whole.get("default_prompt_name"))

    def tokenizer(self) -> Any:
        """transformers' BERT tokenizer takes its casing from tokenizer_config.json, whatever tokenizer.json says."""
        from tokenizers import Tokenizer, normalizers

        tokenizer = Tokenizer.from_buffer(self._file("tokenizer.json").read_bytes())
        kind = self.tokenizing.get("tokenizer_class") or self.config.get("tokenizer_class") or "BertTokenizer"
        if kind in ("BertTokenizer", "BertTokenizerFast"):
            tokenizer.normalizer = normalizers.BertNormalizer(
                handle_chinese_chars=self.tokenizing.get("tokenize_chinese_chars", True),
                strip_accents=self.tokenizing.get("strip_accents"),
                lowercase=self.tokenizing.get("do_lower_case", True),
            )
        elif kind not in ("PreTrainedTokenizerFast", "TokenizersBackend"):
            raise Unsupported(f"its tokenizer is a {kind}")
        return tokenizer

    def graph(self, shape: bert.Shape) -> bytes:
        tensors = deserialize(self._file("model.safetensors").read_bytes())
        weights = {name: _float32(tensor) for name, tensor in tensors if tensor["dtype"] in ("F32", "F16", "BF16")}
        try:
            return bert.graph(bert.quantised(weights), shape)
        except KeyError as error:
            raise Unsupported("its weights have another type or other names") from error

    def _optional(self, name: str) -> Any:
        return read_json(self.folder / name) if (self.folder / name).exists() else {}

    def _file(self, name: str) -> Path:
        path = pretrained.download(self.name, self.revision, [name]) / name
        if not path.exists():
            raise Unsupported(f"it has no {name}")
        return path


def _float32(tensor: dict[str, Any]) -> np.ndarray:
    if tensor["dtype"] == "BF16":  # NumPy has no such type. It is the upper half of a float32.
        values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
    else:
        values = np.frombuffer(tensor["data"], "<f4" if tensor["dtype"] == "F32" else "<f2")
    return values.astype(np.float32, copy=False).reshape(tensor["shape"])
