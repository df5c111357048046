"""How far to trust a text classifier's answer, and which words make it doubt.

The names in `__all__` are the public Python interface. Everything else may change.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from secondguess.errors import SecondguessError

if TYPE_CHECKING:
    from secondguess.api import Prediction, Predictor, audit, fit, load
    from secondguess.explain.explanation import Explanation
    from secondguess.labelling.api import label

# Both libraries read their switch when they are imported. Without it, ONNX Runtime writes a device id and queues an
# event before any call could stop it, and the hub's client reports on the environment with each request.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.4.0"
__all__ = ["Explanation", "Prediction", "Predictor", "SecondguessError", "audit", "fit", "label", "load"]


def __getattr__(name: str) -> Any:
    """Import the rest on first use, so that `secondguess --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module 'secondguess' has no attribute '{name}'")
    return getattr(importlib.import_module("secondguess.labelling.api" if name == "label" else "secondguess.api"), name)
