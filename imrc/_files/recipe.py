"""What a first file shows each column to be. It is saved with the model, and binds later files."""

import copy
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Array
from .._data.text import HASHED, are_id_numbers, hashed_kind, is_id_name
from .._data.values import LARGEST_VALUE, MISSING, PERHAPS_MISSING
from .._errors import InputError, Option, counted, listed, quoted
from . import Model
from .file import GAPS, SAMPLE, File, blank, doubt, is_simple, name_key, note
from .periods import Periods
from .times import read_times
from .values import (
    PERHAPS_MULTIPLES,
    Numbers,
    as_categories,
    folded,
    is_yes_and_no,
    match_spellings,
    plain,
    read_numbers,
    tell_merged,
    truth,
)

_KEY, _VERSION = "imrc.cli", 2  # in the model's metadata
_FEW = 20  # so few distinct values are a category, however short the file
_COUNTER_NAME = (
    r"^(row ?(names?|num(ber)?)?|index( level \d+)?|idx|#|unnamed.*)$|\b(no|nr|num|number)\.?$"
)
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[- ]\p{L}{3,9}[- ]\d{2,4}|\p{L}{3,9} \d\d?, \d{4})([T ]|$)"
)
# Any letters that all cells share are a unit. Where they differ, they are codes unless like these.
_COMMON_UNIT = re.compile(
    r"[kmcμ]?[gml]|lbs?|oz|t|mi|ft|in|gal|h|hrs?|min|m?s|sec|[kmgt]b|[km]?wh?|°[cf]|km/h|mph|m/s"
    r"|[A-Z]{3}|.*[^\w\s]"  # a currency, or the per cent sign
)


@dataclass
class ColumnRecipe:
    """How one column is read.

    Attributes:
        kind: "number", "boolean", "category", "text", "identifier", "date", or "empty" until a
            file fills it.
        levels: A category's levels. They are not saved here, since the model has them.
        unit: The unit or currency that numbers were written with.
        size: The mean of the numbers' absolute values; None if no file has shown it.
    """

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    unit: str | None = None
    size: float | None = None

    def read(self, file: File, own: str, keep_case: bool, learn: bool) -> pl.Series:
        """The values in a file whose name for this column is `own`."""
        if self.kind == "category":
            return self._read_levels(file, own, keep_case, learn)
        if self.kind in HASHED:
            return _category_text(file, own, [])
        if self.kind == "date":
            return read_times(file, own, "date").cast(pl.Datetime("us"))
        if self.kind == "empty":
            return pl.Series([None]).new_from_index(0, len(file))
        numbers = read_numbers(file, own)
        mostly_words = len(numbers.strays) > len(numbers.known)
        if self.kind == "boolean" or (mostly_words and (self.size or 0) <= 1):
            text = file.text(own)
            truths = {cell: truth(cell) for cell in text.drop_nulls().unique()}
            values = text.replace_strict(truths, default=None, return_dtype=pl.Boolean)
            strays = text.filter(values.is_null()).drop_nulls()
            numbers = Numbers(values.cast(pl.Float64).to_numpy(), strays, {})
        if len(numbers.strays) > len(numbers.known):
            needed = "true or false" if self.kind == "boolean" else "a number"
            raise file.fault(own, numbers.strays[0], f"is not {needed}, as the model needs")
        values, unit, size = _checked(file, own, numbers)
        if unit != self.unit and values.count():
            self._compare_units(file, own, file.text(own).filter(values.is_not_null()), unit, size)
        return values.cast(pl.Boolean) if self.kind == "boolean" else values

    def _compare_units(
        self, file: File, own: str, cells: pl.Series, unit: str | None, size: float
    ) -> None:
        has, had = (f"the unit {quoted(u)}" if u else "no unit" for u in (unit, self.unit))
        found = f"{file.where(own, cells[0])}has {has}, and the model's first file had {had}"
        # 12% is 0.12. With and without the sign, sizes ten times apart are not the same thing.
        apart = self.size and size and max(size / self.size, self.size / size) > 10
        if (unit and self.unit) or ("%" in (unit, self.unit) and apart):
            raise InputError(f"{found}; convert the column", column=own)
        if "%" in (unit, self.unit):
            note(f"{found}; 12% was taken as 0.12")
        elif self.size is not None:
            doubt(f"{found}; they were taken to be on one scale")

    def _read_levels(self, file: File, own: str, keep_case: bool, learn: bool) -> pl.Series:
        text, known = _category_text(file, own, self.levels), set(self.levels)
        names = match_spellings(text, self.levels, keep_case)
        new = [name for name in dict.fromkeys(names.values()) if name not in known]
        if is_yes_and_no(self.levels) and len(new) == len(set(names.values())) > 1:
            found = f"holds {listed(new)}, where the model knows {listed(self.levels)}"
            raise file.fault(own, None, f"{found}; write them that way")
        values = as_categories(text, names)
        if learn:
            tell_merged(own, names)
            self.levels += new
        if new and known:
            rows = int(values.is_in(new).sum())
            what = "new categories" if learn else "categories that the model does not know"
            tell = doubt if rows > len(file) / 2 else note
            tell(f"column {quoted(own)} has {what} in {counted(rows, 'row')}: {listed(new)}")
            if learn and hashed_kind(own, self.levels, np.ones(len(self.levels), int)) == "text":
                return values.cast(pl.String)  # so the model judges by how often they come
        return values


