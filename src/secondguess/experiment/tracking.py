"""Where a run's curves, metrics, tables and figures are logged."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field

from secondguess.errors import SecondguessError
from secondguess.store.component import Settings
from secondguess.store.files import flatten


def _scalars(metrics: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in flatten(metrics, "/").items() if isinstance(value, int | float)}


class Tracker(Settings):
    @contextmanager
    def session(self, folder: Path, config: dict[str, Any], sweep: str | None) -> Iterator[None]:
        """Open for as long as the run lasts."""
        yield

    @abstractmethod
    def log(self, folder: Path, curves: pd.DataFrame, metrics: dict[str, Any], predictions: pd.DataFrame) -> None:
        """`curves` has a row for each member and epoch. Members from the cache bring theirs along."""


class Csv(Tracker):
    def log(self, folder: Path, curves: pd.DataFrame, metrics: dict[str, Any], predictions: pd.DataFrame) -> None:
        (folder / "logs").mkdir(exist_ok=True)
        curves.to_csv(folder / "logs" / "curves.csv", index=False)
        pd.Series(_scalars(metrics), name="value").to_csv(folder / "logs" / "metrics.csv", index_label="metric")


class Wandb(Tracker):
    project: Annotated[str, Field(pattern=r"^[^/\\#?%:]{1,128}$")] = "secondguess"  # A team goes in `entity`.
    entity: str | None = None
    online: bool = False

    _run: Any

    @property
    def _mode(self) -> Literal["online", "offline"]:
        return "online" if self.online else "offline"

    def check(self) -> None:
        os.environ["WANDB_MODE"] = self._mode
        if not self.online:
            os.environ["WANDB_ERROR_REPORTING"] = "false"
        import wandb  # It reads those variables on import.

        if self.online and not wandb.login(prompt=False, verify=False):
            raise SecondguessError("logger.online=true needs a login. Run `wandb login`, or set WANDB_API_KEY.")

    @contextmanager
    def session(self, folder: Path, config: dict[str, Any], sweep: str | None) -> Iterator[None]:
        import wandb

        (folder / "logs").mkdir(exist_ok=True)
        self._run = wandb.init(
            project=self.project,
            entity=self.entity,
            name=f"{folder.parent.name}/{folder.name}",
            group=sweep,
            config=config,
            dir=folder / "logs",
            mode=self._mode,
            reinit="create_new",
            settings=wandb.Settings(console="off", quiet=True),
        )
        exit_code = 1
        try:
            yield
            exit_code = 0
        finally:
            self._run.finish(exit_code)

    def log(self, folder: Path, curves: pd.DataFrame, metrics: dict[str, Any], predictions: pd.DataFrame) -> None:
        import wandb

        self._run.define_metric("member_*", step_metric="epoch")
        for row in curves.to_dict("records"):
            member, epoch = row.pop("member"), row.pop("epoch")
            self._run.log({"epoch": epoch} | {f"member_{member}/{name}": value for name, value in row.items()})
        confidence = pd.DataFrame(metrics["confidence"]).T.drop(columns=["reliability", "undefined"], errors="ignore")
        doubtful = predictions.nsmallest(100, "confidence")[["text", "label", "prediction", "confidence"]]
        self._run.log(
            _scalars(metrics)
            | {"tables/confidence": wandb.Table(dataframe=confidence.astype(float).reset_index(names="score"))}
            | {"tables/most_doubtful": wandb.Table(dataframe=doubtful)}
            | {f"figures/{path.stem}": wandb.Image(str(path)) for path in sorted(folder.glob("figures/*.png"))}
        )
