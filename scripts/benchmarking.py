"""What the benchmarks share: fair timing, and the two ways to print a result."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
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


def secondguess(*words: object, cache: Path | None = None) -> str:
    """Run a command in a process of its own, and return what it prints."""
    environment = os.environ | ({"SECONDGUESS_CACHE": str(cache)} if cache else {})
    command = [sys.executable, "-m", "secondguess", *map(str, words)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def report(result: dict[str, Any], as_json: bool) -> None:
    result |= {"commit": provenance.commit(), "hardware": provenance.hardware()}
    if as_json:
        print(json.dumps(result))
    else:
        for name, value in flatten(result).items():
            print(f"{name:48} {value:.4g}" if isinstance(value, float) else f"{name:48} {value}")
