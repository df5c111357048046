"""Table 3: two classifiers compete for a request, and the one that is surer by a margin gets it."""

from typing import Any

import numpy as np
import pandas as pd

from secondguess.confidence.pipeline import Pipeline
from secondguess.data.rows import Rows
from secondguess.errors import SecondguessError
from secondguess.report.table import Table
from secondguess.store.runs import Run

THRESHOLDS = [0.01, 0.025, 0.05, 0.1, 0.2]
SCORES = ("baseline", "calibrated", "novelty")


def cross_scores(a: Run, b: Run) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`both_scores` for the test texts of each run."""
    require_classifier(a)
    require_classifier(b)
    return both_scores(a.predictions, Pipeline.load(b)), both_scores(b.predictions, Pipeline.load(a))


def require_classifier(run: Run) -> None:
    if run.manifest["task"] != "classification":
        raise SecondguessError(f"Routing compares classifiers, and {run.folder} is a rewriter.")
    if "novelty" not in run.predictions:
        raise SecondguessError(f"Routing needs novelty, and the classifier of {run.folder} gives no signal for it.")


def both_scores(own: pd.DataFrame, other: Pipeline) -> pd.DataFrame:
    """Both models' scores for the test texts of one, from its predictions. By novelty, the less novel side wins."""
    theirs = other.score(Rows.unlabelled(own["text"].tolist()))
    assert theirs.novelty is not None
    return pd.DataFrame(
        {
            "own_baseline": own["baseline"].to_numpy(),
            "own_calibrated": own["confidence"].to_numpy(),
            "own_novelty": 1 - own["novelty"].to_numpy(),
            "other_baseline": theirs.baseline,
            "other_calibrated": theirs.confidence,
            "other_novelty": 1 - theirs.novelty,
        }
    )


def outcomes(scores: pd.DataFrame, name: str) -> dict[str, np.ndarray]:
    """Whether a text goes to its own model, to the wrong one or to neither; each [N, thresholds]."""
    lead = (scores[f"own_{name}"] - scores[f"other_{name}"]).to_numpy()[:, None]
    return {"own": lead > THRESHOLDS, "wrong": -lead > THRESHOLDS, "ask_again": abs(lead) <= THRESHOLDS}


def shares(scores: pd.DataFrame) -> dict[str, Any]:
    """At each threshold, the share that goes to its own model; and under `wrong` and `ask_again`, the rest."""
    found: dict[str, Any] = {}
    for name in SCORES:
        for outcome, texts in outcomes(scores, name).items():
            found.setdefault(outcome, {})[name] = texts.mean(0).tolist()
    return found.pop("own") | found


def routing_table(title: str, shares: dict[str, Any]) -> Table:
    by_outcome = {"own model": shares, "wrong model": shares["wrong"], "ask again": shares["ask_again"]}
    rows = [
        [f"{score}: {outcome}", *(f"{share:.1%}" for share in values[score])]
        for score in SCORES
        for outcome, values in by_outcome.items()
    ]
    return Table(title, ["threshold", *map(str, THRESHOLDS)], rows)
