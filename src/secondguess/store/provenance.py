"""What a run was made with."""

import os
import platform
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

PACKAGES = (
    "secondguess torch pytorch-lightning torchmetrics hydra-core xgboost xgboost-cpu scikit-learn scipy numpy pandas "
    "regex gensim sentence-transformers transformers onnxruntime tokenizers"
)


@cache
def version(package: str) -> str | None:
    from importlib import metadata  # slow to import

    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: one for name in PACKAGES.split() if (one := version(name))}


def commit() -> str | None:
    """Of the clone that this code runs from, marked -dirty if it has been edited. None for an installed wheel."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():
        return None
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()
    return None


def hardware() -> dict[str, Any]:
    import torch

    gpus = []
    with suppress(RuntimeError, AssertionError):  # An old driver counts its devices, but cannot name them.
        gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": torch.backends.cpu.get_cpu_capability(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "gpus": gpus,
    }
