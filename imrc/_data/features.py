"""The instance map ψ: from the rows that users pass to the rows that are learned."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Floats, spread
from .columns import Columns, Reading
from .input import column_names, matrix
from .libraries import is_sparse
from .sparse import is_wide, sparse_rows
from .tables import cells_of

if TYPE_CHECKING:
    from .one_hot import OneHotRecipe

_SAMPLE_ROWS = 50  # enough to average a column's effect over, and small in a file


def feature_option(features: Any, *words: str) -> str:
    """One of `words`, or "transformer" for an object that can be one."""
    if isinstance(features, str) and features in words:
        return features
    if hasattr(features, "transform") and not isinstance(features, type):
        return "transformer"
    raise ValueError(
        f"features must be {', '.join(map(repr, words))} or a transformer such as "
        f"imrc.RandomFourierFeatures(); got {features!r}"
    )


class Filling(NamedTuple):
    """How rows with gaps and codes become the plain numbers that a transformer takes.

    Both parts are fixed by the first task, as the transformer is.

    Attributes:
        means: For each column, what stands in for a gap.
        indicators: For each column, how many of its levels get a 0/1 column each in its place;
            0 for a column of numbers.
    """

    means: Floats
    indicators: Array

    @classmethod
    def of(cls, X: Floats, columns: Columns) -> Self:
        filled, indicators = ~np.isnan(X), np.zeros(columns.width, np.int64)
        means = np.where(filled, X, 0).sum(axis=0) / np.maximum(filled.sum(axis=0), 1)
        indicators[columns.categories] = np.where(filled, X + 1, 0)[:, columns.categories].max(0)
        return cls(means, indicators)

    @property
    def width(self) -> int:
        return int(np.maximum(self.indicators, 1).sum())

    def numbers(self, X: Floats, columns: Columns) -> Floats:
        """A new array. A later level sets no indicator, and a later category is left at 0."""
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
    """The columns that a model expects, and the fitted transformer that they pass through.

    Attributes:
        sparse: Whether rows are held as a `csr_array`.
        sample: With a transformer, some rows of the latest task from before it, for explanations.
        filling: Set with a transformer. Its means are also the row by which the transformer is
            recognised after loading.
        recipe: Only in a model that the command line of format 1 has made.
    """

    columns: Columns
    sparse: bool = False
    transformer: Any = None
    filling: Filling | None = None
    sample: Floats | None = None
    recipe: "OneHotRecipe | None" = None

    @classmethod
    def first(cls, X: Any, every: str | None, keeps_sparse: bool) -> tuple[Self, Any]:
        """The features of a first table, and that table as `opened` gives it."""
        if keeps_sparse and is_wide(X):
            return cls(Columns(X.shape[1]), sparse=True), sparse_rows(X)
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
        if self.sparse:
            rows = sparse_rows(X if is_sparse(X) else self.columns.rows(cells_of(X)))
            self.columns.check_width(rows.shape[1])
            return rows
        if self.recipe is not None and self.recipe.reads(column_names(X)):
            X = self.recipe.encoded(X)
        return cells_of(X, self.columns.names)

    def reading(self, table: Any, is_clock: Callable[[Array], bool]) -> Reading:
        """An opened table as rows to learn from."""
        if self.sparse:
            return Reading(self.columns, table, {})
        return self.columns.reading(table, is_clock)

    def checked(self, X: Any) -> Any:
        """The rows of a query as `Columns` holds them, if their columns are the expected ones."""
        if self.columns.are_plain(X) and not self.sparse:
            return X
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
        if self.filling is not None:
            self.columns.code(X, texts)
            return self
        columns = self.columns.coding(X, texts)
        return self if columns is self.columns else replace(self, columns=columns)

    def sampling(self, X: Any) -> Self:
        """With some of the latest task's rows, if a transformer hides them."""
        if self.filling is None:
            return self
        return replace(self, sample=X[spread(len(X), _SAMPLE_ROWS)])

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
            raise ValueError(f"the transformer's output has shape {mapped.shape}, not {expected}")
        return mapped


def _is_fitted(transformer: Any) -> bool:
    if hasattr(transformer, "__sklearn_is_fitted__"):
        return bool(transformer.__sklearn_is_fitted__())
    names = getattr(transformer, "__dict__", ())
    return any(name.endswith("_") and not name.startswith("_") for name in names)
