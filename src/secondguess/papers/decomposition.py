"""Whether aleatoric uncertainty is the data's ambiguity and epistemic the model's ignorance: the measurements."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from secondguess.data.rows import Rows
from secondguess.evaluation.callbacks import Evaluation, Evaluator

KINDS = ["aleatoric", "epistemic"]
FILE = "decomposition.parquet"


class Decomposition(Evaluator):
    """Saves both kinds of uncertainty for `mc.max_texts` test texts, and as many out-of-scope ones.

    The file has a row for each text and `source`: the first member's dropout passes, or the ensemble's members.
    """

    def problems(self, experiment: Any) -> Iterator[str]:
        if not experiment.mc.passes or experiment.ensemble.size < 2 or experiment.model.fixed_answers:
            yield "callbacks.decomposition needs networks that we train, mc.passes above 0 and ensemble.size above 1."

    def evaluate(self, evaluation: Evaluation) -> None:
        main, pipeline = evaluation.fitted.main, evaluation.fitted.pipeline
        outside = Rows.unlabelled(evaluation.dataset.out_of_scope.get("test", ()))
        parts = []
        for split, rows in (("test", evaluation.dataset.test), ("out-of-scope", outside)):
            if not len(rows):
                continue
            chosen = rows.sample(pipeline.sampling.max_texts or len(rows))
            sample = rows.take(chosen)
            about: dict[str, object] = {"in_scope": split == "test", "disagreement": np.nan}
            if sample.votes:
                about["disagreement"] = [disagreement(votes) for votes in sample.votes]
            passes = main.sample(sample.texts, pipeline.sampling, pipeline.seed)[KINDS]
            members = traces(np.exp(main.classify(rows, f"{split} texts").members[:, chosen]))
            parts += [passes.assign(source="dropout", **about), members.assign(source="ensemble", **about)]
        pd.concat(parts, ignore_index=True).to_parquet(evaluation.folder / FILE)
        evaluation.results["decomposition"] = {
            source: rows[KINDS].mean().to_dict() for source, rows in pd.concat(parts[:2]).groupby("source")
        }


def traces(probabilities: np.ndarray) -> pd.DataFrame:
    """Equation 1 of the word-level paper, with members [M, N, C] in place of the passes."""
    aleatoric = (probabilities * (1 - probabilities)).mean(0).sum(1)
    return pd.DataFrame({"aleatoric": aleatoric, "epistemic": probabilities.var(0).sum(1)})


def disagreement(votes: tuple[str, ...]) -> float:
    """The aleatoric trace of the raters' own shares: the chance that two votes, drawn with replacement, differ."""
    shares = np.array(list(Counter(votes).values())) / len(votes)
    return float(1 - shares @ shares)