@dataclass
class Recipe:
    """Saved field by field, as are its periods and columns. A new field needs a default.

    Attributes:
        label: The label column; None in a model from Python, until an update names it.
        time, weight, row_id: The columns with those roles, if any.
        left_out: The reason for each column that is not used.
        missing, habits: How the first file was written; see `ReadOptions` and `File`.
        learned: A digest of each file, to notice one that is given twice.
    """

    label: str | None
    time: str | None
    periods: Periods
    columns: list[ColumnRecipe]
    left_out: dict[str, str] = field(default_factory=dict)
    keep_case: bool = False
    missing: list[str] | None = None
    habits: dict[str, str] = field(default_factory=dict)
    learned: list[str] = field(default_factory=list)
    weight: str | None = None
    row_id: str | None = None

    def store(self, model: Model) -> None:
        model.metadata[_KEY] = {"version": _VERSION, **asdict(self)}
        for column in model.metadata[_KEY]["columns"]:
            del column["levels"]

    def period_names(self, model: Model) -> list[str]:
        return list(map(self.periods.name, model.tasks_))


def recipe_of(model: Model) -> Recipe:
    """The saved recipe; or if Python has fitted the model, one that takes columns as they are."""
    held, own, clock = model._fitted().features.columns, [], None
    for j, name in enumerate(getattr(model, "feature_names_in_", ())):
        levels = [level for level in held.levels.get(j, ()) if level is not None]
        own.append(ColumnRecipe(str(name), held.kind(j).replace("clock", "date"), levels))
        clock = clock or (str(name) if held.kind(j) == "clock" else None)
    if _KEY in model.metadata:
        recipe = _from_json(copy.deepcopy(model.metadata[_KEY]))
        if [c.name for c in own[: len(recipe.columns)]] == [c.name for c in recipe.columns]:
            recipe.columns += own[len(recipe.columns) :]  # Python may have taught it more
            for column, now in zip(recipe.columns, own, strict=True):
                column.levels = now.levels
                if column.kind == "empty" or now.kind in HASHED:
                    column.kind = now.kind
            return recipe
    tasks, periods = model.tasks_, Periods("name")
    if tasks.dtype.kind in "iuf":
        periods = Periods("value", int(tasks.dtype.kind != "f"))
    elif tasks.dtype.kind == "M" or hasattr(tasks[0], "to_timestamp"):  # pandas' periods
        periods = Periods(model.every or "value", dated=True)
    return Recipe(None, clock, periods, own)


def _from_json(saved: Any) -> Recipe:
    try:
        if saved.pop("version") > _VERSION:
            raise InputError("the model was made by a newer imrc; upgrade imrc-learn to use it")
        columns = [ColumnRecipe(**column) for column in saved.pop("columns")]
        return Recipe(periods=Periods(**saved.pop("periods")), columns=columns, **saved)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"the model's record of its columns is damaged ({error!r})") from None


