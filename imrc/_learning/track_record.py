"""How each task's forecast did when its labels came."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._arrays import Array, Buffers, Floats, Indices
from .._data.history import History
from .ledger import Ledger, Ranked

UNTESTED_ROW, RIGHT, WRONG = 0, 1, 2  # a row's outcome


class Trial(NamedTuple):
    """How a rule did on rows that it had not learned from, counted in effective rows.

    `doubt` is the number of mistakes that the rule's own probabilities expected.
    """

    tested: float
    mistakes: float
    doubt: float = 0.0

    @classmethod
    def of(cls, wrong: Array, doubt: Floats, weights: Floats) -> "Trial":
        """Rows of unequal weight are worth (Σw)² / Σw² of equal weight, which is Kish's rule."""
        if not len(weights):
            return UNTESTED
        relative = weights / weights.max()
        worth = relative * (relative.sum() / (relative @ relative))
        return cls(float(worth.sum()), float(worth @ wrong), float(worth @ doubt))


UNTESTED = Trial(0.0, 0.0, 0.0)


class Marks(NamedTuple):
    """What a forecast made of each row of a batch.

    Attributes:
        outcomes: RIGHT or WRONG, or UNTESTED_ROW where there was no forecast.
        doubt: 1 − the probability of the class that was predicted.
        ranked: Its probabilities, for the ledger; None where there was no forecast.
        scores: Rows × labels; None likewise.
    """

    outcomes: Array
    doubt: Floats
    ranked: Ranked | None
    scores: Floats | None
    y: Indices
    weights: Floats

    def trial(self) -> Trial:
        tested = self.outcomes != UNTESTED_ROW
        return Trial.of(self.outcomes[tested] == WRONG, self.doubt[tested], self.weights[tested])


