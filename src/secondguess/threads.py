"""torch's CPU threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

A = TypeVar("A")
B = TypeVar("B")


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
    """Yield a `map` that gives each call one thread, and holds no more results than there are `workers`.

    Threads that share one recurrent sweep wait for each other at every word. With a sweep each, they do not,
    and their number cannot change the rounding.
    """

    def in_waves(function: Callable[[A], B], items: Sequence[A]) -> Iterator[B]:
        for start in range(0, len(items), workers):
            yield from pool.map(function, items[start : start + workers])

    with limited_to(1), ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        yield in_waves if workers > 1 else map
