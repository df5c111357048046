"""The CPU threads of torch, and of NumPy's products. Nothing here imports torch, which prediction can do without."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

MAX_THREADS = 16  # in a pool, where each holds a batch's activations

_libraries = cache(ThreadpoolController)  # Finding them takes milliseconds.


def pool_size() -> int:
    torch, blas = sys.modules.get("torch"), _libraries().lib_controllers
    return min(torch.get_num_threads() if torch else max((one.num_threads for one in blas), default=1), MAX_THREADS)


def _set_torch_threads(threads: int) -> int:
    """Returns the previous number."""
    if not (torch := sys.modules.get("torch")):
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
def thread_pool(workers: int) -> Iterator[Callable[..., Iterator[Any]]]:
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
