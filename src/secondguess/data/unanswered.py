"""The file of an audit whose model is at hand, so that the rows need not hold its answers."""

from pathlib import Path
from typing import Self

from secondguess.data.dataset import Dataset
from secondguess.data.logs import Log
from secondguess.data.rows import Rows
from secondguess.data.user import UserFiles
from secondguess.errors import SecondguessError
from secondguess.files.schema import Task


class Unanswered(Log):
    has_answers = False

    @classmethod
    def like(cls, log: Log) -> Self:
        for key in ("prediction", "confidence", "scores", "scale", "extract"):
            if getattr(log, key):
                raise SecondguessError(f"dataset.{key} would have no effect: the model itself answers. Leave it out.")
        return cls(**log.model_dump())

    def read(self, task: Task) -> Dataset:
        dataset = UserFiles.read(self, task)
        if not self.train:
            return dataset
        audited = Rows.join([dataset.train, dataset.certify, dataset.test])
        return self._with_extra(dataset, Path(self.train).expanduser(), audited)
