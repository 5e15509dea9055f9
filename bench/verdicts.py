"""How often is the drift verdict right, on made-up tables whose truth is known?

    python -m bench.verdicts [--seeds 20] [--periods 20] [--rows 40]

A verdict is right if it finds every part that changes, and no part that does not.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from imrc.evaluation._drift import find_drift
from imrc.evaluation._stream import SortedTable
from imrc.evaluation._verdict import PARTS, Result

from .markdown import table


class Made:
    """Three normal columns, of which the first two decide the label. A case then alters it."""

    def __init__(self, seed: int, periods: int = 20, rows: int = 40) -> None:
        self.rng = np.random.default_rng(seed)
        self.period = np.repeat(np.arange(periods), rows)
        self.size, self.time = periods * rows, self.period / (periods - 1)
        self.late = self.time > 0.5
        self.X = self.rng.normal(size=(self.size, 3))
        self.groups: np.ndarray | None = None
        self.label()

    def label(self, odds: np.ndarray | None = None) -> None:
        odds = 2 * self.X[:, 0] + self.X[:, 1] if odds is None else odds
        self.y = (odds > self.rng.logistic(size=self.size)).astype(int)

    def add(self, *columns: np.ndarray) -> None:
        self.X = np.column_stack([self.X, *columns])

    def take(self, rows: np.ndarray) -> None:
        self.X, self.y = self.X[rows], self.y[rows]

    def drift(self) -> Result:
        data = SortedTable(self.X, self.y, self.period, self.groups, sample_weight=None, every=None)
        return find_drift(data, seed=0)


@dataclass(frozen=True)
class Case:
    """How a table is made, the parts that change in it, and those that are not judged."""

    alter: Callable[[Made], None]
    changes: set[str] = field(default_factory=set)
    either_way: set[str] = field(default_factory=set)

    def drift(self, seed: int, periods: int = 20, rows: int = 40) -> Result:
        self.alter(made := Made(seed, periods, rows))
        return made.drift()

    def is_right(self, drift: Result) -> bool:
        found = {part for part in PARTS if drift["changes"][part]}
        return found - self.either_way == self.changes


CASES: dict[str, Case] = {}


def case(*changes: str, either_way: Sequence[str] = ()) -> Callable[[Callable[[Made], None]], None]:
    def register(alter: Callable[[Made], None]) -> None:
        CASES[alter.__name__.replace("_", " ")] = Case(alter, set(changes), set(either_way))

    return register


@case()
def independent_rows(made: Made) -> None:
    made.label()


@case()
def skewed_and_sparse_columns(made: Made) -> None:
    made.add(made.rng.lognormal(0, 2, (made.size, 5)), made.rng.random((made.size, 15)) < 0.02)


@case()
def a_rare_class(made: Made) -> None:
    made.label(made.X[:, 0] - 3.4)


@case()
def five_classes(made: Made) -> None:
    made.y = np.digitize(made.X[:, 0] + made.rng.normal(size=made.size), [-1.5, -0.5, 0.5, 1.5])


@case()
def each_row_twice(made: Made) -> None:
    made.take(np.arange(made.size) // 2 * 2)


@case()
def four_rows_a_subject(made: Made) -> None:
    made.groups = np.arange(made.size) // 4
    made.take(made.groups * 4)
    made.X += 0.2 * made.rng.normal(size=made.X.shape)


@case()
def subjects_who_stay_several_periods(made: Made) -> None:
    stay = made.period // 4
    made.groups = stay * made.size + np.arange(made.size) % np.sum(made.period == 0)
    _, first, subject = np.unique(made.groups, return_index=True, return_inverse=True)
    made.take(first[subject])
    made.X += 0.2 * made.rng.normal(size=made.X.shape)


@case()
def an_invoice_number(made: Made) -> None:
    made.add(np.cumsum(made.rng.integers(1, 9, made.size)))


@case()
def a_question_not_always_asked(made: Made) -> None:
    made.X[made.period % 7 < 3, 1] = np.nan


@case("inputs")
def a_shift(made: Made) -> None:
    made.X[:, 2] += 0.8 * made.late


@case("inputs")
def a_shift_and_one_cell_of_9999(made: Made) -> None:
    made.X[:, 2] += 3 * made.late
    made.X[5, 2] = 9999


@case("inputs")
def a_trend(made: Made) -> None:
    made.X[:, 2] += made.time


@case("inputs")
def a_trend_among_fifty_columns(made: Made) -> None:
    made.X[:, 2] += made.time
    made.add(made.rng.integers(52, size=(made.size, 1)) == np.arange(47))


@case("inputs")
def a_season(made: Made) -> None:
    made.X[:, 2] += 0.5 * np.sin(2 * np.pi * made.period / 6)


@case("inputs")
def a_growing_spread(made: Made) -> None:
    made.X[:, 2] *= 1 + 1.5 * made.time


@case("inputs", either_way=["class_shares"])
def a_shift_under_a_curved_rule(made: Made) -> None:
    made.X[:, 0] += 2 * made.time - 1
    made.label(1.5 * made.X[:, 0] ** 2 - 2 + made.X[:, 0] * made.X[:, 1])


@case("inputs", either_way=["class_shares"])
def a_shift_under_a_rule_of_thresholds(made: Made) -> None:
    made.X[:, 0] += 2 * made.time - 1
    made.label(np.where((made.X[:, 0] > 0) & (made.X[:, 1] > -0.7), 3, -3))


@case("class_shares")
def new_class_shares(made: Made) -> None:
    made.y = (made.rng.random(made.size) < 0.15 + 0.45 * made.time).astype(int)
    made.X[:, 0] += 2 * made.y


@case("rule")
def swapped_labels(made: Made) -> None:
    made.y ^= made.late


@case("rule")
def a_rule_that_turns(made: Made) -> None:
    angle = np.pi / 2 * made.time
    made.label(2 * (np.cos(angle) * made.X[:, 0] + np.sin(angle) * made.X[:, 1]))


@case("rule")
def an_XOR_rule_that_flips(made: Made) -> None:
    made.label(3 * np.sign(made.X[:, 0] * made.X[:, 1]) * np.where(made.late, -1, 1))


@case("inputs", "rule")
def a_shift_and_swapped_labels(made: Made) -> None:
    made.X[:, 2] += made.late
    made.y ^= made.late


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.verdicts", description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--periods", type=int, default=20)
    parser.add_argument("--rows", type=int, default=40, help="in each period")
    options = parser.parse_args()

    seeds, lines, alarms = range(options.first_seed, options.first_seed + options.seeds), [], []
    for name, known in CASES.items():
        drifts = [known.drift(seed, options.periods, options.rows) for seed in seeds]
        found = [sum(bool(drift["changes"][part]) for drift in drifts) for part in PARTS]
        truth = " and ".join(sorted(known.changes)).replace("_", " ") or "nothing"
        lines.append([name, truth, *map(str, found), str(sum(map(known.is_right, drifts)))])
        if not known.changes:
            alarms += [drift["drifting"] for drift in drifts]
    print(table(["Table", "Changes", "Inputs", "Shares", "Rule", f"Right, of {len(seeds)}"], lines))
    print(f"\nFalse alarms: {sum(alarms)} of {len(alarms)} ({np.mean(alarms):.1%})")


if __name__ == "__main__":
    main()
