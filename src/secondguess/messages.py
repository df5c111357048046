"""What a user is told beside a result. A refusal is a `SecondguessError`."""

from dataclasses import dataclass
from typing import Literal


class SecondguessWarning(UserWarning):
    """How a message reaches a Python program. The command line prints it on stderr."""


@dataclass(frozen=True)
class Message:
    """A note says what was done. A warning says why a result may be wrong, and a report puts it first."""

    text: str
    kind: Literal["note", "warning"] = "note"

    def __str__(self) -> str:
        return f"Warning: {self.text}" if self.kind == "warning" else self.text
