"""`secondguess run`"""

from argparse import Namespace

from secondguess.experiment.compose import as_yaml
from secondguess.experiment.launch import launch
from secondguess.experiment.overrides import to_overrides
from secondguess.serving.pipes import with_real_file
from secondguess.store.runs import Run


def main(arguments: Namespace) -> None:
    start(arguments, to_overrides(with_real_file(arguments.overrides), arguments.multirun))


def start(arguments: Namespace, overrides: list[str]) -> None:
    if arguments.show_config:
        print(as_yaml(overrides, arguments.multirun, arguments.config_dir), end="")
    else:
        launch(overrides, arguments.multirun, arguments.config_dir, arguments.plugin, _show)


def _show(run: Run) -> None:
    from secondguess.report import terminal

    terminal.show_run(run)
    if "word_level" in run.metrics:
        from secondguess.papers.word_report import show_study

        show_study(run)
    terminal.show_report_path(run)