def describe(
    file: File,
    name: str,
    keep_case: bool,
    *,
    forced: bool = False,
    later: bool = False,
    first: Array | None = None,
) -> tuple[ColumnRecipe, pl.Series] | str:
    """A column's recipe and values, or the reason to leave it out.

    Args:
        forced: Use it even if it looks like row numbers, identifiers or dates.
        later: Earlier rows have a gap there, so one value throughout does not make it constant.
        first: The rows of the first period. Under a name such as customer_id, they show
            identifiers that return every month. Other values that repeat in the file are levels.
    """
    if not is_simple(raw := file.column(name)):
        return "neither numbers nor text"
    numbers = read_numbers(file, name)
    known = numbers.known
    whole = not np.any(known > np.floor(known))
    share = len(known) / max(len(known) + len(numbers.strays), 1)
    # A few stray words leave measurements what they are; but 1, 2, 3+ are codes.
    measured = share >= 0.95 or (share > 0.5 and (not whole or len(np.unique(known)) > 10))
    if measured and not _are_codes(raw, numbers, whole):
        if not later and np.ptp(numbers.values) == 0 and len(numbers.units) < 2:
            return "constant"  # it has no gap either, or its range would be NaN
        if not forced and whole and not numbers.units and (reason := _numbering(name, known)):
            return reason
        values, unit, size = _checked(file, name, numbers)
        early = values[:0] if forced or first is None else values.gather(first).drop_nulls()
        if whole and not unit and are_id_numbers(name, early.to_numpy()):
            return ColumnRecipe(name, "identifier"), file.text(name)
        return ColumnRecipe(name, "number", unit=unit, size=size), values

    text = _category_text(file, name, [])
    if not len(distinct := text.drop_nulls().unique()):
        return "empty"
    sample = text.drop_nulls().head(SAMPLE)
    if sample.str.contains(_DATE).sum() > 0.9 * len(sample):
        if not forced:
            return "dates"
        with suppress(InputError):  # what cannot be read as dates for sure is a category
            return (column := ColumnRecipe(name, "date")), column.read(file, name, keep_case, True)
    if (kind := _hashed_kind(name, text)) == "identifier" and not forced:
        return "identifiers"
    if kind is None and first is not None and not forced and is_id_name(name):
        kind = _hashed_kind(name, text.gather(first))
    if kind == "text" or (kind and not forced):
        return ColumnRecipe(name, kind), text
    is_boolean = distinct.str.to_lowercase().is_in(["true", "false"]).all()
    column = ColumnRecipe(name, "boolean" if is_boolean else "category")
    values = column.read(file, name, keep_case, learn=True)
    if values.n_unique() == 1 and not later:
        return "constant"
    if not measured and len(known) > text.count() / 2:
        taken = "is not a number, so the column is taken as categories"
        note(file.where(name, numbers.strays[0]), taken, see="missing")
    return column, values


def _hashed_kind(name: str, text: pl.Series) -> str | None:
    cells, counts = text.drop_nulls().rename("cell").value_counts().sort("cell")
    return hashed_kind(name, cells.to_list(), counts.cast(pl.Int64).to_numpy())


def _are_codes(raw: pl.Series, numbers: Numbers, whole: bool) -> bool:
    """Whether digits are names: 00501, 2013PASS and 2012FAIL, or seats 12A and 14C."""
    if numbers.units and raw.str.extract(r"\d([A-Z])\s*$").drop_nulls().n_unique() > 1:
        return True
    if len(numbers.units) > 1:
        return not all(map(_COMMON_UNIT.fullmatch, numbers.units)) or raw.n_unique() <= _FEW
    return raw.dtype == pl.String and whole and raw.str.contains(r"^\s*0\d+\s*$").any()


def _numbering(name: str, values: Array) -> str | None:
    """Whether whole numbers count or name the rows instead of measuring them.

    A whole file shows more than a model's first task does. A counter's name, or a range without
    holes, stands in for the name of an id. Under such a name, counting up is enough.
    """
    named, dense = re.search(_COUNTER_NAME, name_key(name)), np.ptp(values) < 1.1 * len(values)
    counting = len(values) > 1 and np.mean(np.diff(values) == 1) > 0.9
    if counting and (named or is_id_name(name)):
        return "row numbers"
    if are_id_numbers("id" if named or dense else name, values):
        return "row numbers" if named or dense else "identifiers"
    return None


