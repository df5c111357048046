"""What a run was made with."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from secondguess import __version__
from secondguess.store.files import checksums, digest
from secondguess.threads import pool_size

PACKAGES = (
    "torch pytorch-lightning torchmetrics hydra-core xgboost xgboost-cpu scikit-learn scipy numpy pandas "
    "regex gensim sentence-transformers transformers onnxruntime tokenizers"
)
_SOURCE = Path(__file__).parents[1]
_DOWNSTREAM = ("cli", "explain", "guarantee", "pages", "report", "serving")  # They compute nothing that is cached.


@cache
def version(package: str) -> str | None:
    from importlib import metadata  # slow to import

    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return None


def versions() -> dict[str, str]:
    """Ours is the code's own, since an editable install keeps the number that it was installed with."""
    installed = {name: found for name in PACKAGES.split() if (found := version(name))}
    return {"python": platform.python_version(), "secondguess": __version__} | installed


@cache
def code() -> str:
    """A checksum of the part of our own source that a cached result can depend on."""
    files = (path for path in _SOURCE.rglob("*.py") if path.relative_to(_SOURCE).parts[0] not in _DOWNSTREAM)
    return digest(checksums(_SOURCE, files))[:12]


def commit() -> str | None:
    """Of the clone that this code runs from, marked -dirty if it has been edited. None for an installed wheel."""
    root = _SOURCE.parents[1]
    if not (root / ".git").exists():
        return None
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()
    return None


def hardware() -> dict[str, Any]:
    """A run that has not imported torch has used no GPU."""
    gpus = []
    if torch := sys.modules.get("torch"):
        with suppress(RuntimeError, AssertionError):  # An old driver counts its devices, but cannot name them.
            gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", ())),
        "cores": os.cpu_count(),
        "threads": pool_size(),
        "gpus": gpus,
    }