def decision_code(class_weight: Any) -> int:
    """A number that tells one `class_weight` from another; 0 for none."""
    if isinstance(class_weight, dict):
        class_weight = sorted((str(label), float(w)) for label, w in class_weight.items())
    return 0 if class_weight is None else zlib.crc32(repr(class_weight).encode())


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """All that bounds and sets need to know of past forecasts.

    Attributes:
        tasks: For each held task the fields of its forecast's `Trial`, and in "decision" the
            `decision_code` under which it was made.
        rows: For each held row its "outcome".
        tested, mistakes: Over all tasks, forgotten ones too. A row counts as its weight over the
            largest of its batch, which is what the martingale's proof needs.
        class_totals: The weight of all rows learned, by class code.
    """

    tasks: Buffers = field(default_factory=lambda: Buffers({}))
    rows: Buffers = field(default_factory=lambda: Buffers({}))
    tested: float = 0.0
    mistakes: float = 0.0
    class_totals: Floats = field(default_factory=lambda: np.zeros(0))
    ledger: Ledger = field(default_factory=Ledger)

    def with_next(self, marks: Marks, decision: int) -> Self:
        """With a new last task."""
        tasks = self.tasks.appended(**marks.trial()._asdict(), decision=np.uint32(decision))
        return self._counting(marks, tasks, self.rows.extended(outcome=marks.outcomes), None)

    def with_late(
        self, late: list[Marks], decision: int, before: History, history: History, new: Indices
    ) -> Self:
        """With late batches, whose rows stand at the positions `new` in `history`."""
        tasks = {name: np.zeros(len(history), c.dtype) for name, c in self.tasks.columns().items()}
        for name, column in tasks.items():
            column[history.keys.searchsorted(before.keys)] = self.tasks[name]
        outcomes = np.concatenate([marks.outcomes for marks in late])
        places = new - np.arange(len(new))  # among the old rows
        rows = Buffers({"outcome": np.insert(self.rows["outcome"], places, outcomes)})

        sizes, record = history.sizes(0, len(history) - 1), self
        lasts = new[np.cumsum([len(marks.y) for marks in late]) - 1]
        for marks, position in zip(late, sizes.cumsum().searchsorted(lasts, "right"), strict=True):
            if not tasks["tested"][position]:
                tasks["decision"][position] = decision
            if tasks["decision"][position] == decision:
                for name, value in marks.trial()._asdict().items():
                    tasks[name][position] += value
            record = record._counting(marks, self.tasks, rows, len(marks.y) / sizes[position])
        return replace(record, tasks=Buffers(tasks))

    def of_the_last(self, history: History) -> Self:
        """Without the tasks and rows that `history` has forgotten."""
        tasks, rows = self.tasks.last(len(history)), self.rows.last(len(history.rows))
        return replace(self, tasks=tasks, rows=rows)

    def of_the_first(self, start: History, history: History) -> Self:
        """Without the tasks and rows of `history` that come after those of `start`."""
        y, w = (history.rows[name][len(start.rows) :] for name in ("y", "w"))
        totals = np.maximum(self.class_totals - np.bincount(y, w, len(self.class_totals)), 0)
        tasks, rows = self.tasks.sliced(0, len(start)), self.rows.sliced(0, len(start.rows))
        return replace(self, tasks=tasks, rows=rows, class_totals=totals)

    def with_totals_of(self, other: "TrackRecord") -> Self:
        """The theorems are about the forecasts that were made, so a replay adds nothing."""
        return replace(self, tested=other.tested, mistakes=other.mistakes, ledger=other.ledger)

    def _counting(
        self, marks: Marks, tasks: Buffers, rows: Buffers, late_share: float | None
    ) -> Self:
        relative = marks.weights / marks.weights.max()
        by_outcome = np.bincount(marks.outcomes, relative, WRONG + 1).tolist()
        class_totals = np.bincount(marks.y, marks.weights, len(self.class_totals)).astype(float)
        class_totals[: len(self.class_totals)] += self.class_totals
        ledger = self.ledger
        if marks.ranked is not None:
            ledger = ledger.settled(marks.ranked, relative, late_share)
        tested = self.tested + (by_outcome[RIGHT] + by_outcome[WRONG])
        mistakes = self.mistakes + by_outcome[WRONG]
        return type(self)(tasks, rows, tested, mistakes, class_totals, ledger)

    def saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """As JSON and arrays, all of them finite."""
        arrays = {
            "track.tested": self.tasks["tested"],
            "track.mistakes": self.tasks["mistakes"],
            "track.doubt": self.tasks["doubt"],
            "track.decision": self.tasks["decision"],
            "track.outcomes": self.rows["outcome"],
            "track.class_totals": self.class_totals,
            "track.debts": self.ledger.debts,
            "track.recent_ranks": self.ledger.recent,
        }
        return {"tested": self.tested, "mistakes": self.mistakes}, arrays

    @classmethod
    def restored(cls, content: dict[str, Any], arrays: dict[str, Array], history: History) -> Self:
        """From what `saved` gave, if it fits `history` and could have been recorded."""

        def array(name: str, dtype: str, *shape: int, least: float = 0) -> Array:
            values = arrays[f"track.{name}"]
            _require(values.dtype == dtype and values.shape == shape)
            _require(np.all((least <= values) & (values < np.inf)))
            return values

        tasks = {name: array(name, "float64", len(history)) for name in Trial._fields}
        tasks["decision"] = array("decision", "uint32", len(history))
        outcomes = array("outcomes", "uint8", len(history.rows))
        tested, mistakes = float(content["tested"]), float(content["mistakes"])
        _require(0 <= mistakes <= tested < np.inf and outcomes.max() <= WRONG)
        _require(np.all(tasks["mistakes"] <= tasks["tested"] * (1 + 1e-9)))
        empty = Ledger()
        ledger = Ledger(
            array("debts", "float64", *empty.debts.shape, least=-1e9),
            array("recent_ranks", "float64", *empty.recent.shape),
        )
        totals = array("class_totals", "float64", len(history.classes.columns))
        return cls(Buffers(tasks), Buffers({"outcome": outcomes}), tested, mistakes, totals, ledger)

    @classmethod
    def of_version_1(
        cls, tested: Array, mistakes: Array, all_tested: int, all_mistakes: int, history: History
    ) -> Self:
        """From a file that counted each task's mistakes and no more.

        A doubt of 0 stands for none recorded, and sets start afresh.
        """
        _require(tested.shape == mistakes.shape == (len(history),))
        _require(np.all((mistakes >= 0) & (mistakes <= tested)) and 0 <= all_mistakes <= all_tested)
        tasks = {
            "tested": tested.astype(float),
            "mistakes": mistakes.astype(float),
            "doubt": np.zeros(len(history)),
            "decision": np.zeros(len(history), np.uint32),
        }
        rows = {"outcome": np.full(len(history.rows), UNTESTED_ROW, np.uint8)}
        totals = np.bincount(history.rows["y"], None, len(history.classes.columns)).astype(float)
        return cls(Buffers(tasks), Buffers(rows), float(all_tested), float(all_mistakes), totals)


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("it is damaged: there is a fault in its track record")
