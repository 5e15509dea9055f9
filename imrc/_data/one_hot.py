"""Raw tables for the models that the first command line made, which hold one-hot rows.

Such a model has no names and takes its encoded rows as an array. Its metadata says how those were
made, so it can take a named table too.
"""

import re
import unicodedata
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Floats
from .cells import level_of
from .columns import Column
from .tables import cells_of

_METADATA_KEY = "imrc.cli"


class _Number(NamedTuple):
    """(value − centre) / scale, with `fill` for a gap, and if `flagged` a column that marks it."""

    fill: float
    centre: float
    scale: float
    flagged: bool

    @property
    def width(self) -> int:
        return 1 + self.flagged

    def encoded(self, column: Column) -> Floats:
        values = column.numbers()
        gaps = np.isnan(values)
        scaled = (np.where(gaps, self.fill, values) - self.centre) / self.scale
        return np.column_stack([scaled, gaps][: self.width])


class _Category(NamedTuple):
    """An indicator for each level, some spare ones, and a last for all others. A gap sets none."""

    levels: dict[str, int]
    width: int
    keep_case: bool

    def encoded(self, column: Column) -> Floats:
        values, ids, _ = column.coded()
        keys = [self._key(level_of(value) or "") for value in values]
        places = [self.levels.get(key, self.width - 1) if key else -1 for key in keys]
        return np.equal.outer(np.array([*places, -1])[ids], np.arange(self.width)).astype(float)

    def _key(self, text: str) -> str:
        """A level as that command line spelled it."""
        text = " ".join(unicodedata.normalize("NFC", text).split())
        text = re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)
        if self.keep_case:
            return text.lower() if text.lower() in ("true", "false") else text
        return re.sub(r"([^\W\d_])\.$", r"\1", unicodedata.normalize("NFKC", text).lower())


class OneHotRecipe(NamedTuple):
    """How each named column was encoded, in the order of the model's columns."""

    encoders: dict[str, _Number | _Category]

    @classmethod
    def in_metadata(cls, metadata: dict[str, Any], width: int) -> Self | None:
        """The recipe of a model of this width; None if the metadata, which is free, has none."""
        try:
            saved = metadata[_METADATA_KEY]
            encoders = {str(entry["name"]): _encoder(entry) for entry in saved["features"]}
            fits = sum(encoder.width for encoder in encoders.values()) == width
            return cls(encoders) if saved["version"] == 1 and fits else None
        except (LookupError, TypeError, ValueError):
            return None

    def reads(self, names: tuple[str, ...] | None) -> bool:
        """Whether a table with these names is a raw one, rather than encoded already."""
        return names is not None and self.encoders.keys() <= set(names)

    def encoded(self, X: Any) -> Floats:
        names, numbers, others = cells_of(X, tuple(self.encoders))
        columns = (Column(j, names, others.get(j, numbers[:, j])) for j in range(numbers.shape[1]))
        pairs = zip(self.encoders.values(), columns, strict=True)
        return np.hstack([encoder.encoded(column) for encoder, column in pairs])


def _encoder(entry: dict[str, Any]) -> _Number | _Category:
    if entry["kind"] == "number":
        fill, centre, scale = (float(entry[key]) for key in ("fill", "centre", "scale"))
        return _Number(fill, centre, scale, bool(entry["flagged"]))
    levels = {level: place for place, level in enumerate(entry["levels"])}
    return _Category(levels, int(entry["width"]), bool(entry["keep_case"]))
