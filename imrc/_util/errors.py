"""The errors and warnings that callers may want to catch by name."""

import sys
import warnings


class NotFittedError(ValueError, AttributeError):
    """A model was queried before it had learned anything."""


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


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
    package, frame, level = __name__.partition(".")[0], sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == package:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
