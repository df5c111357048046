"""One run, from a composed config to a finished folder."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.console import note, progress, step
from secondguess.data.dataset import Dataset
from secondguess.data.rows import Rows
from secondguess.data.shifts import check_shifts
from secondguess.errors import SecondguessError
from secondguess.evaluation.callbacks import Evaluation
from secondguess.experiment.config import Experiment, build_experiment, for_data, model_notes
from secondguess.experiment.fit import fit
from secondguess.experiment.other_splits import dev_metrics, shift_metrics
from secondguess.experiment.overrides import key_of
from secondguess.experiment.predictions import prediction_table
from secondguess.experiment.run_metrics import run_metrics
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.held_out import HeldOut
from secondguess.guarantee.outcomes import contradiction
from secondguess.report.run_report import write_report
from secondguess.store import plugins, provenance
from secondguess.store.cache import Cache
from secondguess.store.files import digest, read_json, write_json
from secondguess.store.guarantees import save_guarantee
from secondguess.store.migrate.parts import same_settings
from secondguess.store.places import with_aliases, without_places
from secondguess.store.runs import MANIFEST, Run, result_settings
from secondguess.store.writing import writing
from secondguess.training.job import HISTORY


@dataclass(frozen=True)
class Launch:
    """How a run was asked for."""

    overrides: list[str] = field(default_factory=list)
    choices: dict[str, str | None] = field(default_factory=dict)  # the option taken in each config group
    sweep: str | None = None


def run(config: dict[str, Any], folder: Path, launch: Launch, cache: Cache) -> Run:
    """A config or a file that is refused leaves nothing behind."""
    started = time.perf_counter()
    commit = provenance.commit()
    experiment = build_experiment(config)
    with progress("Reading"):
        dataset = experiment.dataset.load(experiment.model.task)
    if (folder / MANIFEST).exists():
        return _already_finished(config, launch, dataset, folder)
    experiment = for_data(experiment, dataset)
    dataset.notes.extend(model_notes(experiment, dataset))
    for message in dataset.notes:
        note(message)
    check_shifts(dataset, experiment.shifts)
    for evaluator in experiment.evaluators:
        evaluator.check_data(dataset)

    with writing(folder, launch.overrides) as draft, experiment.logger.session(folder, config, launch.sweep):
        draft.manifest.update(
            asdict(launch),
            task=experiment.model.task,
            config=config,
            directory=str(Path.cwd()),
            versions=provenance.versions(),
            commit=commit,
        )
        _fill(draft, experiment, dataset, cache)
        draft.manifest["seconds"] = round(time.perf_counter() - started, 1)
    return Run.open(folder)


def _fill(draft: Run, experiment: Experiment, dataset: Dataset, cache: Cache) -> None:
    fitted = fit(experiment, dataset, cache)
    pipeline = fitted.pipeline
    for message in fitted.notes:
        note(message)
    pipeline.save(draft.folder / "model")
    dataset.save_schema(draft.folder / "model")
    outputs = fitted.classify(dataset.test, "test")
    test = fitted.score(dataset.test, outputs)
    with step("Comparing scores"):
        predictions = prediction_table(fitted, dataset.test, outputs, test, "test")
    predictions.to_parquet(draft.folder / "predictions.parquet")
    evaluation = Evaluation(predictions, draft.folder, dataset, fitted)
    metrics = fitted.evaluate(evaluation, experiment.evaluators)
    with step("Measuring"):
        metrics |= run_metrics(fitted, dataset, predictions, test)
        metrics |= dev_metrics(experiment, fitted, dataset, draft.folder)
        metrics |= shift_metrics(experiment, fitted, dataset, draft.folder)
    certificate = _unless_contradicted(fitted.certificate, metrics, experiment, dataset)
    held_out = certificate.held_out if certificate else HeldOut(test, dataset.fitted)
    held_out = held_out.anonymous().with_salt(digest(dataset.checksums), Rows.join([dataset.train, dataset.dev]))
    save_guarantee(draft.folder / "model", held_out, certificate)
    write_json(draft.folder / "metrics.json", metrics)

    messages = [*dataset.notes, *fitted.notes]
    draft.manifest.update(
        data={"checksums": dataset.checksums, "rows": dataset.sizes(), "classes": len(pipeline.labels)},
        seeds={"run": experiment.seed, "members": [job.seed for job in fitted.main.jobs]},
        hardware=provenance.hardware(),
        notes=[str(message) for message in messages],
        warnings=[str(message) for message in messages if message.kind == "warning"],
    )
    draft.manifest.update(without_places(draft.manifest))  # before the report quotes it
    with step("Writing the report"):
        write_report(draft, pipeline, certificate, evaluation.sections)
    histories = (read_json(job.entry.path / HISTORY) for job in fitted.standard.without_dev.main.jobs)
    epochs = [{"member": index} | row for index, history in enumerate(histories) for row in history]
    experiment.logger.log(draft.folder, pd.DataFrame(epochs), metrics, predictions)


def _unless_contradicted(
    certificate: Certificate | None, metrics: dict[str, Any], experiment: Experiment, dataset: Dataset
) -> Certificate | None:
    """A user's own test file that contradicts a rate withholds the certificate. The metrics keep what was found."""
    if not (certificate and "test" in dataset.checksums) or experiment.guarantee.assume_random:
        return certificate
    reason = contradiction(metrics["guarantee"])
    if reason is None:
        return certificate
    reason += ". To keep the rates all the same, add guarantee.assume_random=true"
    metrics["guarantee"] |= {"reason": reason, "withheld": True}
    return replace(certificate, withheld=reason)


def _already_finished(config: dict[str, Any], launch: Launch, dataset: Dataset, folder: Path) -> Run:
    """Repeating an interrupted sweep passes over its finished jobs. Anything else would overwrite a run."""
    finished = Run.open(folder)
    if not was_made_by(finished, config, launch.overrides):
        raise SecondguessError(f"{folder} holds a finished run of another config. Delete it, or choose another folder.")
    if dataset.checksums != finished.manifest["data"]["checksums"]:
        raise SecondguessError(f"{folder} holds a finished run on other data. Delete it, or choose another folder.")
    note(f"{folder} already holds this run, finished. It was left as it is.")
    return finished


def was_made_by(run: Run, config: dict[str, Any], overrides: Sequence[str]) -> bool:
    """The code of the user's own parts counts as a part of the config."""
    saved = result_settings(with_aliases(run.config))
    asked = result_settings(with_aliases(config))
    if run.manifest.get("plugins") not in (None, plugins.sources(asked)):
        return False
    typed = {key_of(override) for override in overrides}
    return same_settings(saved, asked, run.manifest["format"], typed)
