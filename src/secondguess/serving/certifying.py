"""A copy of a run that is certified on new rows. Nothing is trained."""

import shutil
from dataclasses import replace
from pathlib import Path

from secondguess.confidence.pipeline import Pipeline
from secondguess.errors import SecondguessError
from secondguess.evaluation.decisions import decisions
from secondguess.evaluation.monitor import Monitor
from secondguess.guarantee.search import ThresholdGrid
from secondguess.report.run_report import write_report
from secondguess.store.files import write_json
from secondguess.store.runs import MANIFEST, Run
from secondguess.store.writing import writing


def check_new_folder(run: Run, folder: Path) -> None:
    if folder.resolve().is_relative_to(run.folder.resolve()) or (folder / MANIFEST).exists() or folder.is_file():
        raise SecondguessError(f"--certify writes a new run, and {folder} is taken. Choose a new folder.")


def recertified(pipeline: Pipeline, monitor: Monitor, assurance: float) -> Pipeline:
    """A run without a grid gets one from its own held-out rows' confidences alone, as the new file may hold those rows.

    New rows are often far harder than forecast, so the search starts from a stricter threshold.
    """
    if monitor.refusal:
        raise SecondguessError(f"Nothing was certified, because {monitor.refusal}.")
    rows = monitor.reference.certification_set(monitor.rows)
    if not len(rows.held_out):
        raise SecondguessError(
            "No labelled row is left to certify on: the run was fitted on these texts or groups, or they are copies of "
            "a few. Give labelled texts that are new to it, several hundred if you can."
        )
    grid = (pipeline.guarantee and pipeline.guarantee.grid) or ThresholdGrid.from_scores(monitor.reference.rows.views())
    grid = replace(grid, error_multipliers=(0.5, 1, 2, 4, 8))
    return pipeline.certified(grid, rows, assurance, warnings=monitor.warnings)


def certified_copy(run: Run, pipeline: Pipeline, monitor: Monitor, source: str, folder: Path) -> Run:
    """The rows that `monitor` saw also become those that later files are compared with. The test metrics stay."""
    if not len(monitor.labelled) and len(monitor.counted):
        raise SecondguessError(f"--certify needs labels, and {source} has none. Name their column with --label.")
    certified = recertified(pipeline, monitor, run.config["guarantee"]["confidence"])
    assert certified.guarantee
    reference = replace(monitor.reference, rows=monitor.labelled)
    summary = decisions(certified.guarantee, monitor.labelled, None, pipeline.labels) | {"certified_on": source}
    notes = [f"This is a copy of {run.folder.name}, certified on {source}. Its other figures are the first run's."]
    if reference.fitted is None:
        notes.append(f"The first run did not record its training texts. If {source} holds any, the rates are false.")

    with writing(folder, run.manifest["overrides"]) as draft:
        for name in run.manifest["files"]:
            if not Path(name).is_absolute() and ".." not in Path(name).parts:
                (draft.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(run.folder / name, draft.folder / name)
        for part in (certified.guarantee, certified.label_sets, certified.by_class, reference):
            if part:
                part.save(draft.folder / "model")
        write_json(draft.folder / "metrics.json", run.metrics | {"guarantee": summary})
        draft.manifest.update(run.manifest | draft.manifest, notes=notes + run.manifest["notes"])
        write_report(draft, certified, [])
    return Run.open(folder)
