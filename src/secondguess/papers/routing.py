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


def require_classifier(run: Run) -> None:
    if run.manifest["task"] != "classification":
        raise SecondguessError(f"Routing compares classifiers, and {run.folder} is a rewriter.")
    if "novelty" not in run.predictions:
        raise SecondguessError(f"Routing needs novelty, and the classifier of {run.folder} gives no signal for it.")


def both_scores(own: pd.DataFrame, other: Pipeline) -> pd.DataFrame:
    """Both models' scores for the test texts of one, from its predictions. By novelty, the less novel side wins."""
    theirs = other.score(Rows.unlabelled(own["text"].tolist()))
    assert theirs.novelty is not None
    sides = {
        "own": (own["baseline"].to_numpy(), own["confidence"].to_numpy(), 1 - own["novelty"].to_numpy()),
        "other": (theirs.outputs.posterior, theirs.confidence, 1 - theirs.novelty),
    }
    return pd.DataFrame(
        {f"{side}_{name}": one for side, scores in sides.items() for name, one in zip(SCORES, scores, strict=True)}
    )


def lead(scores: pd.DataFrame, name: str) -> np.ndarray:
    """c_own − c_other, [N]"""
    return (scores[f"own_{name}"] - scores[f"other_{name}"]).to_numpy()


def shares(scores: pd.DataFrame) -> dict[str, Any]:
    """At each threshold, the share that goes to its own model; and under `wrong` and `ask_again`, the rest."""
    leads = {name: lead(scores, name)[:, None] for name in SCORES}
    return {name: (gap > THRESHOLDS).mean(0).tolist() for name, gap in leads.items()} | {
        "wrong": {name: (-gap > THRESHOLDS).mean(0).tolist() for name, gap in leads.items()},
        "ask_again": {name: (abs(gap) <= THRESHOLDS).mean(0).tolist() for name, gap in leads.items()},
    }


def cross_scores(a: Run, b: Run) -> dict[str, pd.DataFrame]:
    """`both_scores` for the test set of each run."""
    require_classifier(a)
    require_classifier(b)
    return {"a": both_scores(a.predictions, Pipeline.load(b)), "b": both_scores(b.predictions, Pipeline.load(a))}


def routing_table(title: str, shares: dict[str, Any], thresholds: list[float]) -> Table:
    outcomes = {"own model": shares, "wrong model": shares["wrong"], "ask again": shares["ask_again"]}
    rows = [
        [f"{score}: {outcome}", *(f"{share:.1%}" for share in values[score])]
        for score in SCORES
        for outcome, values in outcomes.items()
    ]
    return Table(title, ["threshold", *map(str, thresholds)], rows)
