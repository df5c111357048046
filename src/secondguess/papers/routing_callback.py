"""`callbacks=routing`"""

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
        routing.require_classifier(Run.open(Path(self.partner).expanduser()))

    def problems(self, experiment: Any) -> list[str]:
        return ["callbacks=routing compares classifiers, not rewriters."] * (experiment.model.task == "rewriting")

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        scores = routing.both_scores(pl_module.predictions, Pipeline.load(Run.open(Path(self.partner).expanduser())))
        scores.to_parquet(pl_module.folder / "routing.parquet")
        pl_module.results["routing"] = {"thresholds": routing.THRESHOLDS} | (shares := routing.shares(scores))
        table = routing.routing_table("Routing against the partner", shares, routing.THRESHOLDS)
        pl_module.sections.append(render("table.html", table=table))
