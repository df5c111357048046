"""`callbacks=routing`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytorch_lightning import Trainer

from secondguess.confidence.pipeline import Pipeline
from secondguess.evaluation.callbacks import Evaluator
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

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        scores = routing.both_scores(pl_module.predictions, Pipeline.load(self._partner_run()))
        scores.to_parquet(pl_module.folder / "routing.parquet")
        shares = routing.shares(scores)
        pl_module.results["routing"] = {"thresholds": routing.THRESHOLDS} | shares
        table = routing.routing_table("Routing against the partner", shares)
        pl_module.sections.append(render("table.html", table=table))

    def _partner_run(self) -> Run:
        return Run.open(Path(self.partner).expanduser())
