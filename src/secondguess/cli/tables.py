"""`secondguess tables`: it reads finished runs, and trains nothing."""

from argparse import Namespace

from secondguess.console import note
from secondguess.experiment.compose import planned_jobs
from secondguess.papers.confidence_tables import add_confidence_paper
from secondguess.papers.decomposition_tables import add_decomposition
from secondguess.papers.traffic_tables import add_traffic
from secondguess.papers.word_report import add_word_level
from secondguess.report.document import Document
from secondguess.report.results import gather
from secondguess.store.runs import Run


def main(arguments: Namespace) -> None:
    root = arguments.folder
    results, problems = gather(root, planned_jobs(root))
    document = Document(problems=problems)
    if arguments.metrics is not None:
        document.metrics = results.metrics_named([name.strip() for name in arguments.metrics.split(",")])

    if arguments.against:
        document.add_comparisons(results, Run.open(arguments.against))
    add_confidence_paper(document, results)
    add_word_level(document, results)
    add_decomposition(document, results)
    add_traffic(document, results)
    document.add_sweeps(results, root)

    output = arguments.output or root / "tables"
    document.save(output)
    print(document.markdown())
    for problem in document.problems:
        note(problem)
    note(f"Wrote {output}")
