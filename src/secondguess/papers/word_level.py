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
from secondguess.papers.corpus import joined_pairs, word_changes, word_means
from secondguess.papers.faithfulness import DELETED_WORDS, deletion_test, stability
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
    """`study` has the settings of `Study`. `cached(kind, build, *inputs)` keeps each costly part."""
    ensemble = pipeline.classifier.offering(RecurrentEnsemble)
    assert ensemble
    vocabulary = ensemble.vocabulary
    target = ensemble.labels.index(study.positive)
    test = tested_on.to_frame().sample(frac=1, random_state=0)
    test["words"] = [len(vocabulary.tokenizer.words(text)) for text in test["text"]]
    positive = test["label"] == study.positive

    def sampler(passes: int, mask_seed: int) -> Sampler:
        sampling = pipeline.sampling.model_copy(update={"passes": passes})
        return Sampler(ensemble.networks, sampling, derive(pipeline.seed, mask_seed))

    def kept(name: str, compute: Callable[[], Any], *inputs: object, ignoring: set[str] | None = None) -> Any:
        def build(folder: Path) -> None:
            note(f"Word level: {name}")
            write_json(folder / "result.json", compute())

        key = name, pipeline.sampling.model_dump(exclude=ignoring), shared_key, inputs
        return read_json(cached("studies", build, key) / "result.json")

    def read_corpus(folder: Path) -> None:
        note("Word level: corpus")
        word_changes(samplers, vocabulary, corpus, target).to_parquet(folder / "words.parquet")

    shared_key = pipeline.seed, study.mask_seeds, target
    samplers = [sampler(pipeline.sampling.passes, seed) for seed in range(study.mask_seeds)]

    # Each word's effect.
    corpus = _texts(test, study.corpus_max_words)[: study.corpus_texts]
    folder = cached("words", read_corpus, pipeline.sampling.model_dump(), shared_key, corpus)
    changes = pd.read_parquet(folder / "words.parquet")

    # Shifts of sentiment.
    liked = _texts(test[positive], study.pair_max_words)
    disliked = _texts(test[~positive], study.pair_max_words)
    pairs = kept(
        "joined pairs",
        lambda: joined_pairs(samplers, vocabulary.encode(liked), vocabulary.encode(disliked), study.pairs).to_dict(
            "list"
        ),
        (liked, disliked, study.pairs),
        ignoring={"decomposition"},
    )

    # The claims, and the checks that the paper left undone.
    sample = _texts(test, study.sample_max_words, fewest=DELETED_WORDS + 1)[: study.sample_texts]
    trained_words = (word for text in trained_on.texts for word in vocabulary.tokenizer.words(text))
    numbers = {
        "texts": {"corpus": len(corpus), "pairs": len(pairs["same"]), "sample": len(sample)},
        "claims": assess_claims(pd.DataFrame(pairs), changes, vocabulary.words, trained_words),
        "deletion": kept("deletion", lambda: deletion_test(samplers[0], vocabulary.encode(sample)), sample),
        "stability": kept("stability", lambda: stability(sampler, vocabulary.encode(sample), target), sample),
    }

    # Figures 1 and 3.
    first, second = _figure_1_texts(test, positive)
    true_prefixes = pipeline.sampling.model_copy(update={"decomposition": "prefix"})
    joined = explain(pipeline, f"{first} {second}", study.positive, true_prefixes)
    return Findings(
        numbers=numbers,
        words=word_means(changes),
        joined=joined,
        boundary=sum(word.end <= len(first) for word in joined.words),
        sentence=explain(pipeline, FIGURE_3_TEXT, study.positive),
    )


def _texts(rows: pd.DataFrame, most: int | None, fewest: int = 1) -> list[str]:
    """Those whose number of words lies in that range."""
    return rows["text"][rows["words"].between(fewest, most or np.inf)].tolist()


def _figure_1_texts(test: pd.DataFrame, positive: pd.Series) -> list[str]:
    """The paper's two reviews, or on other data any negative text and any positive one."""
    if "name" in test and test["name"].isin(FIGURE_1_REVIEWS).sum() == 2:
        return test.set_index("name").loc[list(FIGURE_1_REVIEWS), "text"].tolist()
    return ["".join(test["text"][side][:1])[: MAX_PREFIX_WORDS // 2] for side in (~positive, positive)]
