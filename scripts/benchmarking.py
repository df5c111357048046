"""What the benchmarks share: fair timing, and the two ways to print a result."""

import argparse
import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from secondguess.store import provenance
from secondguess.store.files import flatten


def arguments(description: str | None, **defaults: int | str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"default: {default}")
    return parser.parse_args()


def best_seconds(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contender's fastest time. They take turns, so that a busy spell on the machine hits them all."""
    seconds = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            seconds[name] = min(seconds[name], time.perf_counter() - started)
    return seconds


def report(result: dict[str, Any], as_json: bool) -> None:
    result |= {"commit": provenance.commit(), "hardware": provenance.hardware()}
    if as_json:
        print(json.dumps(result))
    else:
        for name, value in flatten(result).items():
            print(f"{name:48} {value:.4g}" if isinstance(value, float) else f"{name:48} {value}")
