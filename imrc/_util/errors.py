"""The errors and warnings that callers may want to catch by name."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[Warning] | None] = ContextVar("warnings", default=None)


class NotFittedError(ValueError, AttributeError):
    """A model was queried before it had learned anything."""


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


class FarTaskError(ValueError):
    """A task lies so far after all others that it is probably a slip, such as 2201 for 2021."""

    def __str__(self) -> str:
        return f"{self.args[0]}; correct it, or if it is right, set allow_far_tasks=True"


class EmptyUncertaintySetWarning(UserWarning):
    """In the published variant, no distribution on a task's rows has the tracked moments."""


class ConvergenceWarning(UserWarning):
    """A solve stopped before its duality gap was small enough."""


class ConstantRuleWarning(UserWarning):
    """A rule gives every row one class, although its tasks have several."""


class TimeWarning(UserWarning):
    """Task labels were taken as given, but probably do not say what was meant."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called into this package, however deep the cause lies."""
    if (collected := _collected.get()) is not None:
        collected.append(category(message))
        return
    package, frame, level = __name__.partition(".")[0], sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def collecting() -> Iterator[list[Warning]]:
    """Gather this thread's `warn`ings. `catch_warnings` would catch those of all threads."""
    collected: list[Warning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
