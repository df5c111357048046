"""The guarantee, label sets, drift and estimated accuracy, measured by resampling the scores of finished runs.

    python scripts/bench_guarantee.py RUN [RUN ...] --json

A run's test rows stand for all new rows. The foreign texts for drift are the other runs' test texts.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmarking import report
from simulated_files import KINDS, simulate

import secondguess
from secondguess.confidence.certification import CertificationSet
from secondguess.confidence.drift import drift, estimated_accuracy
from secondguess.confidence.guarantee import Guarantee, grid_from
from secondguess.confidence.label_sets import LabelSets
from secondguess.confidence.scored import Scored
from secondguess.risk.bounds import upper_bound
from secondguess.risk.counts import totals
from secondguess.risk.search import COVERAGES

FILE, DEV, TEST, BATCH = 3000, 319, 450, 500  # rows; as many as dev's are set aside to certify
ASKS = [(rate, assurance) for assurance in (0.95, 0.5) for rate in (0.05, 0.02, 0.01)]


def resample(rows: Scored, count: int, random: np.random.Generator) -> Scored:
    """Independent rows, each a text of its own."""
    drawn = rows.take(random.integers(len(rows), size=count))
    return replace(drawn, hashes=random.integers(2**63, size=count, dtype=np.uint64))


def at_accuracy(rows: Scored, accuracy: float) -> Scored:
    """The right and the wrong rows, each repeated evenly until they are in that proportion."""
    counts = {1: round(20_000 * accuracy), 0: round(20_000 * (1 - accuracy))}
    return rows.take(np.concatenate([np.resize(np.flatnonzero(rows.correct == y), n) for y, n in counts.items()]))


def evidence(rows: Scored) -> CertificationSet:
    return CertificationSet.gather(rows, Scored.join([]), FILE)


def format_1(dev: Scored, certify: Scored, assurance: float) -> Guarantee:
    """The procedure of format-1 runs: one start for all rates, and no test rows."""
    thresholds = np.unique(np.quantile(dev.confidence, 1 - COVERAGES, method="lower"))[::-1]
    errors, rows = totals(thresholds, dev.confidence, 2 - dev.correct - dev.confidence, np.ones(len(dev)))
    scale = len(certify) / len(dev)
    thresholds = thresholds[upper_bound(errors * scale, rows * scale, assurance).argmin() :]
    errors, rows = totals(thresholds, certify.confidence, 1 - certify.correct, np.ones(len(certify)))
    shares, bounds = rows / len(certify), upper_bound(errors, rows, assurance)
    return Guarantee(assurance, len(certify), thresholds.tolist(), shares.tolist(), bounds.tolist())


def power(rows: Scored, draws: int) -> dict[str, Any]:
    random, outcomes = np.random.default_rng(0), []
    for _ in range(draws):
        dev, certify, test = (resample(rows, count, random) for count in (DEV, DEV, TEST))
        guarantee = Guarantee.fit(grid_from(dev), evidence(Scored.join([certify, test])), 0.95)
        for rate, assurance in ASKS:
            rules = guarantee.rule(rate, assurance), format_1(dev, certify, assurance).rule(rate)
            now, before = (rule.accepts(None, rows.confidence) for rule in rules)
            outcomes.append([now.mean(), before.mean(), now.any() and 1 - rows.correct[now].mean() > rate])
    means = np.reshape(outcomes, (draws, len(ASKS), 3)).mean(0).tolist()
    names = "accepted", "accepted_format_1", "broken"
    return {f"{r} at {p}": dict(zip(names, one, strict=True)) for (r, p), one in zip(ASKS, means, strict=True)}


def label_sets(predictor: secondguess.Predictor, test: pd.DataFrame, draws: int) -> dict[str, Any]:
    texts, random = test["text"].tolist(), np.random.default_rng(0)
    probabilities = np.asarray(predictor.predict_proba(texts))
    true = test["label"].to_numpy(dtype=object)[:, None] == np.array(predictor.labels, dtype=object)  # [N, C]
    rows = Scored.of(texts, test["confidence"], label_probability=(probabilities * true).sum(1))
    fitted = [LabelSets.fit(evidence(resample(rows, DEV + TEST, random))) for _ in range(draws)]
    figures = {}
    for cover in (0.9, 0.95, 0.99):
        members = (sets.members(texts, probabilities, cover) for sets in fitted)
        covered, size = np.mean([((one & true).sum(), one.sum()) for one in members], axis=0) / len(texts)
        figures[str(cover)] = {"covered": covered, "size": size}
    return figures


def monitoring(rows: Scored, foreign: Scored, draws: int) -> dict[str, Any]:
    """The reference and the batch are drawn anew each time, from different rows."""
    random, held = np.random.default_rng(0), min(DEV + TEST, len(rows) - BATCH)
    shares = (0, 0.1, 0.2) if len(foreign) else (0,)
    alarms, misses = [], []
    for _ in range(draws):
        order = random.permutation(len(rows))
        reference, batch = rows.take(order[:held]), rows.take(order[-BATCH:])
        estimate, (low, high) = estimated_accuracy(reference, batch)
        misses.append([abs(estimate - batch.correct.mean()), low <= batch.correct.mean() <= high])
        for count in (round(share * BATCH) for share in shares):
            parts = batch.take(np.arange(count, BATCH)), foreign.take(random.permutation(len(foreign))[:count])
            alarms.append(drift(reference, Scored.join(parts))["found"])
    error, inside = np.mean(misses, axis=0)
    found = np.reshape(alarms, (draws, -1)).mean(0)
    return {
        "reference_rows": held,
        "drift_found_by_foreign_share": dict(zip(map(str, shares), found.tolist(), strict=True)),
        "estimated_accuracy": {"mean_absolute_error": error, "inside_interval": inside},
    }


def measure(run: Path, others: list[Path], draws: int) -> dict[str, Any]:
    test, predictor = pd.read_parquet(run / "predictions.parquet"), secondguess.load(run)
    rows = Scored.of(test["text"], test["confidence"], test["correct"], novelty=test.get("novelty"))
    figures: dict[str, Any] = {"rows": len(rows), "accuracy": rows.correct.mean(), "power": power(rows, draws)}
    figures["power_at_87_percent"] = power(at_accuracy(rows, 0.87), draws)
    if not predictor.labels:
        return figures
    texts = [text for other in others for text in pd.read_parquet(other / "predictions.parquet")["text"]]
    answers = predictor.predict(texts)
    foreign = Scored.of(texts, [one.confidence for one in answers], novelty=[one.novelty for one in answers])
    figures["label_sets"] = label_sets(predictor, test, draws)
    return figures | (monitoring(rows, foreign, draws) if len(rows) >= 2 * BATCH else {})


def files(draws: int) -> dict[str, Any]:
    asks = [(0.1, 0.95), *ASKS, (None, 0.95)]
    names = [f"{rate or 'lowest'} at {assurance}" for rate, assurance in asks]
    return {kind: dict(zip(names, simulate(kind, FILE, draws, asks), strict=True)) for kind in KINDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN")
    parser.add_argument("--draws", type=int, default=400, help="default: 400")
    parser.add_argument("--files", action="store_true", help="also simulate each kind of untidy file")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    options = parser.parse_args()
    runs = {str(run): measure(run, [one for one in options.runs if one != run], options.draws) for run in options.runs}
    report(
        {"draws": options.draws, "runs": runs} | ({"files": files(options.draws)} if options.files else {}),
        options.json,
    )


if __name__ == "__main__":
    main()
