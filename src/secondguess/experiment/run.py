"""One run, from a composed config to a finished folder."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.api import Model
from secondguess.console import note
from secondguess.data.vectors import coverage
from secondguess.errors import SecondguessError
from secondguess.evaluation.decisions import decisions
from secondguess.evaluation.loop import evaluate
from secondguess.experiment.config import build_experiment
from secondguess.experiment.fit import Fitting
from secondguess.papers.word_level import check_study, run_study
from secondguess.report.run_report import write_report
from secondguess.store import provenance, runs
from secondguess.store.cache import Cache
from secondguess.store.files import write_json
from secondguess.store.runs import Run


@dataclass(frozen=True)
class Launch:
    """How a run was asked for."""

    overrides: list[str] = field(default_factory=list)
    choices: dict[str, str | None] = field(default_factory=dict)  # the option taken in each config group
    sweep: str | None = None


def run(config: dict[str, Any], folder: Path, launch: Launch, cache: Cache) -> Run:
    if (folder / runs.MANIFEST).exists():
        return _already_finished(config, folder)
    with runs.writing(folder, launch.overrides) as manifest:
        started, commit = time.perf_counter(), provenance.commit()
        experiment = build_experiment(config)
        with experiment.logger.session(folder, config, launch.sweep):
            dataset = experiment.dataset.load(experiment.model.task)
            for message in dataset.notes:
                note(message)
            fitting = Fitting(experiment, dataset, cache)
            if experiment.study:
                check_study(experiment.study, fitting.assembly.untrained.labels)
            fitting.train()
            model, notes = fitting.model()
            for message in notes:
                note(message)
            model.save(folder / "model")

            predictions = _test_predictions(fitting, model)
            predictions.to_parquet(folder / "predictions.parquet")
            metrics = evaluate(predictions, list(experiment.callbacks.values()), folder)
            metrics |= _further_metrics(fitting, model, predictions)
            findings = None
            if experiment.study:
                findings = run_study(experiment.study, model, dataset.test, fitting.assembly.cached)
                metrics["word_level"] = findings.numbers
            write_json(folder / "metrics.json", metrics)

            manifest |= asdict(launch) | {
                "task": experiment.model.task,
                "config": config,
                "directory": str(Path.cwd()),
                "data": {"checksums": dataset.checksums, "rows": dataset.sizes(), "classes": len(model.labels)},
                "seeds": {"run": experiment.seed, "members": [job.seed for job in fitting.assembly.jobs]},
                "notes": dataset.notes + notes,
                "versions": provenance.versions(),
                "commit": commit,
                "hardware": provenance.hardware(),
            }
            write_report(Run(folder, manifest), model, findings)
            experiment.logger.log(folder, fitting.assembly.curves(), metrics, predictions)
            manifest["seconds"] = round(time.perf_counter() - started, 1)
    return Run(folder, manifest)


def _already_finished(config: dict[str, Any], folder: Path) -> Run:
    """Repeating an interrupted sweep passes over its finished jobs. Anything else would overwrite a run."""
    finished, experiment = Run.open(folder), build_experiment(config)
    if runs.recipe(finished.config) != runs.recipe(config):
        raise SecondguessError(f"{folder} holds a finished run of another config. Delete it, or choose another folder.")
    if experiment.dataset.load(experiment.model.task).checksums != finished.manifest["data"]["checksums"]:
        raise SecondguessError(f"{folder} holds a finished run on other data. Delete it, or choose another folder.")
    note(f"{folder} already holds this run, finished. It was left as it is.")
    return finished


def _test_predictions(fitting: Fitting, model: Model) -> pd.DataFrame:
    test = fitting.dataset.test
    scores = fitting.judged(test, "test", rivals=True)
    rows = model.assess(scores).assign(text=test["text"].to_numpy())
    if model.sampling.passes:
        rows = rows.join(_mc_dropout(fitting, model))
    leading = ["text", "label", "prediction", "correct", "confidence", "baseline"]
    return pd.concat([rows[leading], rows.drop(columns=leading), scores.features], axis=1)


def _mc_dropout(fitting: Fitting, model: Model) -> pd.DataFrame:
    """The passes' mean posterior for the test texts, or for a sample of `mc.max_texts` of them."""
    test = fitting.dataset.test.reset_index(drop=True)
    test = test.sample(min(len(test), model.sampling.max_texts or len(test)), random_state=0)
    texts = test["text"].tolist()

    def build(folder: Path) -> None:
        note(f"Sampling {model.sampling.passes} dropout passes for {len(texts):,} test texts")
        top = model.sampler.whole(model.scorer.ensemble.vocabulary.encode(texts)).probability.max(1)
        pd.DataFrame({"posterior": top.values, "class": top.indices}).to_parquet(folder / "top.parquet")

    settings = model.sampling.model_dump(exclude={"decomposition"})
    top = pd.read_parquet(fitting.assembly.cached("passes", build, settings, model.seed, texts) / "top.parquet")
    predicted = pd.Series([model.labels[place] for place in top["class"]], index=test.index)
    correct = (predicted == test["label"]).astype("boolean")
    columns = {"mc_dropout": top["posterior"].to_numpy(), "mc_dropout_prediction": predicted}
    return pd.DataFrame(columns | {"mc_dropout_correct": correct})


def _further_metrics(fitting: Fitting, model: Model, predictions: pd.DataFrame) -> dict[str, Any]:
    dataset, assembly, fitted_on = fitting.dataset, fitting.assembly, fitting.calibration_rows
    metrics = fitting.judge.summary(predictions, dataset.test) | {
        "dev_accuracy": float(fitting.dev.correct.mean()),
        "calibration": {"rows": len(fitted_on.rows), "errors": int((1 - fitted_on.correct).sum())},
        "importance": model.calibrator.importance(list(fitted_on.features)),
    }
    if model.guarantee:
        metrics["guarantee"] = decisions(model.guarantee, predictions)
    if model.scorer.weights:
        metrics["consensus_weights"] = model.scorer.weights
    if assembly.vectors:
        metrics["vector_coverage"] = coverage(np.load(assembly.vectors))
    if (novelty := fitting.novelty_auroc(model, "test")) is not None:
        metrics["novelty_auroc"] = novelty
    return metrics
