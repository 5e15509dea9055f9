"""The text of cells: its tidy form, and what counts as empty."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from ..._data.values import MISSING, PERHAPS_MISSING

__all__ = ["MISSING", "PERHAPS_MISSING"]

SAMPLE = 2000  # so many cells show how a column is written


def is_simple(column: pl.Series) -> bool:
    """Whether its cells are single values, such as a CSV file could hold."""
    return not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object))


def as_text(column: pl.Series) -> pl.Series:
    """A column as a CSV file would have it, whatever Parquet or Excel stored."""
    if not is_simple(column):
        return pl.Series(
            [cell and str(cell) for cell in column.to_list()], dtype=pl.String, strict=False
        )
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def by_distinct(text: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`change(text)`, worked out once for each distinct cell where cells repeat much."""
    if len(text) <= SAMPLE or text.head(SAMPLE).n_unique() > SAMPLE * 0.9:
        return change(text)
    distinct = text.drop_nulls().unique()
    changed = change(distinct)
    if changed.equals(distinct):
        return text
    return text.replace_strict(distinct, changed, default=None, return_dtype=changed.dtype)


def tidy(text: pl.Series, missing: Sequence[str]) -> pl.Series:
    """Text without stray spaces; null where it is empty or spelt as one of `missing`."""
    if text.str.contains(r"[^ -~]|  |^ | $").any():
        text = (
            text.str.normalize("NFC")
            .str.replace_all(r"[\x00\u200b\ufeff]", "")
            .str.replace_all(r"\s+", " ")
            .str.strip_chars()
        )
    words = ["", *(word.strip().lower() for word in missing)]
    cell = pl.first()
    return (
        text.to_frame()
        .select(pl.when(~cell.str.to_lowercase().is_in(words)).then(cell))
        .to_series()
    )


def blank(cells: pl.Series, where: pl.Series) -> pl.Series:
    return pl.select(pl.when(~where).then(cells)).to_series()


def commonest(values: pl.Series) -> dict[str, int]:
    """The count of each value, commonest first and then in alphabetical order."""
    counts = values.drop_nulls().rename("value").value_counts()
    return dict(counts.sort(["count", "value"], descending=[True, False]).iter_rows())


def first(mask: pl.Series) -> int:
    return int(mask.arg_true()[0])
