"""Sharing the cores among the user's threads, ours, and those of BLAS."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

import scipy.linalg  # noqa: F401 - its BLAS is the one that JAX calls, and must be loaded to be limited
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

S = TypeVar("S")
R = TypeVar("R")

_MOST_WORKERS = 8  # they take turns at Python between their compiled calls, so more would only wait
_controller, _cores = cache(ThreadpoolController), cache(cpu_count)
_lock, _limit, _holders = Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Idle BLAS threads spin, and would take the cores from XLA's. The last thread to leave restores the setting."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def in_parallel(function: Callable[[S], R], items: Iterable[S]) -> list[R]:
    """`map` on threads. One small program cannot keep several cores busy, and a spare thread evens out the load."""
    with one_blas_thread(), ThreadPoolExecutor(min(_cores() + 1, _MOST_WORKERS)) as workers:
        try:
            return list(workers.map(function, items))
        finally:
            workers.shutdown(cancel_futures=True)
