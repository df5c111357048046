"""The CPU threads of torch, and of NumPy's products."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

A = TypeVar("A")
B = TypeVar("B")

MAX_THREADS = 16  # in a pool, where each holds a batch's activations

_libraries = cache(ThreadpoolController)  # Finding them takes milliseconds.


def pool_size() -> int:
    return min(torch.get_num_threads(), MAX_THREADS)


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def thread_pool(workers: int) -> Iterator[Callable[[Callable[[A], B], Sequence[A]], Iterator[B]]]:
    """Yield a `map` that gives each call one thread, and holds one result more than there are `workers` at most.

    Threads that share one recurrent sweep wait for each other at every word. With a sweep each, they do not,
    and their number cannot change the rounding.
    """

    def in_order(function: Callable[[A], B], items: Sequence[A]) -> Iterator[B]:
        pending = deque(pool.submit(function, item) for item in items[:workers])
        for item in items[workers:]:
            pending.append(pool.submit(function, item))
            yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    with (
        limited_to(1),
        _libraries().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool,
    ):
        yield in_order if workers > 1 else map
