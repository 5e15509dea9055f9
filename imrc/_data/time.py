"""The task axis: labels of one kind, placed on a line as numeric keys, and the steps between."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from .._arrays import Array, Floats, numbered
from .._errors import InputError, Option, Row, TimeWarning, warn
from .frames import Coded, as_array, as_list, is_single, read_column, vector
from .values import EXACT_IN_FLOAT, LARGEST_VALUE, date_in, is_period, plain_value, shown

LARGEST_INTEGER = 2**62  # so that any gap fits in 64 bits
RECENT_GAPS = 1000  # the usual gap is taken over these, so that it costs the same at any length
DAYS_A_YEAR = 365.2425

# For each calendar period, the unit that holds its start, and how many of that unit it lasts.
_PERIODS = {
    "day": ("datetime64[D]", 1),
    "week": ("datetime64[D]", 7),
    "month": ("datetime64[M]", 1),
    "quarter": ("datetime64[M]", 3),
    "year": ("datetime64[Y]", 1),
}
EVERY = tuple(_PERIODS)
_DIGIT_DATES = {"YYYYMM": "datetime64[M]", "YYYYMMDD": "datetime64[D]"}
_SECONDS = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in (3, 4, None)}
_NO_ORDER = (
    ", which has no known order{}. Use numbers, dates (ISO strings such as '2024-03-01' work), "
    "periods, numbered text of one form such as 'wave 3', or an ordered categorical such as "
    "pandas.Categorical(task, categories=[...], ordered=True)"
)


@dataclass(frozen=True)
class Axis:
    """What keys mean.

    kind        unit                 a key is
    "number"    "int64", "float64"   the label
    "number"    "YYYYMM", "YYYYMMDD" the months or days since 1970, so that 202501 follows 202412
    "date"      a datetime64 type    the count of that unit since 1970
    "period"    a pandas frequency   the period's ordinal
    "category"  "", "natural"        the position in `categories`, which the user or their
                                     numbers have ordered

    Attributes:
        every: The calendar period into which dates are grouped, if any.
        local: Whether a time with a zone is read by its local clock, as befits days and longer
            periods. Tasks that are instants are read in UTC, which keeps their order.
        exact_ids: As `id_in` takes it. A model that has held ids read otherwise must go on so.
    """

    kind: str
    unit: str = ""
    categories: tuple[Any, ...] = ()
    every: str | None = None
    local: bool = True
    exact_ids: bool = True

    @classmethod
    def placing(
        cls, known: Self | None, task: Any, rows: int | None, every: str | None = None
    ) -> tuple[Self, Array]:
        """An axis that holds `task` besides all that `known` does, and the keys of `task`.

        `every` groups the dates of a new axis; a known one keeps its own.
        """
        axis = known or cls._first(task, rows, every)
        labels = task_labels(task, rows, axis.local)
        if axis.kind == "category":
            axis = axis._with_categories(labels, ordered_categories(task) or ())
            return axis, axis._keys(labels)
        values, unit = axis._values(labels), axis.unit
        if unit in _DIGIT_DATES and _digit_unit(values) != unit:  # they only began like dates
            axis = replace(axis, unit=str(values.dtype))
        elif axis.kind != "period" and unit not in _DIGIT_DATES and values.dtype != unit:
            axis = replace(axis, unit=str(np.result_type(values, unit)))
        return axis, axis._keys(values)

    def locate(self, task: Any, rows: int | None) -> Array:
        """Keys for a query, which may fall between those of this axis."""
        labels = task_labels(task, rows, self.local)
        if not len(labels):
            return np.empty(0, np.int64)
        if self.unit == "natural":  # a new label lies half a step behind the known one before it
            grown = self._with_categories(labels, ())
            known = np.isin(grown.categories, self.categories)
            return (known.cumsum() - np.where(known, 1, 0.5))[grown._keys(labels)]
        values = labels if self.kind == "category" else self._values(labels)
        return values if self.unit == "float64" else self._keys(values)

    def moved(self, keys: Array, source: Self) -> Array:
        """Keys of an axis that this one has grown from, as keys of this one."""
        return keys if self == source else self._keys(source.labels(keys))

    def labels(self, keys: Array) -> Array:
        if self.kind == "category":
            return np.array(self.categories, dtype=object)[keys]
        if self.kind == "period":
            return _period_index().from_ordinals(keys, freq=self.unit).to_numpy()
        if self.unit in _DIGIT_DATES:
            dates = keys.astype(np.int64).astype(_DIGIT_DATES[self.unit])
            return np.char.replace(np.datetime_as_string(dates), "-", "").astype(np.int64)
        return keys.astype(self.unit)

    def name(self, key: Any) -> str:
        """A key as people write it, such as 2024-Q1 for a quarter."""
        if self.unit in ("int64", "float64"):
            return str(key)
        label = self.labels(np.array([key]).astype(np.int64))[0]
        if self.every == "quarter":
            return f"{label.astype('datetime64[Y]')}-Q{key % 12 // 3 + 1}"
        is_day = self.kind == "date" and self.keys_a_day and on_midnights(label)
        return str(label.astype("datetime64[D]") if is_day else label)

    def label_after(self, key: Any) -> Any:
        """The next integer or calendar period; None for labels that have no next."""
        if self.every is None and self.unit not in ("int64", *_DIGIT_DATES):
            return None
        return self.labels(np.array([key + (_PERIODS[self.every][1] if self.every else 1)]))[0]

    def holds_dates(self, dates: Array, keys: Array) -> bool:
        """Whether each date, unless it is missing, falls on the task with its row's key."""
        filled = ~np.isnat(dates)
        try:
            apart = self.locate(dates[filled], None) - (keys[filled] if len(keys) > 1 else keys)
        except ValueError:  # the tasks are no dates, or their unit cannot reach these
            return False
        # A column shows the local clock, which is less than a day from UTC.
        limit = 1 if self.local else self.keys_a_day or 1
        return self.kind != "category" and bool(np.all(np.abs(apart) < limit))

    def steps(self, distances: Array, keys: Array) -> Floats:
        """Differences of keys in steps, which are the median gap of the last of the sorted `keys`.

        Dates count by the calendar, in days or months. With no gap to go by, any distance is 1.
        """
        recent = keys[-RECENT_GAPS - 1 :]
        gaps = recent[1:] - recent[:-1]
        gaps.sort()
        if not len(gaps):
            return np.sign(distances).astype(np.float64)
        middle = gaps[(len(gaps) - 1) // 2 : len(gaps) // 2 + 1]  # one, or two
        if self.keys_a_day is not None:
            middle, distances = _in_calendar_units(gaps, self.keys_a_day, middle, distances)
        return distances / (float(middle[0]) / 2 + float(middle[-1]) / 2)

    @cached_property
    def keys_a_day(self) -> float | None:
        """None unless keys count a fixed length of time, as months and years do not."""
        if self.kind != "date":
            return 1.0 if self.unit == "YYYYMMDD" else None
        unit, count = np.datetime_data(self.unit)
        return _SECONDS["D"] / (count * _SECONDS[unit]) if unit in _SECONDS else None

    @classmethod
    def _first(cls, task: Any, rows: int | None, every: str | None) -> Self:
        if every is not None:
            return cls("date", _PERIODS[every][0], every=every)
        if (categories := ordered_categories(task)) is not None:
            return cls("category", "", categories)
        labels = task_labels(task, rows)
        if is_period(labels[0]):
            return cls("period", labels[0].freqstr)
        if labels.dtype.kind in "UO" and all(isinstance(label, str) for label in labels):
            texts = set(labels.tolist())
            # "2011-12" is December on its own, but a season beside "2012-13".
            dated = [date_in(text) is not None for text in texts]
            if not any(dated) or (not all(dated) and natural_order(texts)):
                return cls("category", "natural")
        values = _parse(labels, local=True)
        if values.dtype.kind == "M":
            return cls("date", str(values.dtype), local=on_midnights(values))
        return cls("number", _digit_unit(values) or str(values.dtype))

    def _values(self, labels: Array) -> Array:
        """Labels as numbers, dates, starts of calendar periods or ordinals, as befits this axis."""
        values, first = _parse(labels, self.local), labels[0]
        if self.every == "year" and values.dtype.kind == "i" and np.all(_is_year(values)):
            values = (values - 1970).astype("datetime64[Y]")
        if self.every is not None:
            if values.dtype.kind != "M":
                raise _label_error(first, 0, ", but ", Option("every", self.every), " groups dates")
            return period_starts(values, self.every)
        is_other_period = is_period(first) and first.freqstr != self.unit
        if is_other_period or (values.dtype.kind == "M") == (self.kind == "number"):
            why = f", but the model's tasks are {self.kind}s ({self.unit})"
            raise _label_error(first, 0, why, "; task labels must be of one kind")
        if self.kind == "period":
            return _period_index()(_in_unit(values, "datetime64[us]"), freq=self.unit).asi8
        return values

    def _keys(self, values: Array) -> Array:
        """The keys of `_values`, or of the labels of categories."""
        if self.kind == "category":
            distinct, ids = numbered(as_list(values))
            positions = {name: position for position, name in enumerate(self.categories)}
            keys = np.array([positions.get(_category(v), -1) for v in distinct], np.int64)[ids]
            if np.any(keys < 0):
                why = f", which is not among the ordered categories {list(self.categories)}"
                raise _label_error(values[keys.argmin()], keys.argmin(), why)
            return keys
        if self.kind == "date":
            return _in_unit(values, self.unit).astype(np.int64)
        if self.unit in _DIGIT_DATES:  # a query may count on past the calendar: 202413 is 202501
            has_days = self.unit == "YYYYMMDD"
            digits = np.clip(values, 0, 9999_12_31 if has_days else 9999_12).astype(np.int64)
            year, month = np.divmod(digits // 100 if has_days else digits, 100)
            months = 12 * (year - 1970) + month - 1
            firsts = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
            return firsts + digits % 100 - 1 if has_days else months
        if self.unit != "float64" or values.dtype.kind == "f":
            return values
        if np.abs(values).max(initial=0) > EXACT_IN_FLOAT:
            raise InputError("integer tasks beyond 2**53 cannot be mixed with fractional ones")
        return values.astype(np.float64)

    def _with_categories(self, labels: Array, given: tuple[Any, ...]) -> Self:
        """With new labels in their natural order, or with the `given` order if it has them all."""
        if self.unit != "natural":
            for whole, part in ((self.categories, given), (given, self.categories)):
                remaining = iter(whole)
                if all(name in remaining for name in part):
                    return replace(self, categories=whole)
            raise InputError(
                f"the ordered categories of task, {list(given)}, must keep those that the model "
                f"knows, in their order: {list(self.categories)}"
            )
        distinct, ids = numbered(as_list(labels))
        if not (new := [label for label in distinct if label not in self.categories]):
            return self
        if order := natural_order([*self.categories, *new]):
            return replace(self, categories=tuple(map(str, order)))
        first = [*self.categories, *new][0]
        odd = next((label for label in new if not natural_order([label, first])), new[-1])
        beside = "" if odd == first else f" beside {shown(first)} and the other labels"
        raise _label_error(odd, (ids == distinct.index(odd)).argmax(), _NO_ORDER.format(beside))


def task_labels(task: Any, rows: int | None, local: bool = True) -> Array:
    """The labels as an array with nothing missing; a single label gives an array of one."""
    if not is_single(task):
        return vector(task, "task", rows, local)
    task = task.as_py() if hasattr(task, "as_py") else task
    return vector(task.reshape(1) if hasattr(task, "reshape") else as_array([task], "task"), "task")


def ordered_categories(task: Any) -> tuple[Any, ...] | None:
    """The categories of an ordered pandas, Polars or Arrow column; None for anything else."""
    column = read_column(task, name="task")
    if isinstance(column, Coded) and column.ordered:
        return tuple(map(_category, column.values))
    return None


def period_starts(dates: Array, every: str) -> Array:
    """The start of each date's day, week (a Monday), month, quarter or year."""
    unit, length = _PERIODS[every]
    starts = dates.astype(unit)
    since_a_start = 3 if every == "week" else 0  # day 0, 1 January 1970, was a Thursday
    return starts - (starts.view(np.int64) + since_a_start) % length


def shares_of_period(dates: Array, every: str | None) -> Floats:
    """How far into its period each date lies, from 0 to 1; 0 without periods, NaN for no date."""
    if every is None:
        return np.where(np.isnat(dates), np.nan, 0.0)
    starts = period_starts(dates, every)
    first, stop = (day.astype(dates.dtype) for day in (starts, starts + _PERIODS[every][1]))
    return (dates - first) / (stop - first)


def on_midnights(dates: Array) -> bool:
    """Whether all are whole days, with no time of day."""
    too_fine = np.datetime_data(dates.dtype)[0] in ("ps", "fs", "as")  # for NumPy to count in days
    return not too_fine and bool(np.all(dates.astype("datetime64[D]") == dates))


def check_for_slips(axis: Axis, held: Array, new: Array, keys: Array, allowed: bool) -> None:
    """Warn of a new task that lies so far from the others that it is probably a slip.

    One that is also the latest would give every default answer, so it is refused unless `allowed`.
    `held` and `new` are the sorted keys of old and arriving tasks, `keys` those of the rows.
    """
    if axis.kind == "category" or allowed:
        return
    if len(new) == 1 and len(held) > 1 and 0 <= new[0] - held[-1] <= 2 * (held[-1] - held[-2]):
        return  # the usual case, told quickly: one more task at about the last pace
    every, unheld = np.union1d(held[-RECENT_GAPS:], new), np.setdiff1d(new, held)
    if len(every) < 3:
        return
    gaps, is_new = np.diff(every), np.isin(every, unheld)
    usual = float(np.sort(gaps)[(len(gaps) - 1) // 2])
    # Wide is more than most pauses, and for dates so many days that no weekend or summer counts.
    is_wide = (gaps > max(20 * usual, 300 * (axis.keys_a_day or 0))) & (is_new[:-1] | is_new[1:])
    far = 100 * usual  # a slip in the decade of a month makes 120 steps
    # Cut off what lies beyond a wide gap, if that gap is longer than the span of the rest, or if
    # just a task or two lie far beyond it. The widest goes first, so that one slip hides no other.
    rest = every
    for gap in sorted(np.flatnonzero(is_wide), key=lambda gap: -gaps[gap]):
        inner = rest[rest <= every[gap]] if gap >= len(every) // 2 else rest[rest > every[gap]]
        if (len(rest) - len(inner) <= 2 and gaps[gap] > far) or gaps[gap] > inner[-1] - inner[0]:
            rest = inner
    if not len(slips := np.intersect1d(unheld, np.setdiff1d(every, rest))):
        return
    found = (
        f"task {axis.name(slips[-1])} in row ",
        Row((keys == slips[-1]).argmax()),
        f" lies far from the others, which run from {axis.name(rest[0])} to {axis.name(rest[-1])}",
    )
    if slips[-1] - rest[-1] > far:
        insist = Option("allow_far_tasks", True)
        raise InputError(*found, "; correct it, or if it is right, set ", insist)
    warn(TimeWarning(*found, ". It is learned as given; if it is a slip, forget that task"))


def natural_order(labels: Iterable[Any]) -> list[str] | None:
    """The distinct labels from first to last, or None if their order is not plain to see.

    It is plain if all are ranges ("<18", "18-24", "65+"), or if all have the same words around one
    number ("wave 3"), around a year and one more number ("2016/17", "2020H1", "Jan 2020"), or
    if a numbered year or season leads another number ("FY24 Q1"). Two spellings of one time, such
    as "wave 3" and "wave 03", have no order.
    """
    distinct = set(labels)
    texts = [
        (" ".join(label.lower().split()), label) for label in distinct if isinstance(label, str)
    ]
    for read in (_range_key, _numbered_key):  # a key is a form, and then the numbers to sort by
        by_key = {key: label for text, label in texts if (key := read(text))}
        if len(by_key) == len(distinct) and len({key[0] for key in by_key}) == 1:
            return [by_key[key] for key in sorted(by_key)]
    return None


def _range_key(text: str) -> tuple[Any, ...] | None:
    """By the lower end; an open range goes before or behind a closed one that starts there."""
    n, unit = r"(\d+(?:\.\d+)?)", r"(?: ?(?:years?|yrs?|y)(?: old)?)?"
    below = rf"(?:<=?|≤|under|below|less than|up to) ?{n}{unit}"
    at_most = rf"{n}{unit} (?:and|or) (?:under|below|less|younger)"
    above = rf"(?:>=?|≥|over|above|more than) ?{n}{unit}"
    at_least = rf"{n}{unit} ?(?:\+|plus|(?:and|or) (?:over|above|up|more|older)){unit}"
    if match := re.fullmatch(f"{below}|{at_most}", text):
        return "range", -np.inf, float(match[1] or match[2])
    if match := re.fullmatch(f"{above}|{at_least}", text):
        return "range", float(match[1] or match[2]), np.inf
    if match := re.fullmatch(rf"{n} ?(?:-|–|—|to) ?{n}{unit}", text):
        low, high = float(match[1]), float(match[2])
        # "03-2020" and "12-01" are no ranges, and "2020-03" is a year and a month.
        if low <= high and (len(match[2]) != 4 or len(match[1]) > 2 or not low):
            return "range", low, high
    return None


def _numbered_key(text: str) -> tuple[Any, ...] | None:
    if re.search(r"(^|\s)[-−]\d|\d[.,]\d", text):
        return None  # a sign or a decimal mark, which the tokens would lose
    tokens = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    numbers = [int(token) for token in tokens if token.isdecimal()]
    months = [_MONTH_NUMBERS[token] for token in tokens if token in _MONTH_NUMBERS]
    form = tuple("#" if t.isdecimal() else "month" if t in _MONTH_NUMBERS else t for t in tokens)
    years, words = list(filter(_is_year, numbers)), len(tokens) - len(numbers)
    if months:
        return (form, *years, *months) if len(months) == len(numbers) == len(years) == 1 else None
    if len(numbers) == 2 and years:
        return form, *(numbers if _is_year(numbers[0]) else numbers[::-1])
    is_season = len(numbers) == words == 2 and form[0] in ("season", "s", "year", "y", "fy", "wave")
    # Digits alone may be a date in any order, or a number that was read as text.
    return (form, *numbers) if is_season or (len(numbers) == 1 and words) else None


def _is_year(number: Any) -> Any:
    return (number >= 1000) & (number < 3000)


def _parse(labels: Array, local: bool) -> Array:
    """As int64, float64 or datetime64; or an error that names the first label with no order."""
    if labels.dtype.kind not in "iufM":
        distinct, ids = numbered(as_list(labels))
        kinds, values = zip(*(_parse_one(label, local) for label in distinct), strict=True)
        for position, kind in enumerate(kinds):
            if kind is None or kind != kinds[0]:
                mixed = f", beside {shown(distinct[0])}; task labels must be of one kind"
                why = _NO_ORDER.format("") if kind is None else mixed
                raise _label_error(distinct[position], (ids == position).argmax(), why)
        labels = np.array(values)[ids]
    if labels.dtype.kind == "M":
        return labels
    is_float = labels.dtype.kind == "f"
    labels = labels.astype(np.float64, copy=False) if is_float else labels
    limit = LARGEST_VALUE if is_float else LARGEST_INTEGER
    if not -limit < labels.min().real <= labels.max().real < limit:
        row = np.abs(labels.astype(float)).argmax()
        raise _label_error(labels[row], row, f"; the limit is ±{limit:.2g}")
    return labels if is_float else labels.astype(np.int64, copy=False)


def _parse_one(label: Any, local: bool) -> tuple[str | None, Any]:
    """A label's kind, which for a period is its frequency, and its number or date."""
    if isinstance(label, Real) and not isinstance(label, bool | np.timedelta64):
        return "number", int(label) if isinstance(label, Integral) else float(label)
    date = date_in(label, local)
    return None if date is None else label.freqstr if is_period(label) else "date", date


def _label_error(label: Any, row: Any, *why: str | Option) -> InputError:
    return InputError(f"task holds {shown(label)} in row ", Row(row), *why)


def _category(label: Any) -> Any:
    """What a category is known by: a string or number by value, others (intervals) as text."""
    label = plain_value(label)
    label = label.item() if isinstance(label, np.number | np.str_) else label
    return label if type(label) in (str, int, float) else str(label)


def _digit_unit(values: Array) -> str | None:
    """The unit in which all these numbers are months or days of the years 1900 to 2199, if any."""
    for unit, low, high in (("YYYYMM", 1900_01, 2199_12), ("YYYYMMDD", 1900_01_01, 2199_12_31)):
        if values.dtype.kind == "i" and low <= values.min() <= values.max() <= high:
            axis, distinct = Axis("number", unit), np.unique(values)
            return unit if np.array_equal(axis.labels(axis._keys(distinct)), distinct) else None
    return None


def _in_calendar_units(gaps: Array, day: float, *lengths: Array) -> list[Floats]:
    """Differences of keys in months, if most of the sorted gaps are whole ones; else in days.

    A length within the slack of a whole number is that number. `day` is the keys in a day.
    """
    unit, slack = day, 1.01 / 24  # the clocks change by an hour
    month = DAYS_A_YEAR / 12 * day
    leeway = 4 * day / month  # months have 28 to 31 days, and a weekend may move a date
    if gaps[len(gaps) // 2] >= (1 - leeway) * month:
        are_whole = np.abs(gaps / month - np.maximum(np.rint(gaps / month), 1)) <= leeway
        four_weekly = len(gaps) > 1 and not np.any(np.rint(gaps / day) % 28)
        if are_whole.mean() >= 0.75 and not four_weekly:  # of random gaps, about a quarter are
            unit, slack = month, leeway
    pairs = ((length / unit, np.rint(length / unit)) for length in lengths)
    return [np.where((abs(x - whole) <= slack) & (whole != 0), whole, x) for x, whole in pairs]


def _in_unit(dates: Array, unit: str) -> Array:
    """The dates in another unit, rounded down; an error if that unit cannot reach them."""
    try:
        converted = dates.astype(unit)
        # NumPy wraps around silently when a finer unit overflows, which the way back shows.
        is_finer = np.promote_types(dates.dtype, unit) == unit
        if not is_finer or np.array_equal(converted.astype(dates.dtype), dates):
            return converted
    except OverflowError:
        pass
    raise InputError(f"task holds a date beyond the range of {unit}, the tasks' unit")


def _period_index() -> Any:
    from pandas import PeriodIndex

    return PeriodIndex
