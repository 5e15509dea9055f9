"""The errors and warnings that callers may want to catch by name."""


class NotFittedError(ValueError, AttributeError):
    """A model was queried before it had learned anything."""


class ModelFileError(ValueError):
    """A file is not a model that this release can open."""


class EmptyUncertaintySetWarning(UserWarning):
    """No distribution on a task's rows has the tracked moments, so there is no exact solution."""


class ConvergenceWarning(UserWarning):
    """A solve stopped before its duality gap was small enough."""
