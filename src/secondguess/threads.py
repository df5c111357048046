"""The CPU threads of torch, and of NumPy's products. Nothing here imports torch, which prediction can do without."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

MAX_THREADS = 16  # in a pool, where each holds a batch's activations

Map = Callable[..., Iterator[Any]]  # like the built-in `map`

_libraries = cache(ThreadpoolController)  # Finding them takes milliseconds.


def pool_size() -> int:
    """As many threads as torch may use, or else as NumPy's BLAS."""
    if torch := sys.modules.get("torch"):
        threads = torch.get_num_threads()
    elif libraries := _libraries().lib_controllers:
        threads = max(library.num_threads for library in libraries)
    else:  # Apple's Accelerate cannot be asked.
        asked = os.environ.get("OMP_NUM_THREADS", "")
        threads = int(asked) if asked.isdecimal() else os.cpu_count()
    return min(threads or 1, MAX_THREADS)


def _set_torch_threads(threads: int) -> int:
    """Returns the previous number."""
    torch = sys.modules.get("torch")
    if not torch:
        return threads
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    return before


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    before = _set_torch_threads(threads)
    try:
        yield
    finally:
        _set_torch_threads(before)


@contextmanager
def thread_pool(workers: int) -> Iterator[Map]:
    """Yield a `map` that runs each call on one thread, and holds at most `workers` + 1 results.

    Threads that share one recurrent sweep wait for each other at every word. With a sweep each, they do not,
    and their number cannot change the rounding.
    """

    def in_order(function: Callable[..., Any], items: Sequence[Any]) -> Iterator[Any]:
        pending = deque(pool.submit(function, item) for item in items[:workers])
        for item in items[workers:]:
            pending.append(pool.submit(function, item))
            yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    with (
        limited_to(1),
        _libraries().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(workers, initializer=_set_torch_threads, initargs=(1,)) as pool,
    ):
        yield in_order if workers > 1 else map
