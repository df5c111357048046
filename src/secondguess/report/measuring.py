"""The metrics that a table can show, for any score of a run, and their paired differences."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from secondguess.data.copies import clusters
from secondguess.evaluation.bootstrap import Interval, Resampled, interval, resample
from secondguess.evaluation.metrics import MEASURES, RANKING, Measure, Undefined, as_probability, reliability_measures
from secondguess.evaluation.scores import ALONE, Score
from secondguess.report.run_tables import METRICS
from secondguess.store.runs import Run

NOVELTY = {"novelty_auroc": "novelty AUROC", "fpr95": "FPR95"}
TITLES = METRICS | {"nll": "NLL", "augrc": "AUGRC"} | NOVELTY
PAIRED = ("accuracy", *MEASURES)  # They follow from the test rows, so their differences get intervals.
# Other metrics can reward a model for making errors that are easy to foresee.
ACROSS_PREDICTIONS = ("accuracy", "aurc", "augrc", "coverage_at_1pct")
DRAWS = 500


def saved_metrics(run: Run, score: str) -> dict:
    section = "alone" if score.startswith(ALONE) else "confidence"
    return run.metrics.get(section, {}).get(score.removeprefix(ALONE), {})


def value(run: Run, scores: dict[str, Score], score: str, name: str) -> float | None:
    """A score's metric as the run saved it, or else computed from its predictions. None where it is undefined."""
    if name in NOVELTY:
        return run.metrics.get("novelty", {}).get(score, {}).get(name.removeprefix("novelty_"))
    if name in (saved := saved_metrics(run, score)):
        return saved[name]
    with suppress(Undefined):
        if score in scores and name in PAIRED:
            return _measure(run, name)(*_readable(scores[score].rated(), name)[:2])
    return None


def difference(run: Run, pairs: Sequence[tuple[Score, Score]], name: str) -> Interval | None:
    """The first score's metric minus the second's, on the rows that both rated, averaged over the pairs.

    One draw of test texts serves both scores and every pair, so the interval is paired. It covers the choice of test
    texts, and not the spread over seeds.
    """
    measure, rated = _measure(run, name), [~np.isnan(first.values + second.values) for first, second in pairs]
    try:
        sides = [[_readable(score, name) for score in pair] for pair in pairs]
    except Undefined:
        return None

    def gain(rows: np.ndarray) -> float:
        gains = []
        for (first, second), usable in zip(sides, rated, strict=True):
            if not len(chosen := rows[usable[rows]]):
                raise Undefined("no row has both scores")
            gains.append(measure(*first.take(chosen)[:2]) - measure(*second.take(chosen)[:2]))
        return float(np.mean(gains))

    return interval(gain, len(rated[0]), DRAWS, clusters(run.predictions))


def resampled(run: Run, score: Score, name: str) -> Resampled | None:
    """A metric on bootstrap samples of the test texts. Runs with the same test rows get the same samples."""
    measure = _measure(run, name)
    try:
        values, correct, _ = _readable(score, name)
    except Undefined:
        return None
    return resample(lambda rows: measure(values[rows], correct[rows]), len(values), DRAWS, clusters(run.predictions))


def _readable(score: Score, name: str) -> Score:
    """A metric that needs only an order takes any score as it is. The others refuse one that is no probability."""
    if name in ("accuracy", *RANKING):
        return score
    as_probability(score.rated().values, score.probability)
    return score._replace(values=score.values.clip(0, 1))


def _measure(run: Run, name: str) -> Measure:
    """ECE takes the run's own bins."""
    bins = (run.config.get("callbacks") or {}).get("reliability") or {}
    binned = reliability_measures(bins.get("bins", 10), bins.get("equal_mass", False))
    return (MEASURES | binned | {"accuracy": lambda _, y: float(y.mean())})[name]
