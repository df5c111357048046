"""`callbacks=routing`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from secondguess.confidence.pipeline import Pipeline
from secondguess.evaluation.callbacks import Evaluation, Evaluator
from secondguess.pages import render
from secondguess.papers import routing
from secondguess.store.runs import Run


class Routing(Evaluator):
    """This run's half of Table 3, against the finished run in the folder `partner`."""

    partner: str

    def check(self) -> None:
        routing.require_classifier(self._partner_run())

    def problems(self, experiment: Any) -> Iterator[str]:
        if experiment.model.task == "rewriting":
            yield "callbacks=routing compares classifiers, not rewriters."

    def evaluate(self, evaluation: Evaluation) -> None:
        scores = routing.both_scores(evaluation.predictions, Pipeline.load(self._partner_run()))
        scores.to_parquet(evaluation.folder / "routing.parquet")
        shares = routing.shares(scores)
        evaluation.results["routing"] = {"thresholds": routing.THRESHOLDS} | shares
        table = routing.routing_table("Routing against the partner", shares)
        evaluation.sections.append(render("table.html", table=table))

    def _partner_run(self) -> Run:
        return Run.open(Path(self.partner).expanduser())
