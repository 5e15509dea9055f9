"""What the command line does with a file, for use from Python."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _arguments as parameters
from .._data.frames import vector
from .messages import Notices, UserError

if TYPE_CHECKING:
    import polars as pl

    from .._model.inside import Model

_FLAG = re.compile(r"--(encoding|sheet|decimal|date-format|missing|keep-case|label|time)\b")


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    time: str | None = None,
    like: Model | None = None,
    keep_case: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    missing: Sequence[str] | None = None,
) -> pl.DataFrame:
    """A file as people save it, read as the command line reads it. It needs the `cli` extra.

    Whatever had to be assumed is told in a `UserWarning`.

    Args:
        path: A CSV, TSV, xlsx, Parquet, Feather or JSON Lines file.
        label: A column of classes. It stays text, even if it holds digits or "None".
        time: A column of dates, numbers or named periods, to be used as `task`.
        like: A fitted model. Its columns are then held to the names, spellings and units that it
            knows. One from the command line also knows `label`, `time` and its first file's habits.
        keep_case: Take "a" and "A" as different values.
        encoding: Such as "cp1250". By default Unicode or Windows-1252.
        sheet: The sheet of a workbook.
        decimal: "point" or "comma", where numbers such as 1,234 leave it open.
        date_format: "day-first", "month-first", "year-first", "excel", "unix", "number", or a
            pattern such as "%d.%m.%Y".
        missing: What marks an empty cell, in place of NA, null and the like.

    Returns:
        Every row and named column, as numbers, booleans, dates, categories or text, with null
        for an empty cell.

    Raises:
        ValueError: The file is damaged or can be read in two ways. The message says where.
    """
    try:
        from .cleaning import clean_table
        from .table import ReadOptions
        from .values.times import DATE_FORMATS
    except ImportError as error:
        raise ImportError(f'read_table needs {error.name}: pip install "imrc-learn[cli]"') from None

    if decimal is not None:
        decimal = "." if parameters.option("decimal", decimal, "point", "comma") == "point" else ","
    if date_format is not None and "%" not in str(date_format):
        parameters.option("date_format", date_format, *DATE_FORMATS)
    words = None if missing is None else (missing,) if isinstance(missing, str) else tuple(missing)
    options, notices = ReadOptions(encoding, sheet, decimal, date_format, words), Notices()
    try:
        table = clean_table(Path(path), options, label, time, like, notices, keep_case=keep_case)
    except UserError as error:
        raise ValueError(_with_keywords(str(error))) from None
    for notice in notices.all:
        warnings.warn(_with_keywords(notice.text), stacklevel=2)
    return table


def new_rows(model: Model, X: Any, y: Any, *, task: Any) -> np.ndarray:
    """For each row, whether it is left once the model's own rows of that task are taken away.

    Each held row takes away one that equals it in every column and its label. So give whole
    periods: among late rows alone, one that equals a held row by chance would be taken away too.
    With `row_id` you need none of this.
    """
    from .resent import overlap

    labels = vector(y, "y")
    return ~overlap(model, X, labels, task).matched if len(labels) else np.empty(0, bool)


def _with_keywords(text: str) -> str:
    """A message with this module's arguments in place of the command line's flags."""
    return _FLAG.sub(lambda match: f"`{match[1].replace('-', '_')}`", text)
