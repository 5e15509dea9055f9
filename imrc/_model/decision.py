"""How `predict` turns a rule's answers into a label: by scores, weights or thresholds."""

import zlib
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _arguments as check
from .._arrays import Floats, Indices, against_thresholds
from .._builds import core
from .._data.classes import Classes
from .._data.values import plain_value
from .._errors import InputError, Option


class Decision(NamedTuple):
    """With a number for each label in one of its tuples, or in neither for the highest score.

    Attributes:
        factors: By what each probability is multiplied.
        thresholds: The probability from which a label is given, or 0 if it has none.
        code: Tells the track record of one decision from that of another; 0 for the plain one.
    """

    factors: tuple[float, ...] | None = None
    thresholds: tuple[float, ...] | None = None
    code: int = 0

    def choose(self, probabilities: Floats) -> Indices:
        """The position of each row's label."""
        if self.thresholds is not None:
            return core.best_class(against_thresholds(probabilities, np.array(self.thresholds)))
        return core.best_class(probabilities * (self.factors or 1))

    def apply(self, rule: Any, X: Any, scores: Floats | None = None) -> Indices:
        """Likewise for mapped rows, whose `scores` under the rule may be at hand."""
        if self.factors or self.thresholds:
            return self.choose(rule.probabilities(X))
        return core.best_class(rule.scores(X) if scores is None else scores)


class Preference(NamedTuple):
    """A model's checked `class_weight` and `threshold`, of which at most one is not None."""

    class_weight: Any
    threshold: Any

    @classmethod
    def checked(cls, class_weight: Any, threshold: Any) -> Self:
        if class_weight is not None and threshold is not None:
            raise InputError(
                Option("class_weight"),
                " and ",
                Option("threshold"),
                " both set the decision; give one",
            )
        if isinstance(class_weight, Mapping):
            class_weight = {
                plain_value(label): check.number(f"class_weight[{label!r}]", weight, zero=True)
                for label, weight in class_weight.items()
            }
        else:
            check.option("class_weight", class_weight, "balanced", None, besides="a dict by label")
        if isinstance(threshold, Mapping) and threshold:
            threshold = {plain_value(label): _probability(p) for label, p in threshold.items()}
        elif threshold is not None:
            threshold = _probability(threshold)
        return cls(class_weight, threshold)

    @property
    def named(self) -> list[Any]:
        """The labels that it names."""
        return [label for given in self if isinstance(given, dict) for label in given]

    def check_fits(self, classes: Classes) -> None:
        """Refuse a label that is no class, which is a slip unless that class is yet to come."""
        if isinstance(self.threshold, float) and len(classes.labels) > 2:
            raise InputError(
                Option("threshold", self.threshold),
                f" is for two classes; name the one that it is for among {classes.listed()}",
            )
        classes.check_named("class_weight" if self.threshold is None else "threshold", self.named)

    def decision(self, classes: Classes, totals: Floats) -> Decision:
        """`totals` are the weights of the rows that each class code has had."""
        if self.class_weight is None and self.threshold is None:
            return Decision()
        by_label, labels = np.zeros(len(classes.labels)), list(classes.labels)
        by_label[classes.columns[: len(totals)]] = totals
        seen, given = by_label > 0, self.class_weight or self.threshold
        if self.threshold is not None:
            if not isinstance(given, dict):  # for the rarer class, or of equal ones the second
                given = {labels[-1 if by_label[-1] <= by_label[0] else 0]: given}
            thresholds = np.array([given.get(label, 0.0) for label in labels])
            return Decision(None, tuple(thresholds.tolist()), _code(given, "threshold"))
        factors = np.zeros(len(labels))  # a class that has had no rows is never predicted
        if given == "balanced":
            factors[seen] = totals.sum() / (seen.sum() * by_label[seen])
        else:
            factors[seen] = [self.class_weight.get(label, 1.0) for label in classes.labels[seen]]
        return Decision(tuple(factors.tolist()), None, _code(self.class_weight))


def _probability(value: Any) -> float:
    if isinstance(value, Real) and 0 < float(value) < 1:
        return float(value)
    raise InputError(
        Option("threshold"),
        f" must be a probability between 0 and 1, or a dict of those by label; got {value!r}",
    )


def _code(given: Any, prefix: str = "") -> int:
    """Model files hold it, so its spelling must stay."""
    if isinstance(given, dict):
        given = sorted((str(label), float(value)) for label, value in given.items())
    return zlib.crc32(f"{prefix}{given!r}".encode())