def _category_text(file: File, name: str, known: list[str]) -> pl.Series:
    """Tidy cells, null where they stand for no value. A `known` level never does."""
    answers = {level.lower() for level in known} or {"none", "nil", "missing", "unknown"}
    text = file.text(name, [word for word in GAPS if word not in answers])
    if file.options.missing is None and "None" not in known:
        return blank(text, text == "None")  # as Python writes a gap
    return text


def _checked(file: File, name: str, numbers: Numbers) -> tuple[pl.Series, str | None, float]:
    """A column's values, the one unit that they are written with if any, and their mean size."""
    unit, sizes = next(iter(numbers.units), None), np.abs(numbers.known)
    if len(cells := [*numbers.units.values(), *filter(None, [numbers.bare])]) > 1:
        found = f"is in another unit than {quoted(cells[1])} in row {file.row_of(name, cells[1])}"
        if len(numbers.units) > 1 or unit in PERHAPS_MULTIPLES:
            raise file.fault(name, cells[0], f"{found}; write the column in one, or leave it out")
        doubt(file.where(name, cells[0]), f"{found}; they were taken to be on one scale")
    if np.any(sizes > LARGEST_VALUE):
        cell = file.text(name)[int(np.nanargmax(np.abs(numbers.values)))]
        raise file.fault(name, cell, f"is beyond the limit of {LARGEST_VALUE:g}")
    if count := len(numbers.strays):
        more = f", like {counted(count - 1, 'more cell')}" if count > 1 else ""
        doubt(file.where(name, numbers.strays[0]), f"is not a number and was taken as empty{more}")
    size = float(sizes.mean()) if len(sizes) else 0.0
    return pl.Series(numbers.values, nan_to_null=True), unit, size


def label_text(file: File, name: str, classes: Array) -> pl.Series:
    """Null where a row has no label. "None" and the like are classes, as is any known one."""
    words = {str(label).lower() for label in classes}
    return file.text(name, [word for word in MISSING if word not in words])


def read_labels(file: File, name: str, classes: Array, keep_case: bool) -> pl.Series:
    """Each row's class or null. Spellings of one class become the known one, or the commonest."""
    text, known = label_text(file, name, classes), {str(c): c for c in classes.tolist()}
    distinct = text.drop_nulls().unique()
    count = len(distinct) - distinct.is_in(list(known)).sum()
    fractions = distinct.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").sum()
    if count > 1000 or (count > _FEW and (count > text.count() / 2 or fractions > count / 2)):
        found = f"has {len(distinct):,} different values in {counted(text.count(), 'row')}; "
        needs = " needs a column of classes, at most 1,000 and most of them in several rows"
        raise file.fault(name, None, found, Option("label"), needs)
    names = match_spellings(text, list(known), keep_case)
    names = {spelt: word if word in known else plain(word) for spelt, word in names.items()}
    tell_merged(name, names)
    new = sorted(set(names.values()) - set(known))
    for word in new:
        if word.lower() in PERHAPS_MISSING and not file.options.missing:
            took = f"took {quoted(word)} as a class; if it means no label, pass "
            note(took, Option("missing", word))
    if known and new:
        if len(new) == len(set(names.values())) > 1:
            found = f"holds {listed(new)}, but none of the model's classes, {listed(list(known))}"
            advice = "; spell them alike, or, if all are new, add a row of a known class"
            raise file.fault(name, None, found, advice)
        doubt(f"classes new to the model: {listed(new)}; it knew {listed(list(known))}")
    labels = as_categories(text, names).cast(pl.String)
    if not known or isinstance(classes[0], str):
        return labels
    try:  # a model from Python has classes of another type, which new ones must have too
        known |= {word: (int if classes.dtype.kind in "iu" else float)(word) for word in new}
    except ValueError:
        found = f"holds {listed(new)}, but the model's classes are not text: {listed(list(known))}"
        raise file.fault(name, None, found) from None
    return labels.replace_strict(list(known), np.array(list(known.values())), default=None)


def class_named(word: str, classes: list[Any], argument: str) -> int:
    """The position of the class that an argument names, in any spelling of it."""
    names = [str(label) for label in classes]
    alike = [at for at, name in enumerate(names) if folded(name) == folded(word.strip())]
    if not alike:
        found = f" names the class {quoted(word)}, but there are {listed(names)}"
        raise InputError(Option(argument), found)
    return names.index(word) if word in names else alike[0]
