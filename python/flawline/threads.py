"""Threads for work that NumPy does."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from . import _core

Item = TypeVar("Item")
Done = TypeVar("Done")
_MOST_AT_ONCE = 5  # each may hold a frame and its features
_limiting = threading.Lock()


def map_on_threads(work: Callable[[Item], Done], items: Iterable[Item]) -> list[Done]:
    threads = _core.get_threads()
    workers = min(threads, _MOST_AT_ONCE)
    if workers == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(
        workers, "flawline", _core.limit_this_thread, (threads // workers,)
    ) as pool:
        return list(pool.map(work, items))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin between small products, which is five times slower on a busy machine."""
    from threadpoolctl import threadpool_limits

    # The limit is the whole process's: a second thread would restore the first one's for good.
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        _limiting.release()
