"""Train one member into the cache, resuming from its last finished epoch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch.multiprocessing.spawn import ProcessException

from secondguess.classifiers.network import repeatable
from secondguess.errors import SecondguessError, Stopped
from secondguess.store.files import checksum
from secondguess.threads import limited_to
from secondguess.training.job import RETRY, Job
from secondguess.training.member import MemberModule

_LIGHTNING = "pytorch_lightning|lightning_fabric"


def train(job: Job) -> None:
    try:
        job.entry.ensure(lambda folder: _fit(job, folder))
    except ProcessException as error:
        cause = str(error).strip().splitlines()[-1]
        raise SecondguessError(f"A DDP process of {job.name} failed: {cause}") from error


def _fit(job: Job, folder: Path) -> None:
    config = job.trainer
    config.check_processor()
    whole = [path for path in sorted(folder.glob("*.ckpt")) if path.stem.endswith(checksum(path))]
    device = torch.device(config.device())
    with limited_to(config.threads), quiet_lightning(), torch.random.fork_rng(devices=[]), repeatable(device):
        trainer = Trainer(
            accelerator=device.type,
            devices=config.processes,
            precision="bf16-mixed" if config.chosen_precision() == "bfloat16" else "32-true",
            # Plain "ddp" would relaunch the command line, and with it a whole sweep.
            strategy="ddp_spawn" if config.processes > 1 else "auto",
            plugins=[LightningEnvironment()],  # Inside a Slurm job, Lightning would take its tasks for ranks.
            max_epochs=config.max_epochs,
            callbacks=[_EpochCheckpoint(folder, config.threads)],
            default_root_dir=folder,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            reload_dataloaders_every_n_epochs=1,
            use_distributed_sampler=False,
        )
        try:
            trainer.fit(MemberModule(job, folder), ckpt_path=whole[-1] if whole else None, weights_only=True)
        except SIGTERMException as error:  # Lightning would exit with 0, as if all were well.
            raise Stopped(f"The process training {job.name} was told to stop. {RETRY}") from error
        except SystemExit as error:  # Lightning's answer to Ctrl-C
            raise KeyboardInterrupt from error
    for path in folder.glob("*.ckpt"):
        path.unlink()


class _EpochCheckpoint(Checkpoint):
    """Keeps the last epoch under its own checksum, so that a torn file is never resumed from."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.folder = folder
        self.threads = threads

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        torch.set_num_threads(self.threads)  # DDP's processes start with the defaults.
        if trainer.world_size > 1:
            warnings.filterwarnings("ignore", module=_LIGHTNING)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Resumed from its final epoch, a member would train one more, or none and never write its weights.
        if trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs:
            return
        scratch = self.folder / "next.ckpt"
        trainer.save_checkpoint(scratch, weights_only=False)
        if trainer.is_global_zero:
            newest = scratch.rename(self.folder / f"{trainer.current_epoch:06}-{checksum(scratch)}.ckpt")
            for path in set(self.folder.glob("*.ckpt")) - {newest}:
                path.unlink()


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Lightning's advice on workers, loggers and unused devices is about choices that were made on purpose."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=_LIGHTNING)
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
