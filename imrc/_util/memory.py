"""Refuse at once what could only end, much later, in running out of memory."""

import os
from contextlib import suppress

_ALWAYS_FITS = 2**28  # bytes; below this the system is not even asked
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_USABLE_SHARE = 0.85  # the rest is for the interpreter, its libraries and the caller's own data


def require(needed: float, what: str, remedy: str) -> None:
    """A ValueError if `what` needs more bytes than this process may have."""
    if needed > _ALWAYS_FITS and needed > _USABLE_SHARE * (limit := _limit()):
        raise ValueError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB in all; {remedy}"
        )


def _limit() -> float:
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
