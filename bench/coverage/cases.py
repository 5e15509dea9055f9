"""Streams and tables in one form, and the cell in which coverage and slack are printed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from imrc import IMRC, AutoIMRC

from .. import dated
from ..markdown import decimal
from ..streams import DIGITS, built_in_stream, read_stream, stream_names

Model = IMRC | AutoIMRC
Pairs = dict[Any, list[tuple[float, float]]]  # bounds, each beside the error that it should cover

ESTIMATORS: dict[str, Callable[..., Model]] = {
    "AutoIMRC": AutoIMRC,
    "IMRC": IMRC,
    "log": partial(IMRC, loss="log"),
    "published": partial(IMRC, variant="published"),
}
VIEWS = ("current", "past", "next")
GROUPS = ("streams", "tables")


@dataclass(frozen=True, eq=False)
class Case:
    """One draw of a stream or a table. Periods are numbered from 0, and `tasks` labels them.

    `stops` are the periods after which bounds are judged, and `scored` those that are checked.
    """

    name: str
    X: Any
    y: np.ndarray
    tasks: Sequence[Any]
    train: Sequence[np.ndarray]
    test: Sequence[np.ndarray]
    scored: Sequence[int]
    stops: Sequence[int] = ()

    def rows(self, positions: np.ndarray) -> Any:
        return self.X[positions] if isinstance(self.X, np.ndarray) else self.X.iloc[positions]

    def teach(self, model: Model, period: int) -> None:
        rows = self.train[period]
        model.partial_fit(self.rows(rows), self.y[rows], task=self.tasks[period])

    def learned_to_stops(self, model: Model) -> Iterator[int]:
        """Teach the model period by period, and pause after each stop."""
        for period in range(max(self.stops) + 1):
            self.teach(model, period)
            if period in self.stops:
                yield period

    def error(self, model: Model, period: int) -> float:
        rows = self.test[period]
        return 1 - model.score(self.rows(rows), self.y[rows], task=self.tasks[period])

    def repeated(self, times: int) -> "Case":
        """With each training row so many times."""
        return replace(self, train=[rows.repeat(times) for rows in self.train])


@dataclass(frozen=True)
class Source:
    """Which cases to draw, and for which estimator. Without `data` they are the built-in digits."""

    estimator: str
    data: Path | None
    group: str
    n: int
    seeds: int
    half: str | None = None

    def __str__(self) -> str:
        return f"{self.estimator} on the {self.group}, n = {self.n}, {self.seeds} seeds"

    def model(self) -> Model:
        if self.estimator == "published" and self.group == "tables":
            return ESTIMATORS["published"](features="standardized")  # the streams come scaled
        return ESTIMATORS[self.estimator]()

    def cases(self) -> Iterator[Case]:
        return self._streams() if self.group == "streams" else self._tables()

    def _streams(self) -> Iterator[Case]:
        names = stream_names(self.data) if self.data else DIGITS
        for name in names[dated.HALVES.index(self.half) :: 2] if self.half else names:
            stream = read_stream(self.data, name) if self.data else None
            for seed in range(self.seeds):
                drawn = stream or built_in_stream(name, self.n, seed)
                if np.sum(np.unique(drawn.task, return_counts=True)[1] >= self.n + 10) >= 2:
                    X = drawn.features_for(self.model())
                    split = drawn.split(self.n, seed)
                    periods = split.tasks.tolist(), split.train, split.test, split.scored.tolist()
                    yield Case(name, X, drawn.y, *periods, stops=split.scored.tolist())

    def _tables(self) -> Iterator[Case]:
        if self.data is None:
            return
        for name in dated.table_names(self.data, self.half):
            table = dated.read_table(self.data, name)
            for seed in range(self.seeds):
                drawn = dated.draw(table, self.n, seed)
                tasks, scored = range(len(drawn.train)), [stop + 1 for stop in drawn.stops]
                periods = tasks, drawn.train, drawn.test, scored, drawn.stops
                yield Case(name, table.X, table.y, *periods)


def verdict(margins: np.ndarray, names: np.ndarray) -> str:
    """From bounds less errors and their data sets: coverage / slack / the worst one's coverage."""
    if not len(margins):
        return "–"
    worst, name = min((np.mean(margins[names == one] >= 0), one) for one in set(names.tolist()))
    figures = f"{np.mean(margins >= 0):.1%} / {decimal(margins.mean())} / {worst:.0%}"
    return figures + f" {name}" * bool(worst < 0.8)


def cell(pairs: Sequence[tuple[float, float]], *, slack: bool = True) -> str:
    """Coverage, then the mean of bound minus error. A NaN is no bound, and is counted apart."""
    if not pairs:
        return "–"
    margins = np.subtract(*np.transpose(pairs))
    given = margins[~np.isnan(margins)]
    absent = f" ({1 - len(given) / len(margins):.0%} NaN)" * (len(given) < len(margins))
    if not len(given):
        return absent.strip()
    return f"{np.mean(given >= 0):.1%}" + f" / {decimal(given.mean(), 2)}" * slack + absent
