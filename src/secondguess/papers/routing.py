"""Table 3: two classifiers compete for a request, and the one that is surer by a margin gets it."""

from typing import Any

import numpy as np
import pandas as pd

from secondguess.api import Model
from secondguess.errors import SecondguessError
from secondguess.store.runs import Run

THRESHOLDS = [0.01, 0.025, 0.05, 0.1, 0.2]
SCORES = ("baseline", "calibrated", "novelty")


def require_classifier(run: Run) -> None:
    if run.manifest["task"] != "classification":
        raise SecondguessError(f"Routing compares classifiers, and {run.folder} is a rewriter.")


def rival_scores(own: pd.DataFrame, other: Model) -> pd.DataFrame:
    """Both models' scores for the test texts of one, from its predictions. By novelty, the less novel side wins."""
    theirs = other.assess(other.scorer.score(own["text"].tolist(), "Routing"))
    return pd.DataFrame(
        {
            f"{side}_{name}": values.to_numpy()
            for side, rows in (("own", own), ("other", theirs))
            for name, values in zip(SCORES, (rows["baseline"], rows["confidence"], 1 - rows["novelty"]), strict=True)
        }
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
    """`rival_scores` for the test set of each run."""
    require_classifier(a)
    require_classifier(b)
    return {"a": rival_scores(a.predictions, Model.load(b)), "b": rival_scores(b.predictions, Model.load(a))}
