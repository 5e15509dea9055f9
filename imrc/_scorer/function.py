"""The function that a scoring file describes. It knows nothing of how a model learns.

    scores = the sum of the parts

    linear     weights · inputs + intercept
    network    output · max(weights · inputs + intercept, 0)
    words      the weights of a text's hashed words, as `WordScores` sums them

An input comes from one cell. For a number it is (x − low) / (high − low), or 0 for a gap; a network
keeps that within 0 and 1, so that a few such ramps make any curve. Any other input is 1 if the cell
has a certain level or is a gap, and else 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._arrays import Array, Floats, Indices, groups, in_blocks
from .._builds import core
from .._model.rule import Chances, Rule
from .._model.words import WordScores

GAP = -2  # in place of a level's code; −1 is the code of an unknown level
_ROWS_AT_ONCE = 128  # whose inputs, which may be thousands, stay in the cache
_APART = 1e-9  # sums nearer than this would give a slope that is mostly rounding


class Inputs(NamedTuple):
    """The `columns` of all inputs; `lows` and `highs` of the first, and `levels` of the others."""

    columns: Indices
    lows: Floats
    highs: Floats
    levels: Indices

    def of(self, X: Any, ramps: bool) -> Floats:
        """Rows × inputs."""
        is_dense, count = isinstance(X, np.ndarray), len(self.lows)
        values = np.asarray(X).take(self.columns, 1) if is_dense else X[:, self.columns].toarray()
        numbers, codes = values[:, :count], values[:, count:]
        np.copyto(numbers, self.lows, where=np.isnan(numbers))
        if ramps:
            numbers.clip(self.lows, self.highs, out=numbers)
        numbers -= self.lows
        numbers /= self.highs - self.lows
        codes[:] = np.fmax(codes, GAP) == self.levels
        return values


class Part(Protocol):
    """A term of the scores. Its answers are shaped as a `Rule`'s."""

    def scores(self, X: Any) -> Floats: ...

    def reasons(self, X: Any) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True, eq=False)
class Linear:
    """Weighted sums of the inputs, one for each label.

    Attributes:
        weights: Sums × inputs.
        typical: Columns × sums: what each column adds in the row that reasons compare with. It has
            no rows where all add 0, as in sparse rows.
    """

    inputs: Inputs
    weights: Floats
    intercept: Floats
    typical: Floats

    def scores(self, X: Any) -> Floats:
        return core.linear_scores(self._values(X), self.weights, self.intercept)

    def reasons(self, X: Any) -> tuple[Floats, Floats]:
        inputs, values = self._values(X), np.zeros((*X.shape, len(self.intercept)))
        for some in groups(self.inputs.columns):
            values[:, self.inputs.columns[some[0]]] = inputs[:, some] @ self.weights[:, some].T
        values[:, : len(self.typical)] -= self.typical
        return np.tile(self.intercept + self.typical.sum(axis=0), (len(values), 1)), values

    def _values(self, X: Any) -> Floats:
        return self.inputs.of(X, ramps=False)


@dataclass(frozen=True, eq=False)
class Network(Linear):
    """Its sums are those of hidden units, and `output` is labels × units."""

    output: Floats

    def scores(self, X: Any) -> Floats:
        return self._from_sums(super().scores(X))

    def reasons(self, X: Any) -> tuple[Floats, Floats]:
        """Aumann-Shapley values: a unit passes each column's addend on, by its mean slope."""
        typical, addends = super().reasons(X)  # rows × units, and rows × columns × units
        change = addends.sum(axis=1)
        step = np.copysign(np.maximum(np.abs(change), _APART), change)
        slopes = (np.maximum(typical + step, 0) - np.maximum(typical, 0)) / step
        return self._from_sums(typical), (addends * slopes[:, None]) @ self.output.T

    def _from_sums(self, sums: Floats) -> Floats:
        return core.linear_scores(np.maximum(sums, 0), self.output, np.zeros(len(self.output)))

    def _values(self, X: Any) -> Floats:
        return self.inputs.of(X, ramps=True)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Each word's column and hash, sorted by both, and the weights as words × labels."""

    columns: Indices
    hashes: Array
    weights: Floats

    def scores(self, X: Any) -> Floats:
        return sum((one.scores(X) for one in self._by_column), self._zeros(len(X)))

    def reasons(self, X: Any) -> tuple[Floats, Floats]:
        values = self._zeros(*X.shape)
        for one in self._by_column:
            values[:, one.column] = one.scores(X)
        return self._zeros(len(X)), values

    def _zeros(self, *shape: int) -> Floats:
        return np.zeros((*shape, self.weights.shape[1]))

    @cached_property
    def _by_column(self) -> list[WordScores]:
        return [
            WordScores(self.columns[some[0]], self.hashes[some], self.weights[some], some[:0])
            for some in groups(self.columns)
        ]


@dataclass(frozen=True, eq=False)
class Function(Rule):
    """The parts by name, which labels are `possible`, and what `Rule` would learn of gaps."""

    parts: dict[str, Part]
    given_chances: Chances
    possible: Array
    seldom_empty: Array
    stand_ins: Floats

    @property
    def linear(self) -> None:
        return None

    @property
    def chances(self) -> Chances:
        return self.given_chances

    def _scores(self, X: Any) -> Floats:
        parts, blocks = self.parts.values(), in_blocks(X, _ROWS_AT_ONCE)
        return np.concatenate([sum(part.scores(rows) for part in parts) for rows in blocks])

    def _probabilities(self, scores: Floats) -> Floats:
        return self.chances.of(scores, np.flatnonzero(self.possible))

    def _reasons(self, X: Any) -> tuple[Floats, Floats]:
        def of_block(rows: Any) -> Any:
            return map(sum, zip(*(part.reasons(rows) for part in self.parts.values()), strict=True))

        answers = map(of_block, in_blocks(X, _ROWS_AT_ONCE))
        base, values = map(np.concatenate, zip(*answers, strict=True))
        return base, values

    @property
    def _learned_rows(self) -> Floats:
        return self.stand_ins
