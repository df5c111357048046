"""A copy of a run that is certified on new rows. Nothing is trained."""

import shutil
from dataclasses import replace
from pathlib import Path

from secondguess.confidence.pipeline import Pipeline
from secondguess.confidence.scored import Role
from secondguess.errors import SecondguessError
from secondguess.guarantee import assumptions, outcomes
from secondguess.guarantee.certificate import Certificate
from secondguess.guarantee.forecast import Forecast
from secondguess.guarantee.held_out import HeldOut
from secondguess.report.run_report import write_report
from secondguess.serving.scored_file import ScoredFile
from secondguess.store.files import write_json
from secondguess.store.guarantees import save_guarantee
from secondguess.store.migrate import results, schemas
from secondguess.store.migrate.guarantees import SUPERSEDED
from secondguess.store.runs import Run
from secondguess.store.writing import writing


def recertified(file: ScoredFile, earlier: Certificate | None, assurance: float) -> Certificate:
    """A run without a forecast gets one without its held-out rows' labels, as the new file may hold those rows."""
    reason = file.unfair
    if file.accepted_only or not file.spot_checks:  # Only rows that we drew at random can speak for such a file.
        reason = assumptions.OUR_RESULTS.get(file.written_by or "") or reason
    if file.missing_group:
        reason = reason or f"the run's rows came in groups, and this file has no column '{file.missing_group}'"
    if reason and not file.assume_random:
        raise SecondguessError(
            f"Nothing was certified, because {reason}. If the rows are a fair sample all the same, add --assume-random"
        )
    rows = file.rows
    fitted = rows.take(rows.labelled & ~file.counts)
    gathered = HeldOut.gather(file.sample, fitted, len(file.sample) + len(fitted))
    # A text that the run is known to get wrong stays vetoed, unless this file shows its copies anew.
    shown = {text.hash for text in gathered.duplicates}
    vetoes = [
        text._replace(frequent=False) for text in file.held_out.duplicates if text.errors and text.hash not in shown
    ]
    held_out = replace(file.held_out, rows=gathered.rows, duplicates=gathered.duplicates + vetoes)
    if file.change:
        held_out = held_out.since(file.change.since)
    if not len(held_out.rows.with_role(Role.HELD_OUT)):
        raise SecondguessError(
            "No labelled row is left to certify on: the run was fitted on these texts or groups, or they are copies of "
            "a few. Give labelled texts that are new to it, several hundred if you can."
        )
    if earlier and earlier.forecast.thresholds:
        forecast = earlier.forecast
    else:
        forecast = Forecast.without_labels(file.held_out.reference)
    held_out = held_out.with_labels(rows.take(rows.labelled)).anonymous()
    return Certificate(held_out, forecast.for_harder_rows(), assurance)


def write_copy(
    run: Run, pipeline: Pipeline, certificate: Certificate, file: ScoredFile, source: str, folder: Path
) -> None:
    """The file's rows also become those that later files are compared with. The test metrics stay."""
    guarantee = outcomes.summary(certificate, file.sample, True, pipeline.labels)
    guarantee |= {"certified_on": source, "audited": "audit" in run.metrics}
    notes = [f"This is a copy of {run.folder.name}, certified on {source}. Its other figures are the first run's."]
    if certificate.held_out.fitted is None:
        notes.append(f"The first run did not record its training texts. If {source} holds any, the rates are false.")
    with writing(folder, run.manifest["overrides"]) as draft:
        for name in run.manifest["files"].keys() - SUPERSEDED:
            if not Path(name).is_absolute() and ".." not in Path(name).parts:
                (draft.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(run.folder / name, draft.folder / name)
        if file.found_group:
            schema = schemas.schema(run.folder / "model", run.config["dataset"], run.manifest["task"])
            write_json(draft.folder / "model/schema.json", schema | {"group": file.found_group})
        save_guarantee(draft.folder / "model", certificate.held_out, certificate)
        write_json(draft.folder / "metrics.json", run.metrics | {"guarantee": guarantee})
        draft.manifest.update(run.manifest | draft.manifest)
        draft.manifest.update(notes=notes + run.manifest["notes"], warnings=results.warnings(run.manifest))
        write_report(draft, pipeline, certificate, [])
