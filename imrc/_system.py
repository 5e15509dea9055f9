"""What the package asks of the operating system: threads, memory, and files written whole."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from threading import RLock
from typing import Any, BinaryIO, TypeVar

from ._arguments import jobs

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

    def alone(item: _T) -> _R:
        with allowing(None):
            return function(item)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(alone, items))


_ALWAYS_FITS = 2**28  # bytes; below this the system is not even asked
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_USABLE_SHARE = 0.85  # the rest is for the interpreter, its libraries and the caller's own data


def require_memory(needed: float, what: str, remedy: str) -> None:
    """A ValueError if `what` needs more bytes than this process may have."""
    if needed > _ALWAYS_FITS and needed > _USABLE_SHARE * (limit := _memory_limit()):
        raise ValueError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB in all; {remedy}"
        )


def _memory_limit() -> float:
    """The least of the machine's memory, the container's and the process's, where known."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError), open(path) as file:  # no container, or "max"
            limits.append(int(file.read()))
    with suppress(ImportError):
        import resource

        limits += [resource.getrlimit(cap)[0] for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


@contextmanager
def replacing(path: str | os.PathLike[str], *, devices: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on the disk.

    It keeps the permissions of the file that it replaces, and a link keeps pointing at it. An
    `OSError` names `path`, not the draft.

    Args:
        devices: Write straight to a device or pipe such as /dev/stdout, which is else refused.
    """
    if Path(path).exists() and not Path(path).is_file():
        if not devices:
            raise ValueError(f"cannot save to {path}: it exists and is not a regular file")
        with open(path, "wb") as device:
            yield device
        return
    target = Path(path).resolve()
    draft = target.with_name(f".imrc-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
