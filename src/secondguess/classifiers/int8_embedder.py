"""A BERT model of sentence-transformers' layout, read and run in int8 without that library, transformers or torch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from secondguess.classifiers import bert, pretrained
from secondguess.classifiers.embedder import Embedder, chosen_prompt
from secondguess.store.files import read_json, write_json
from secondguess.threads import pool_size, thread_pool

GRAPH = "int8.onnx"
TOKENS_PER_BATCH = {"cpu": 384, "gpu": 16_384}  # On a CPU, a batch's activations should fit the core's own cache.
TEXTS_AT_ONCE = 8192  # The tokenizer's results are large.
FILES = (
    "config.json config_sentence_transformers.json sentence_bert_config.json modules.json 1_Pooling/config.json "
    "tokenizer_config.json tokenizer.json model.safetensors"
)
PLAIN = {"model_type": "bert", "hidden_act": "gelu"}
SIZES = ("num_hidden_layers", "num_attention_heads", "hidden_size", "max_position_embeddings")


class Unsupported(Exception):
    """Why a model has no int8 form."""


class Int8Embedder(Embedder):
    def __init__(self, keep: str) -> None:
        super().__init__(keep)
        self._forward: dict[str, Callable[[np.ndarray], np.ndarray]] = {}  # by device

    def load(self, name: str, revision: str) -> None:
        from tokenizers import Tokenizer

        folder = pretrained.download(name, revision, FILES.split())
        with pretrained.explaining_failure(name):
            saved = (folder / GRAPH).exists()
            self.settings = read_json(folder / "settings.json") if saved else _settings(folder)
            self.shape = bert.Architecture(**self.settings["architecture"])
            self.tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
            self.tokenizer.no_padding()
            self.tokenizer.enable_truncation(self.settings["limit"], direction=self.truncation_side)
            self.model = (folder / GRAPH).read_bytes() if saved else bert.graph(_weights(folder), self.shape)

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
        forward, ids = self._on(device), self._ids(texts, prompt or "")
        of_length = defaultdict(list)
        for row, some in enumerate(ids):
            of_length[len(some)].append(row)
        batches = []
        for length, rows in of_length.items():
            size = max(TOKENS_PER_BATCH["cpu" if device == "cpu" else "gpu"] // length, 1)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]

        def embedded(rows: list[int]) -> tuple[list[int], np.ndarray]:
            pooled = forward(np.array([ids[row] for row in rows], dtype=np.int64))
            return rows, pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(min=1e-12)

        with thread_pool(pool_size()) if device == "cpu" and len(batches) > 1 else nullcontext(map) as each:
            yield from each(embedded, batches)

    def _ids(self, texts: list[str], prompt: str) -> list[list[int]]:
        chunks = (texts[start : start + TEXTS_AT_ONCE] for start in range(0, len(texts), TEXTS_AT_ONCE))
        encode = self.tokenizer.encode_batch_fast
        return [one.ids for chunk in chunks for one in encode([prompt + text for text in chunk])]

    def _on(self, device: str) -> Callable[[np.ndarray], np.ndarray]:
        with self._lock:
            if device not in self._forward:
                cpu = device == "cpu"
                self._forward[device] = bert.on_cpu(self.model) if cpu else bert.on_gpu(self.model, self.shape, device)
            return self._forward[device]


def _settings(folder: Path) -> dict[str, Any]:
    """As sentence-transformers would read the folder, where all but config.json is optional."""

    def optional(name: str) -> Any:
        return read_json(folder / name) if (folder / name).exists() else {}

    config, own = read_json(folder / "config.json"), optional("sentence_bert_config.json")
    pooling, prompts = optional("1_Pooling/config.json"), optional("config_sentence_transformers.json")
    modes = [key.split("_")[2] for key, value in pooling.items() if key.startswith("pooling_mode_") and value]
    mode = pooling.get("pooling_mode") or "+".join(modes) or "mean"
    modules = {module["type"].rpartition(".")[2] for module in optional("modules.json")}
    if not config.items() >= PLAIN.items() or config.get("is_decoder") or not config.keys() >= set(SIZES):
        raise Unsupported("it is no plain BERT")
    if config.get("position_embedding_type", "absolute") != "absolute" or own.get("do_lower_case"):
        raise Unsupported("it has settings that the int8 form lacks")
    if mode not in ("mean", "cls") or not pooling.get("include_prompt", True):
        raise Unsupported("it pools by neither the mean of all subwords nor the first")
    if modules - {"Transformer", "Pooling", "Normalize"}:
        raise Unsupported("it has layers after the pooling")
    if missing := [name for name in ("tokenizer.json", "model.safetensors") if not (folder / name).exists()]:
        raise Unsupported(f"it has no {missing[0]}")
    longest = own.get("max_seq_length") or optional("tokenizer_config.json").get("model_max_length", np.inf)
    layers, heads, width, positions = (config[key] for key in SIZES)
    return {
        "architecture": bert.Architecture(layers, heads, width, config.get("layer_norm_eps", 1e-12), mode)._asdict(),
        "limit": int(min(longest, positions)),
        "prompt": chosen_prompt(prompts.get("prompts", {}), prompts.get("default_prompt_name")),
    }


def _weights(folder: Path) -> bert.Weights:
    try:
        return bert.quantised(load_file(folder / "model.safetensors"))
    except (TypeError, KeyError) as error:  # NumPy has no bfloat16.
        raise Unsupported("its weights have another type or other names") from error
