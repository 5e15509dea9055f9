"""Run independent solves on threads. The compiled loops release the GIL."""

import os
from _thread import RLock  # threading.RLock, without the time to import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from .parameters import jobs

_T = TypeVar("_T")
_R = TypeVar("_R")

_allowed: ContextVar[int] = ContextVar("threads", default=1)


class Turns:
    """A lock that its owner can be pickled or deep-copied with. The copy gets a new one."""

    def __init__(self) -> None:
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, ()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


@contextmanager
def allowing(n_jobs: Any) -> Iterator[None]:
    """Let `each` use threads: None is one, −1 is one per processor, −2 one fewer, and so on."""
    threads = jobs(n_jobs) or 1
    token = _allowed.set(threads if threads > 0 else _processors() + 1 + threads)
    try:
        yield
    finally:
        _allowed.reset(token)


def _processors() -> int:
    """Those that this process may use."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def each(function: Callable[[_T], _R], items: Sequence[_T]) -> list[_R]:
    """`function` of each item, in order. Calls inside it stay on their own thread."""
    threads = min(_allowed.get(), len(items))
    if threads <= 1:
        return [function(item) for item in items]

    from concurrent.futures import ThreadPoolExecutor

    def alone(item: _T) -> _R:
        with allowing(None):
            return function(item)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(alone, items))
