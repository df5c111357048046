"""What the benchmarks share: fair timing, and the two ways to print a result."""

import argparse
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from secondguess.store import provenance
from secondguess.store.files import flatten


def arguments(description: str | None, **defaults: int | str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"default: {default}")
    return parser.parse_args()


def timed(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """Each contender's seconds in each round. They take turns, so that a busy spell on the machine hits them all."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            started = time.perf_counter()
            contender()
            if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - started)
    return seconds


def best_seconds(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    return {name: min(seconds) for name, seconds in timed(contenders, rounds).items()}


def timed_process(command: Sequence[Any], environment: Mapping[str, str]) -> dict[str, float]:
    """Its seconds by the clock, and on the processor."""
    started, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return {"wall": time.perf_counter() - started, "processor": sum(os.times()[2:4]) - used}


def ratio(theirs: Sequence[float], ours: Sequence[float]) -> dict[str, float]:
    """Of the times in each round."""
    ratios = [rival / own for rival, own in zip(theirs, ours, strict=True)]
    return {"median": median(ratios), "lowest": min(ratios), "highest": max(ratios)}


def processor() -> str:
    """A virtual machine may give only a brand, so the family and model follow it."""
    info = Path("/proc/cpuinfo")
    lines = (line.partition(":") for line in (info.read_text() if info.exists() else "").splitlines())
    fields = {name.strip(): value.strip() for name, _, value in lines}
    if "model name" not in fields:
        return platform.processor()
    return f"{fields['model name']} (family {fields.get('cpu family')}, model {fields.get('model')})"


def report(result: dict[str, Any], as_json: bool) -> None:
    result |= {"commit": provenance.commit(), "hardware": provenance.hardware() | {"processor": processor()}}
    if as_json:
        print(json.dumps(result))
    else:
        for name, value in flatten(result).items():
            print(f"{name:48} {value:.4g}" if isinstance(value, float) else f"{name:48} {value}")
