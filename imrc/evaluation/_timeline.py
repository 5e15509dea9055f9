"""The order of a stream's tasks, which is the estimators' own."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, Indices
from .._data.axis import Axis


class Timeline(NamedTuple):
    """The distinct tasks as `keys` on an `axis`, in order, and each row's position among them."""

    axis: Axis
    keys: Array
    period: Indices

    @classmethod
    def of(cls, task: Any, every: str | None = None) -> Timeline:
        shape = getattr(task, "shape", None) or np.shape(task)
        if len(shape) != 1 or not shape[0]:
            raise ValueError(f"task must hold one label per row; got shape {shape}")
        axis, keys = Axis.placing(None, task, shape[0], every=every)
        return cls(axis, *np.unique(keys, return_inverse=True))

    def of_rows(self, rows: Indices) -> Timeline:
        return Timeline(self.axis, *np.unique(self.keys[self.period[rows]], return_inverse=True))

    @property
    def labels(self) -> Array:
        """As a model's `tasks_` has them."""
        return self.axis.labels(self.keys)
