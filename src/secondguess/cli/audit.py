"""`secondguess audit`: a run whose classifier is a log of someone else's answers."""

from argparse import Namespace

from secondguess.cli.run import start
from secondguess.errors import SecondguessError
from secondguess.experiment.overrides import for_audit, key_of, to_overrides
from secondguess.serving.pipes import with_real_file


def main(arguments: Namespace) -> None:
    overrides = to_overrides(with_real_file(arguments.overrides), arguments.multirun)
    if "dataset=file" not in overrides and "dataset.path" not in map(key_of, overrides):
        raise SecondguessError("Name the file that holds the texts, their true labels and the model's answers.")
    start(arguments, for_audit(overrides))
