"""Time rivals in turns on one thread, so that a busy moment costs each of them alike."""

import math
import platform
import statistics
import time
import tracemalloc
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Name = TypeVar("Name")
Call = Callable[[], object]

SHORTEST_TURN = 0.02  # seconds; quick calls are repeated to fill it


def interleaved(
    calls: Mapping[Name, Call], *, rounds: int = 7, clock: Callable[[], float] = time.process_time
) -> dict[Name, float]:
    """Seconds per call of each: the median over the rounds, after one call to warm up.

    The default clock leaves out other processes. Pass `time.perf_counter` to time threads.
    """

    def seconds_per_call(call: Call, repeats: int) -> float:
        start = clock()
        for _ in range(repeats):
            call()
        return (clock() - start) / repeats

    for call in calls.values():  # also loads the libraries whose threads are limited below
        call()
    with threadpool_limits(limits=1):
        repeats = dict.fromkeys(calls, 1)
        turns: dict[Name, list[float]] = {name: [] for name in calls}
        for _ in range(rounds):
            for name, call in calls.items():
                seconds = seconds_per_call(call, repeats[name])
                turns[name].append(seconds)
                repeats[name] = math.ceil(SHORTEST_TURN / max(seconds, 1e-7))
    return {name: statistics.median(seconds) for name, seconds in turns.items()}


def seconds_of(call: Call) -> float:
    """The CPU seconds of one call, for work that is too slow to repeat or that fills a cache."""
    start = time.process_time()
    call()
    return time.process_time() - start


def saved_bytes(model: Any) -> int:
    """The size of a model's file."""
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.imrc"))
        return path.stat().st_size


def peak_bytes(call: Call) -> int:
    """The most memory that one call has allocated at once."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def duration(seconds: float) -> str:
    """A time to three digits, in the unit that suits it."""
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:,.0f} s"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.3g} MB" if size < 999.5e6 else f"{size / 1e6:,.0f} MB"


def times(ratio: float) -> str:
    """A ratio of two times."""
    return f"{ratio:.1f}×" if ratio < 99.95 else f"{ratio:,.0f}×"


def processor() -> str:
    """The processor's name, to print beside the times."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
