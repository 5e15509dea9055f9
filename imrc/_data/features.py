"""The instance map ψ: from the rows that users pass to the rows that are learned."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _arguments as arguments
from .._arrays import Array, Floats, spread
from .._builds import core
from .._errors import InputError, NotFittedError
from .bags import without_bags
from .columns import Columns, Reading
from .frames import MOST_FEATURES, all_finite, are_records, cells_of, is_sparse, matrix, sparse_rows

_WIDEST_MADE_DENSE = 2_000  # up to here dense rows cost at most 16 kB each, and are faster
_SAMPLE_ROWS = 50  # enough to average a column's effect over, and small in a file


def feature_option(features: Any, *words: str) -> str:
    """One of `words`, or "transformer" for an object that can be one."""
    if hasattr(features, "transform") and not isinstance(features, type):
        return "transformer"
    wanted = "a transformer such as imrc.RandomFourierFeatures(),"
    return arguments.option("features", features, *words, besides=wanted)


class Filling(NamedTuple):
    """How rows become the plain numbers that a transformer takes. The first task fixes it."""

    means: Floats  # for each column, what stands in for a gap
    indicators: Array  # for each column, how many of its levels get a 0/1 column in its place

    @classmethod
    def of(cls, X: Floats, columns: Columns) -> Self:
        X = without_bags(X)
        filled, indicators = ~np.isnan(X), np.zeros(columns.width, np.int64)
        means = np.where(filled, X, 0).sum(axis=0) / np.maximum(filled.sum(axis=0), 1)
        indicators[columns.categories] = np.where(filled, X + 1, 0)[:, columns.categories].max(0)
        return cls(means, indicators)

    @property
    def width(self) -> int:
        return int(np.maximum(self.indicators, 1).sum())

    def numbers(self, X: Floats, columns: Columns) -> Floats:
        """A new array. A later level sets no indicator. A later category, or text, is 0."""
        X = np.asarray(X)
        plain = np.where(np.isnan(X), self.means, X)
        if not columns.levels:
            return plain
        plain[:, columns.categories] = 0
        parts = [
            X[:, [j]] == np.arange(count) if count else plain[:, [j]]
            for j, count in enumerate(self.indicators.tolist())
        ]
        return np.hstack(parts, dtype=np.float64)


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """The columns that a model expects, and the fitted transformer that they pass through."""

    columns: Columns
    sparse: bool = False  # whether rows are held as a `csr_array`
    transformer: Any = None
    filling: Filling | None = None  # with a transformer, which its means identify after loading
    sample: Floats | None = None  # rows of the latest task before the transformer, for explanations

    @classmethod
    def first(cls, X: Any, every: str | None, keeps_sparse: bool) -> tuple[Self, Any]:
        """The features of a first table, and that table as `opened` gives it."""
        if keeps_sparse and is_sparse(X) and X.shape[-1] > _WIDEST_MADE_DENSE:
            return cls(Columns(X.shape[-1]), sparse=True), sparse_rows(X)
        cells = cells_of(X)
        return cls(Columns.unfilled(cells, every)), cells

    @property
    def width(self) -> int:
        return self.columns.width

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names of the columns, if all are text."""
        names: Any = self.columns.names
        return names if names and all(isinstance(name, str) for name in names) else None

    def opened(self, X: Any) -> Any:
        """A later table as `Cells`, or as sparse rows."""
        if self.columns.names is None and are_records(X):  # whose keys come in no sure order
            raise InputError("the model was fitted without column names, so it takes no dicts")
        if self.sparse:
            rows = sparse_rows(X if is_sparse(X) else self.columns.rows(cells_of(X)))
            self.columns.check_width(rows.shape[1])
            return rows
        return cells_of(X, self.columns.names)

    def reading(self, table: Any, is_clock: Callable[[Array], bool]) -> Reading:
        """An opened table as rows to learn from."""
        if self.sparse:
            return Reading(self.columns, table, {})
        return self.columns.reading(table, is_clock)

    def checked(self, X: Any) -> Any:
        """The rows of a query as `Columns` holds them, if their columns are the expected ones."""
        is_plain = type(X) is np.ndarray and X.dtype == float and X.shape[1:] == (self.width,)
        if is_plain and not (self.sparse or self.columns.kinds) and all_finite(X):
            return np.ascontiguousarray(X)  # the usual large query, a tenth faster
        table = self.opened(X)
        return table if self.sparse else self.columns.rows(table)

    def transforming(self, transformer: Any, X: Floats, y: Array) -> Self:
        """With a copy of a transformer, which is fitted on the first task's rows if it needs it."""
        transformer, filling = copy.deepcopy(transformer), Filling.of(X, self.columns)
        if hasattr(transformer, "fit") and not _is_fitted(transformer):
            transformer.fit(filling.numbers(X, self.columns), y.copy())
        return replace(self, transformer=transformer, filling=filling)

    def coding(self, X: Any, texts: dict[int, list[str]]) -> Self:
        """After one task's rows of a `Reading`, whose cells get their codes in place.

        A transformer has no use for a level that its first task lacked, so none is kept.
        """
        columns = self.columns.coding(X, texts, grows=self.filling is None)
        return self if columns is self.columns else replace(self, columns=columns)

    def sampling(self, X: Any) -> Self:
        """With some of the latest task's rows, if a transformer hides them."""
        if self.filling is None:
            return self
        return replace(self, sample=without_bags(X[spread(len(X), _SAMPLE_ROWS)]))

    def commonest_levels(self) -> Floats:
        """A row with the code of each category's commonest level in the sample, and else gaps."""
        row = np.full(self.width, np.nan)
        for column in self.columns.categories:
            codes = np.empty(0) if self.sample is None else self.sample[:, column]
            if len(known := codes[codes >= 0].astype(np.intp)):
                row[column] = np.bincount(known).argmax()
        return row

    def mapped(self, rows: Any, width: int | None = None) -> Any:
        """ψ of checked rows, which must have `width` columns if that is known."""
        if self.filling is None:
            return rows
        if not len(rows):
            return np.empty((0, width or 0))
        output = self.transformer.transform(self.filling.numbers(rows, self.columns))
        mapped = matrix(output, "the transformer's output")
        expected = (len(rows), width or mapped.shape[1])
        if mapped.shape != expected:
            raise InputError(f"the transformer's output has shape {mapped.shape}, not {expected}")
        return mapped


