"""A split's rows as the integer columns that each network trains on."""

import numpy as np
import pandas as pd

from secondguess.classifiers.recurrent.ensemble import Ensemble
from secondguess.data.batches import Examples
from secondguess.rewriting.pointer import number_words


def class_numbers(labels: list[str], rows: pd.DataFrame) -> np.ndarray:
    """Each row's place among `labels`, or -1."""
    return pd.Index(labels).get_indexer(rows["label"])


def examples(ensemble: Ensemble, rows: pd.DataFrame) -> Examples:
    vocabulary = ensemble.vocabulary
    if ensemble.architecture.task == "classification":
        classes = class_numbers(ensemble.labels, rows)
        seen = classes >= 0
        return Examples({"ids": vocabulary.encode(rows["text"][seen]), "label": list(classes[seen, None])})
    sources, targets = ([vocabulary.tokenizer.words(text) for text in rows[name]] for name in ("text", "label"))
    return Examples(
        {
            "ids": [number_words(vocabulary, source, source) for source in sources],
            "target": [number_words(vocabulary, *pair) for pair in zip(sources, targets, strict=True)],
        }
    )
