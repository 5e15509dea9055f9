"""A rule's raw scores at one time: s(x) = Σ_j α_j · cov((x, time), z_j), for each class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Floats, Singles
from .._builds import core
from . import _kernel
from .covariance import Covariance
from .scales import Points, Scales
from .tuning import CONSTANT, LINEAR


@dataclass(frozen=True, eq=False)
class Expansion:
    """`dual` is α, classes × points. A row's scores do not depend on the rows that come with it."""

    covariance: Covariance
    points: Points
    dual: Singles
    time: float

    @cached_property
    def in_time(self) -> Singles:
        """Terms × points."""
        return self.covariance.in_time(np.array([self.time]), self.points)[0]

    @cached_property
    def slopes(self) -> Floats:
        """Classes × numbers: what a unit of each scaled value adds in the linear term."""
        slopes = (self.points.values.T @ (self.dual * self.in_time[LINEAR]).T).T.astype(np.float64)
        return slopes * self.covariance.slopes if len(self.covariance.slopes) else slopes

    @cached_property
    def _constant(self) -> Floats:
        return (self.dual @ self.in_time[CONSTANT]).astype(np.float64)

    def scores(self, X: Any) -> Floats:
        """Rows × classes."""
        scales = self.covariance.scales
        rows, origin = scales.points(X, np.empty(X.shape[0])), np.zeros(len(self.dual))
        if not isinstance(scales, Scales):
            return rows.values @ self.slopes.T + self._constant
        values = rows.values
        if not self.covariance.has_kernel:  # a linear rule goes on for ever
            values = (scales.filled(X) - scales.centre) * scales.factor
        return core.linear_scores(values, self.slopes, origin) + _kernel.kernel_scores(
            rows.places, self.points.tiles, self.covariance.metric, self.in_time, self.dual
        )

    def linear(self) -> tuple[Floats, Floats] | None:
        """coef and intercept, if the scores of rows without gaps are X·coefᵀ + intercept."""
        scales = self.covariance.scales
        if self.covariance.has_kernel or len(scales.categories):
            return None
        coef = np.zeros((len(self.dual), scales.width))
        coef[:, scales.numbers] = self.slopes * scales.factor
        if not isinstance(scales, Scales):
            return coef, self._constant
        middle = np.zeros((1, scales.width))
        middle[0, scales.numbers] = scales.centre
        return coef, self.scores(middle)[0] - coef @ middle[0]