def _is_fitted(transformer: Any) -> bool:
    if hasattr(transformer, "__sklearn_is_fitted__"):
        return bool(transformer.__sklearn_is_fitted__())
    names = getattr(transformer, "__dict__", ())
    return any(name.endswith("_") and not name.startswith("_") for name in names)


@dataclass(kw_only=True, eq=False)
class RandomFourierFeatures:
    """Random features whose inner products approach the kernel exp(−‖x − x'‖² / 2σ²).

    Args:
        n_components: The number of features that come out.
        bandwidth: σ, or "auto" for the median distance between the rows given to `fit`, over √2.
        random_state: One seed gives one map.

    Distances add up all columns, so give them comparable units first.

    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> imrc.RandomFourierFeatures(n_components=50).fit_transform(X).shape
    (30, 50)
    """

    n_components: int = 200
    bandwidth: float | str = "auto"
    random_state: int = 0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        if unknown := settings.keys() - self.get_params().keys():
            raise InputError(f"RandomFourierFeatures has no parameter {min(unknown)!r}")
        vars(self).update(settings)
        return self

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw `frequencies_` (components × features) and `phases_`."""
        size = arguments.count("n_components", self.n_components)
        if size > MOST_FEATURES:
            raise InputError(f"n_components must be at most {MOST_FEATURES:,}; got {size:,}")
        bandwidth = arguments.number("bandwidth", self.bandwidth, or_else=("auto",))
        rng = np.random.default_rng(arguments.count("random_state", self.random_state, 0))
        X = matrix(X)
        bandwidth = _median_bandwidth(X) if bandwidth == "auto" else bandwidth
        self.frequencies_ = rng.standard_normal((size, X.shape[1])) / bandwidth
        self.phases_ = rng.uniform(0, 2 * np.pi, size)
        return self

    def transform(self, X: Any) -> Floats:
        """√(2 / components) · cos(X frequenciesᵀ + phases), rows × components."""
        if not hasattr(self, "phases_"):
            raise NotFittedError("this RandomFourierFeatures is not fitted; call fit first")
        X, (size, width) = matrix(X), self.frequencies_.shape
        if X.shape[1] != width:
            raise InputError(f"X has {X.shape[1]} features, but the map was fitted on {width}")
        return np.cos(core.linear_scores(X, self.frequencies_, self.phases_)) * np.sqrt(2 / size)

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        return self.fit(X).transform(X)


def _median_bandwidth(X: Floats) -> float:
    """The median heuristic, or with no two rows apart its value for standardised columns."""
    X = X[spread(len(X), 200)]  # their 20,000 distances give a steady median
    distances = np.array([np.linalg.norm(X - row, axis=1) for row in X])
    apart = distances[distances > 0]
    return float(np.median(apart) / np.sqrt(2) if len(apart) else np.sqrt(X.shape[1]))
