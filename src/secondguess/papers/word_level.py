"""The analyses of the word-level paper, and the checks that it left undone, for one trained model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from secondguess.classifiers.recurrent.ensemble import RecurrentEnsemble
from secondguess.classifiers.sampling import MAX_PREFIX_WORDS, QUANTITIES
from secondguess.confidence.pipeline import Pipeline
from secondguess.console import step, track
from secondguess.data.rows import Rows
from secondguess.data.tokens import Vocabulary
from secondguess.evaluation.bootstrap import mean_interval
from secondguess.evaluation.metrics import Undefined, spearman
from secondguess.explain.explainer import explain
from secondguess.explain.explanation import Explanation
from secondguess.papers.claims import assess_claims, shape, word_means
from secondguess.seeds import derive

if TYPE_CHECKING:  # `tables` does without torch.
    from secondguess.classifiers.recurrent.sampler import Sampler

FIGURE_1_REVIEWS = ("test/neg/5143_2.txt", "test/pos/7862_8.txt")
FIGURE_3_TEXT = (
    "It was an excellent performance by the actors and a great setting. Unfortunately, the plot was terrible. "
    "I hope that the actors find new projects."
)

TEXTS_PER_CHUNK = 1024
DELETED_WORDS = 5
PASS_COUNTS = (5, 10, 20, 50, 100)
RANKED = ("relevance", "total", "epistemic")  # the quantities whose stability is measured
RELEVANCE, TOTAL = QUANTITIES.index("relevance"), QUANTITIES.index("total")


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
        return ensemble.sampler(sampling, derive(pipeline.seed, mask_seed))

    def kept(name: str, compute: Callable[[], pd.DataFrame], *inputs: object) -> pd.DataFrame:
        def build(folder: Path) -> None:
            with step(f"Word level: {name}"):
                compute().to_parquet(folder / "result.parquet")

        folder = cached("studies", build, name, masks, pipeline.seed, study.mask_seeds, target, inputs)
        return pd.read_parquet(folder / "result.parquet")

    masks = pipeline.sampling.model_dump(exclude={"decomposition"})
    decomposition = pipeline.sampling.decomposition
    samplers = [sampler(pipeline.sampling.passes, seed) for seed in range(study.mask_seeds)]

    # Each word's effect.
    corpus = _texts(test, study.corpus_max_words)[: study.corpus_texts]
    changes = kept("corpus", lambda: word_changes(samplers, vocabulary, corpus, target), corpus, decomposition)

    # Shifts of sentiment.
    sides = [_texts(test[side], study.pair_max_words) for side in (positive, ~positive)]
    liked, disliked = map(vocabulary.encode, sides)
    pairs = kept("joined pairs", lambda: joined_pairs(samplers, liked, disliked, study.pairs), sides, study.pairs)

    # The claims, and the checks that the paper left undone.
    sample = _texts(test, study.sample_max_words, fewest=DELETED_WORDS + 1)[: study.sample_texts]
    ids = vocabulary.encode(sample)
    deleted = kept("deletion", lambda: deletion_changes(samplers[0], ids), sample, decomposition)
    correlations = kept("stability", lambda: rank_correlations(sampler, ids, target), sample, decomposition)
    trained_words = (word for text in trained_on.texts for word in vocabulary.tokenizer.words(text))
    words = word_means(changes)
    numbers = {
        "texts": {"corpus": len(corpus), "pairs": len(pairs), "sample": len(sample)},
        "shape": shape(words),
        "claims": assess_claims(pairs, changes, trained_words),
        "deletion": _intervals(deleted, by="ranking"),
        "stability": _intervals(correlations, by="passes"),
    }

    # Figures 1 and 3.
    first, second = _figure_1_texts(test, positive)
    true_prefixes = pipeline.sampling.model_copy(update={"decomposition": "prefix"})
    joined = explain(pipeline, f"{first} {second}", study.positive, true_prefixes)
    return Findings(
        numbers=numbers,
        words=words,
        joined=joined,
        boundary=sum(word.end <= len(first) for word in joined.words),
        sentence=explain(pipeline, FIGURE_3_TEXT, study.positive),
    )


def _intervals(rows: pd.DataFrame, by: str) -> list[dict[str, Any]]:
    """For each value of the column `by`, the mean of every other column where that is defined."""
    return [
        {by: value} | {name: mean_interval(part[name].dropna().to_numpy()) for name in rows.columns.drop(by)}
        for value, part in rows.groupby(by, sort=False)
    ]


def _texts(rows: pd.DataFrame, most: int | None, fewest: int = 1) -> list[str]:
    """Those whose number of words lies in that range."""
    return rows["text"][rows["words"].between(fewest, most or np.inf)].tolist()


def _figure_1_texts(test: pd.DataFrame, positive: pd.Series) -> list[str]:
    """The paper's two reviews, or on other data any negative text and any positive one."""
    if "name" in test and test["name"].isin(FIGURE_1_REVIEWS).sum() == 2:
        return test.set_index("name").loc[list(FIGURE_1_REVIEWS), "text"].tolist()
    return ["".join(test["text"][side][:1])[: MAX_PREFIX_WORDS // 2] for side in (~positive, positive)]


def word_changes(
    samplers: Sequence[Sampler], vocabulary: Vocabulary, texts: Sequence[str], target: int
) -> pd.DataFrame:
    """A row for every word read: its `word`, `position` and `mask_seed`, and its change to each of `QUANTITIES`.

    As with the authors, all unknown words are one word, and a text's first word has a step of 0. The texts are divided
    among the samplers, so that several sets of masks cost no more than one.
    """
    ordered = sorted(vocabulary.encode(texts), key=len)  # A chunk of similar lengths needs little padding.
    size = TEXTS_PER_CHUNK * len(samplers)
    chunks = [(start, shard) for start in range(0, len(texts), size) for shard in range(len(samplers))]
    indices = [np.empty((0, 3), np.int32)]
    changes = [np.empty((0, len(QUANTITIES)), np.float32)]
    for start, shard in track(chunks, "Word statistics"):
        chunk = ordered[start + shard : start + size : len(samplers)]
        for row, means in samplers[shard].trajectories(chunk):
            ids = chunk[row]
            steps = means.quantities(target).diff(dim=0).float().numpy()  # [T, 4]
            steps[:1] = 0
            indices.append(np.column_stack([ids, range(len(ids)), [shard] * len(ids)]).astype(np.int32))
            changes.append(steps)
    word, position, shards = np.concatenate(indices).T
    found = pd.DataFrame(np.concatenate(changes), columns=QUANTITIES)
    return found.assign(word=pd.Categorical.from_codes(word, vocabulary.words), position=position, mask_seed=shards)


def joined_pairs(
    samplers: Sequence[Sampler], positive: list[np.ndarray], negative: list[np.ndarray], pairs: int
) -> pd.DataFrame:
    """A row for each first text, which is continued once by an opposite text and once by a like one.

    `opposite` and `same` are the rise in total uncertainty from the end of the first text to the second one's middle
    and end, on average. These are true prefixes, also for a BiLSTM. No text is used twice.
    """
    each = min((pairs + 1) // 2, len(positive) // 3, len(negative) // 3)
    triples = [
        (own[3 * index], other[3 * index + 1], own[3 * index + 2])
        for own, other in ((positive, negative), (negative, positive))
        for index in range(each)
    ]
    rows = []
    for shard, sampler in track(list(enumerate(samplers))[: len(triples)], "Joined pairs"):
        texts, stops = [], []
        for first, *seconds in triples[shard :: len(samplers)]:
            texts += [np.concatenate([first, second]) for second in seconds]
            stops += [[len(first) + read for read in (0, len(second) // 2, len(second))] for second in seconds]
        sampled = sampler.after(texts, stops)
        for opposite, same in zip(sampled[::2], sampled[1::2], strict=True):
            aleatoric, epistemic = float(same.aleatoric[0].sum()), float(same.epistemic[0].sum())
            rises = _rise(opposite.total.sum(1).numpy()), _rise(same.total.sum(1).numpy())
            rows.append((*rises, aleatoric, epistemic, shard))
    return pd.DataFrame(rows, columns=["opposite", "same", "aleatoric", "epistemic", "mask_seed"])


def _rise(total: np.ndarray) -> float:
    """From the first stop to the others, on average."""
    return float(total[1:].mean() - total[0])


def _without(sampler: Sampler, ids: np.ndarray, deletions: Sequence[np.ndarray], target: int) -> np.ndarray:
    """The probability of `target` and the total uncertainty after each deletion, [D, 2]. Survivors keep their masks."""
    kept = [np.delete(np.arange(len(ids)), indices) for indices in deletions]
    means = sampler.whole([ids[indices] for indices in kept], kept)
    return np.column_stack([means.probability[:, target], means.total.sum(1)])


def deletion_changes(sampler: Sampler, texts: list[np.ndarray]) -> pd.DataFrame:
    """A row for each text and ranking of its words: what changes when the top words are deleted.

    A faithful ranking by relevance lowers the predicted class's probability; one by uncertainty lowers that.
    """
    random = np.random.default_rng(0)
    rows = []
    for ids in track(texts, "Deletion test"):
        _, means = next(sampler.trajectories([ids]))
        target = int(means.probability[-1].argmax())
        contributions = means.quantities(target).diff(dim=0).numpy()
        intact = np.array([means.probability[-1, target], means.total[-1].sum()])
        left_out = intact - _without(sampler, ids, list(np.arange(len(ids))[:, None]), target)
        rankings = {
            "relevance": contributions[:, RELEVANCE],
            "leave-one-out probability": left_out[:, 0],
            "added uncertainty": contributions[:, TOTAL],
            "leave-one-out uncertainty": left_out[:, 1],
            "random": random.random(len(ids)),
        }
        deletions = [np.argsort(-values)[:DELETED_WORDS] for values in rankings.values()]
        changes = _without(sampler, ids, deletions, target) - intact  # [rankings, 2]
        rows += [(name, *change, *(change - changes[-1])) for name, change in zip(rankings, changes, strict=True)]
    columns = ["ranking", "probability", "uncertainty", "probability_beyond_random", "uncertainty_beyond_random"]
    return pd.DataFrame(rows, columns=columns)


def rank_correlations(sampler_for: Callable[[int, int], Sampler], texts: list[np.ndarray], target: int) -> pd.DataFrame:
    """A row for each number of passes and text: how alike two independent sets of masks rank its words."""
    rows = []
    for passes in track(PASS_COUNTS, "Stability"):
        first, second = (
            {row: means.quantities(target).diff(dim=0).numpy() for row, means in sampler.trajectories(texts)}
            for sampler in (sampler_for(passes, 0), sampler_for(passes, 1))
        )
        for row in range(len(texts)):
            found: dict[str, float] = {"passes": passes}
            for quantity in RANKED:
                column = QUANTITIES.index(quantity)
                with suppress(Undefined):
                    found[quantity] = spearman(first[row][:, column], second[row][:, column])
            rows.append(found)
    return pd.DataFrame(rows, columns=["passes", *RANKED])
