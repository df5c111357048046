"""All the analyses of the word-level paper, and those that it left undone, for one trained model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.classifiers.recurrent.sampler import Sampler
from secondguess.classifiers.sampling import MAX_PREFIX_WORDS
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import note
from secondguess.data.rows import Rows
from secondguess.explain.explainer import explain
from secondguess.explain.explanation import Explanation
from secondguess.papers.claims import assess_claims
from secondguess.papers.corpus import word_changes, word_means
from secondguess.papers.faithfulness import DELETED_WORDS, deletion_test, stability
from secondguess.papers.shift import joined_pairs
from secondguess.seeds import derive
from secondguess.store.files import read_json, write_json

FIGURE_1_REVIEWS = ("test/neg/5143_2.txt", "test/pos/7862_8.txt")
FIGURE_3_TEXT = (
    "It was an excellent performance by the actors and a great setting. Unfortunately, the plot was terrible. "
    "I hope that the actors find new projects."
)


@dataclass(frozen=True)
class Findings:
    numbers: dict[str, Any]
    words: pd.DataFrame
    joined: Explanation  # Figure 1
    boundary: int  # words of it before the second text
    sentence: Explanation  # Figure 3


def run_study(
    study: Any, pipeline: Pipeline, trained_on: Rows, tested_on: Rows, cached: Callable[..., Path]
) -> Findings:
    """`cached(kind, build, *inputs)` keeps each costly part, as `Trained.cached` does."""
    ensemble, settings = pipeline.classifier.offering(RecurrentEnsemble), pipeline.sampling
    assert ensemble
    target, test = ensemble.labels.index(study.positive), tested_on.to_frame().sample(frac=1, random_state=0)
    test = test.assign(words=[len(ensemble.vocabulary.tokenizer.words(text)) for text in test["text"]])

    shared = pipeline.seed, study.mask_seeds, target

    def sampler(mask_seed: int, **changes: Any) -> Sampler:
        return Sampler(ensemble.networks, settings.model_copy(update=changes), derive(pipeline.seed, mask_seed))

    def texts(most: int | None, fewest: int = 1, rows: pd.DataFrame = test) -> list[str]:
        return rows["text"][rows["words"].between(fewest, most or np.inf)].tolist()

    def kept(name: str, compute: Callable[[], Any], *inputs: object, ignoring: set[str] | None = None) -> Any:
        def build(folder: Path) -> None:
            note(f"Word level: {name}")
            write_json(folder / "result.json", compute())

        key = name, settings.model_dump(exclude=ignoring), shared, inputs
        return read_json(cached("studies", build, key) / "result.json")

    encode, samplers = ensemble.vocabulary.encode, [sampler(seed) for seed in range(study.mask_seeds)]
    corpus = texts(study.corpus_max_words)[: study.corpus_texts]

    def sweep(folder: Path) -> None:
        note("Word level: corpus")
        word_changes(samplers, ensemble.vocabulary, corpus, target).to_parquet(folder / "words.parquet")

    changes = pd.read_parquet(cached("words", sweep, settings.model_dump(), shared, corpus) / "words.parquet")

    positive = test["label"] == study.positive
    liked, disliked = (texts(study.pair_max_words, rows=test[side]) for side in (positive, ~positive))
    pairs = kept(
        "joined pairs",
        lambda: joined_pairs(samplers, encode(liked), encode(disliked), study.pairs).to_dict("list"),
        (liked, disliked, study.pairs),
        ignoring={"decomposition"},
    )

    sample = texts(study.sample_max_words, fewest=DELETED_WORDS + 1)[: study.sample_texts]
    trained_words = (word for text in trained_on.texts for word in ensemble.vocabulary.tokenizer.words(text))
    numbers = {
        "texts": {"corpus": len(corpus), "pairs": len(pairs["same"]), "sample": len(sample)},
        "claims": assess_claims(pd.DataFrame(pairs), changes, ensemble.vocabulary.words, trained_words),
        "deletion": kept("deletion", lambda: deletion_test(samplers[0], encode(sample)), sample),
        "stability": kept(
            "stability",
            lambda: stability(lambda count, seed: sampler(seed, passes=count), encode(sample), target),
            sample,
        ),
    }

    first, second = _figure_1_texts(test, positive)
    true_prefixes = settings.model_copy(update={"decomposition": "prefix"})
    joined = explain(pipeline, f"{first} {second}", study.positive, true_prefixes)
    boundary = sum(word.end <= len(first) for word in joined.words)
    return Findings(numbers, word_means(changes), joined, boundary, explain(pipeline, FIGURE_3_TEXT, study.positive))


def _figure_1_texts(test: pd.DataFrame, positive: pd.Series) -> list[str]:
    """The paper's two reviews, or on other data any negative text and any positive one."""
    if "name" in test and test["name"].isin(FIGURE_1_REVIEWS).sum() == 2:
        return test.set_index("name").loc[list(FIGURE_1_REVIEWS), "text"].tolist()
    return ["".join(test["text"][side][:1])[: MAX_PREFIX_WORDS // 2] for side in (~positive, positive)]
