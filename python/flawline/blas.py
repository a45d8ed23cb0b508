"""Keeps NumPy's BLAS to one thread while it works on small matrices.

Its threads spin between products, which makes that work five times slower on a busy machine.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock, _limit = threading.Lock(), ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last thread to leave lifts it."""
    from threadpoolctl import threadpool_limits

    global _users
    with _lock:
        if not _users:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
