"""Read the label column as classes, spelt as the model spells them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from .._errors import counted, listed, quoted
from .columns import tell_merged
from .messages import UserError
from .table import Table
from .values import cells, spellings

MOST_CLASSES = 1000

_FEW_CLASSES = 20  # so few values are classes, whatever they look like


def keep_labelled(table: Table, name: str, known: np.ndarray) -> int:
    """Narrow the table to rows with a label, and return the number of the others."""
    empty = _text(table, name, known).is_null().to_numpy()
    if empty.all():
        raise UserError(f"{table.path}: column {quoted(name)} holds no labels")
    if empty.any():
        written = cells.tidy(cells.as_text(table.column(name).filter(empty)), ())
        spelt = list(cells.commonest(written))
        table.notices.note(
            f"left out {counted(int(empty.sum()), 'row')} without a label "
            f"({table.some_rows(empty)})"
            + (f"; {listed(spelt)} counted as none (see --missing)" if spelt else "")
        )
    table.keep(~empty)
    return int(empty.sum())


def read_labels(table: Table, name: str, known: np.ndarray, *, keep_case: bool) -> np.ndarray:
    """Each row's class. Spellings of one class become the `known` one, or else the commonest."""
    text = _text(table, name, known)
    by_name = {str(label): label for label in known.tolist()}
    _refuse_measurements(table, name, text.unique(), by_name)
    names = {
        spelt: chosen if chosen in by_name else spellings.plain(chosen)
        for spelt, chosen in spellings.names_in(text, list(by_name), keep_case=keep_case).items()
    }
    tell_merged(table, name, names)
    classes = sorted(set(names.values()))
    new = [word for word in classes if word not in by_name]
    for word in new:
        if word.lower() in cells.PERHAPS_MISSING and not table.options.missing:
            table.notices.note(
                f"took {quoted(word)} as a class; if it means no label, pass --missing={word}"
            )
    if by_name and new:
        if len(new) == len(classes) > 1:
            raise UserError(
                f"{table.path}: column {quoted(name)} holds {listed(new)}, but none of the "
                f"model's classes, {listed(list(by_name))}; spell them alike (see --encoding), "
                "or, if all are new, add a row of a known class"
            )
        table.notices.warn(
            f"classes new to the model: {listed(new)}; it knew {listed(list(by_name))}"
        )
    labels = [by_name[w] if w in by_name else _like(table, name, w, known) for w in classes]
    return np.array(labels)[spellings.renamed(text, names).to_physical().to_numpy()]


def labels_with_gaps(table: Table, name: str, known: np.ndarray, *, keep_case: bool) -> pl.Series:
    """The same for all rows of a table, null where there is no label."""
    filled = _text(table, name, known).is_not_null()
    if not filled.any():
        return _text(table, name, known)
    labelled = replace(table)
    labelled.keep(filled.to_numpy())
    labels = pl.Series(read_labels(labelled, name, known, keep_case=keep_case))
    return labels.gather(cells.blank(filled.cum_sum().cast(pl.Int64) - 1, ~filled))


def _text(table: Table, name: str, known: np.ndarray) -> pl.Series:
    words = {str(label).lower() for label in known}
    return table.text(name, tuple(word for word in cells.MISSING if word not in words))


def _like(table: Table, name: str, word: str, known: np.ndarray) -> object:
    """A new class, of the type that a model from Python has for its others."""
    if not len(known) or isinstance(known[0], str):
        return word
    try:
        return int(word) if known.dtype.kind in "iu" else float(word)
    except ValueError:
        raise UserError(
            f"{table.path}: column {quoted(name)} holds {quoted(word)}, but the model's classes "
            f"are not text: {listed(known.tolist())}"
        ) from None


def _refuse_measurements(
    table: Table, name: str, distinct: pl.Series, known: dict[str, object]
) -> None:
    count = len(distinct) - distinct.is_in(list(known)).sum()
    fractions = distinct.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").sum()
    scattered = count > len(table) / 2 or fractions > count / 2
    if count > MOST_CLASSES or (count > _FEW_CLASSES and scattered):
        raise UserError(
            f"{table.path}: column {quoted(name)} has {len(distinct):,} different values in "
            f"{counted(len(table), 'row')}; --label needs a column of classes, "
            f"at most {MOST_CLASSES:,} and most of them in several rows"
        )
