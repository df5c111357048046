"""The guarantee, label sets, drift and estimated accuracy, measured by resampling the scores of finished runs.

    python scripts/bench_guarantee.py RUN [RUN ...] --json

A run's test rows stand for all new rows. The foreign texts for drift are the other runs' test texts.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmarking import report
from simulated_files import KINDS, simulate

import secondguess
from secondguess.confidence.scored import Scored
from secondguess.data.copies import text_hashes
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.drift import drift, estimated_accuracy
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut

FILE, DEV, TEST, BATCH = 3000, 319, 450, 500  # rows; as many as dev's are set aside to certify
ASKS = [(rate, assurance) for assurance in (0.95, 0.5) for rate in (0.05, 0.02, 0.01)]


def resample(rows: Scored, count: int, random: np.random.Generator) -> Scored:
    """Independent rows, each a text of its own."""
    drawn = rows.take(random.integers(len(rows), size=count))
    return drawn.assign(hashes=random.integers(2**63, size=count, dtype=np.uint64), groups=None)


def at_accuracy(rows: Scored, accuracy: float) -> Scored:
    """The right and the wrong rows, each repeated evenly until they are in that proportion."""
    counts = {1: round(20_000 * accuracy), 0: round(20_000 * (1 - accuracy))}
    return rows.take(np.concatenate([np.resize(np.flatnonzero(rows.correct == y), n) for y, n in counts.items()]))


def certified(rows: Scored, random: np.random.Generator) -> Certificate:
    """On a file that is drawn from the rows."""
    dev, held_out = resample(rows, DEV, random), resample(rows, DEV + TEST, random)
    return Certificate(HeldOut.gather(held_out, Scored.of([]), FILE), Forecast.fit(dev), 0.95)


def power(rows: Scored, draws: int) -> dict[str, Any]:
    random, outcomes = np.random.default_rng(0), []
    for _ in range(draws):
        certificate = certified(rows, random)
        for rate, assurance in ASKS:
            accepted = certificate.at(rate, assurance).accepts(rows)
            outcomes.append([accepted.mean(), accepted.any() and rows.wrong[accepted].mean() > rate])
    means = np.reshape(outcomes, (draws, len(ASKS), 2)).mean(0).tolist()
    return {
        f"{rate} at {assurance}": {"accepted": accepted, "broken": broken}
        for (rate, assurance), (accepted, broken) in zip(ASKS, means, strict=True)
    }


def label_sets(predictor: secondguess.Predictor, test: pd.DataFrame, draws: int) -> dict[str, Any]:
    texts, random = test["text"].tolist(), np.random.default_rng(0)
    probabilities = np.asarray(predictor.predict_proba(texts))
    true = test["label"].to_numpy(dtype=object)[:, None] == np.array(predictor.labels, dtype=object)  # [N, C]
    rows = Scored.of(text_hashes(texts), confidence=test["confidence"], label_probability=(probabilities * true).sum(1))
    fitted = [certified(rows, random) for _ in range(draws)]
    figures = {}
    for cover in (0.9, 0.95, 0.99):
        members = (
            one.label_sets(cover, None).members(rows, probabilities, np.zeros(len(rows), bool)) for one in fitted
        )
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
            alarms.append(drift(reference, Scored.join(parts)).found(0.05))
    error, inside = np.mean(misses, axis=0)
    found = np.reshape(alarms, (draws, -1)).mean(0)
    return {
        "reference_rows": held,
        "drift_found_by_foreign_share": dict(zip(map(str, shares), found.tolist(), strict=True)),
        "estimated_accuracy": {"mean_absolute_error": error, "inside_interval": inside},
    }


def measure(run: Path, others: list[Path], draws: int) -> dict[str, Any]:
    test, predictor = pd.read_parquet(run / "predictions.parquet"), secondguess.load(run)
    rows = Scored.of(
        text_hashes(test["text"]), **{name: test.get(name) for name in ("confidence", "correct", "novelty")}
    )
    figures: dict[str, Any] = {"rows": len(rows), "accuracy": rows.correct.mean(), "power": power(rows, draws)}
    figures["power_at_87_percent"] = power(at_accuracy(rows, 0.87), draws)
    if not predictor.labels:
        return figures
    texts = [text for other in others for text in pd.read_parquet(other / "predictions.parquet")["text"]]
    answers = predictor.predict(texts)
    foreign = Scored.of(
        text_hashes(texts), confidence=[one.confidence for one in answers], novelty=[one.novelty for one in answers]
    )
    figures["label_sets"] = label_sets(predictor, test, draws)
    return figures | (monitoring(rows, foreign, draws) if len(rows) >= 2 * BATCH else {})


def files(draws: int) -> dict[str, Any]:
    asks: dict[str, dict[str, Any]] = {f"{rate} at 0.95": {"max_error": rate} for rate in (0.1, 0.05, 0.02)}
    asks |= {"lowest at 0.95": {"max_error": None}, "0.05 at 0.5": {"max_error": 0.05, "assurance": 0.5}}
    asks |= {"precision 0.9": {"precision": {1: 0.9}}, "recall 0.9": {"recall": {2: 0.9}}}
    asks["both, and 0.1"] = asks["precision 0.9"] | asks["recall 0.9"] | {"max_error": 0.1}
    asks["precision 0.99 of class 0, and 0.05"] = {"precision": {0: 0.99}, "max_error": 0.05}
    return {kind: dict(zip(asks, simulate(kind, FILE, draws, list(asks.values())), strict=True)) for kind in KINDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN")
    parser.add_argument("--draws", type=int, default=400, help="default: 400")
    parser.add_argument("--files", action="store_true", help="also simulate each kind of untidy file")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    options = parser.parse_args()
    runs = {run.name: measure(run, [one for one in options.runs if one != run], options.draws) for run in options.runs}
    report(
        {"draws": options.draws, "runs": runs} | ({"files": files(options.draws)} if options.files else {}),
        options.json,
    )


if __name__ == "__main__":
    main()
