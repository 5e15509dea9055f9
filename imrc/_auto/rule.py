"""The solved candidates of one task, and the classifier that blends them."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._util.arrays import Floats, Indices, softmax
from .._util.threads import together
from .blending import Blend
from .kernel import Kernel
from .linear import Linear
from .settings import Settings
from .tracking import Tracked, View


@dataclass(frozen=True, eq=False)
class Solved:
    """Scores of the classes in `codes`, which say what a row adds to their prior shares."""

    codes: Indices
    drift: float
    class_shares: Floats
    totals: Floats
    linear: Linear | None
    kernel: Kernel | None

    @classmethod
    def of(cls, view: View, settings: Settings) -> Self:
        tracked, X = Tracked.of(view, settings), view.history.rows["X"]

        def fit(name: str, kind: type[Linear | Kernel]) -> Linear | Kernel | None:
            candidates = [candidate for candidate in settings.candidates if candidate.map == name]
            return kind.fit(X, tracked, candidates, settings) if candidates else None

        maps = together(partial(fit, "linear", Linear), partial(fit, "kernel", Kernel))
        return cls(view.codes, tracked.drift, tracked.shares, tracked.totals, *maps)

    def evidence(self, X: Floats) -> Floats:
        """Rows × candidates × classes."""
        parts = [part.evidence(X) for part in (self.linear, self.kernel) if part is not None]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def ess(self, steps: int) -> float:
        return float((self.totals / (1 + self.totals * self.drift * steps)).sum())


class Columns(NamedTuple):
    """Where a rule's classes stand among all labels."""

    known: Indices
    labels: int


class BlendedRule:
    """Scores are the log of the class shares plus each candidate's evidence times its share.

    They average zero over the classes that the rule knows. Any other label gets −log(1 + ESS),
    so it is never predicted and never impossible.
    """

    def __init__(
        self, solved: Solved, blend: Blend, class_shares: Floats, ess: float, columns: Columns
    ) -> None:
        self.solved, self.blend, self.ess, self._known = solved, blend, ess, columns.known
        shares, logs = blend.sharpness * blend.shares, blend.sharpness * np.log(class_shares)
        self._intercept = np.full(columns.labels, -np.log1p(max(ess, 1)))
        self._intercept[self._known] = logs - logs.sum() / len(logs)
        self._coef, self._kernel, split = None, None, 0
        if solved.linear is not None:
            split = len(solved.linear.coef)
            coef, intercept = solved.linear.blended(shares[:split])
            self._coef = np.zeros((columns.labels, coef.shape[1]))
            self._coef[self._known] = coef
            self._intercept[self._known] += intercept
        if solved.kernel is not None and shares[split:].any():
            self._kernel = solved.kernel.blended(shares[split:])

    @property
    def linear(self) -> tuple[Floats, Floats] | None:
        if self._coef is None or self.solved.kernel is not None:
            return None
        return self._coef, self._intercept

    def scores(self, X: Floats) -> Floats:
        if self._coef is None:
            scores = np.tile(self._intercept, (len(X), 1))
        else:
            scores = _core.linear_scores(X, self._coef, self._intercept)
        if self._kernel is not None:
            scores[:, self._known] += self._kernel.evidence(X)
        return scores

    def probabilities(self, X: Floats) -> Floats:
        return softmax(self.scores(X))
