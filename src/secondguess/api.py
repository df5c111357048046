"""The Python interface. Training and pandas are imported only when they are used, so that loading a run is quick."""

from collections.abc import Sequence
from dataclasses import replace
from os import fspath
from pathlib import Path
from typing import Any, Literal

from secondguess.confidence.pipeline import Pipeline
from secondguess.errors import SecondguessError, explaining_imports
from secondguess.serving.predicting import Prediction
from secondguess.serving.predictor import FileName, Predictor, warn
from secondguess.store.runs import Run

__all__ = ["Prediction", "Predictor", "audit", "fit", "load"]
HUB = "hf:"


@explaining_imports()
def load(run: FileName, *, device: Literal["cpu", "cuda"] = "cpu", classifier: Any = None) -> Predictor:
    """Open a finished run's folder. It needs neither the cache nor the data. An audit's may get its `classifier`.

    `hf:NAME` opens a Hugging Face classifier as it is, with its own confidence and no certificate.

    >>> load("outputs/tickets").labels
    ['billing', 'delivery', 'login']
    """
    if fspath(run).startswith(HUB):
        return _published(fspath(run).removeprefix(HUB), device, classifier)
    finished = Run.open(Path(run).expanduser())
    pipeline = Pipeline.load(finished, device)
    if classifier is not None:
        pipeline = replace(pipeline, classifier=pipeline.classifier.with_model(classifier))
    return Predictor(finished, pipeline)


@explaining_imports()
def fit(
    data: Any, labels: Any = None, *, output: FileName | None = None, overrides: Sequence[str] | None = None
) -> Predictor:
    """`secondguess run` on a DataFrame, a file, or texts and their `labels`. The run is written to `output`.

    >>> fit("tickets.csv", output="outputs/lexical", overrides=["model=lexical"]).predict("locked out")[0].prediction
    'login'
    """
    from secondguess.experiment.from_python import run_on

    return _opened(run_on(data, labels, output, overrides))


@explaining_imports()
def audit(
    data: Any,
    labels: Any = None,
    *,
    classifier: Any = None,
    output: FileName | None = None,
    overrides: Sequence[str] | None = None,
) -> Predictor:
    """`secondguess audit` on labelled rows that hold a model's answers, or whose texts `classifier` will answer.

    That is anything with `predict_proba` and `classes_`, a transformers pipeline, or a function from a list of texts
    to their labels, each with or without a confidence. It is never saved.

    >>> audited = audit("log.csv", output="outputs/audit")
    >>> (found,) = audited.predict({"text": ["refund my invoice"], "prediction": ["login"], "confidence": [0.6]})
    >>> found.prediction, found.suggestion
    ('login', 'billing')
    """
    from secondguess.experiment.from_python import run_on

    return _opened(run_on(data, labels, output, overrides, True, classifier), classifier)


def _published(name: str, device: str, classifier: Any) -> Predictor:
    from secondguess.classifiers.transformer.published import Pretrained
    from secondguess.serving.published import PublishedPredictor

    if classifier is not None:
        raise SecondguessError(f"classifier= is for an audit's run, and {HUB}{name} is a model itself.")
    model = Pretrained.model_validate({"name": name}).fetched()
    model.use_device(device)
    return PublishedPredictor(model)


def _opened(run: Run, classifier: Any = None) -> Predictor:
    """A run that has just been made, with the doubts that its report opens with."""
    from secondguess.report.findings import doubts

    warn(doubts(run), depth=1)
    return load(run.folder, classifier=classifier)
