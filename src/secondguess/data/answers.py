"""The name under which the benchmark scripts import `Answers`."""

from secondguess.files.answers import Answers

__all__ = ["Answers"]
