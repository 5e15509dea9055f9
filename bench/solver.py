"""Time the compiled solvers and recursions beside their rivals, and print Markdown tables."""

import argparse
import json
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

from imrc import IMRC, ConstantRuleWarning, _builds, _reference
from imrc._builds import core

from . import mrcpy
from .markdown import table
from .rivals import tuned_numpy
from .timing import duration, interleaved, peak_bytes, processor, times

Shape = tuple[int, int, int]  # rows, features, classes
Problem = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # X, τ, λ, start
Figures = dict[str, dict[str, float]]  # row, column

SHAPES = [(10, 16, 2), (10, 512, 2), (100, 512, 2), (100, 64, 10), (1000, 64, 2)]
GROWTH = [
    [(300, 64, classes) for classes in (3, 10, 30, 100, 1000)],
    [(rows, 64, 2) for rows in (1000, 10_000, 100_000)],
    [(100, features, 2) for features in (50, 500, 5000)],
]
ITERATIONS = 2000
_MOST_EXACT = 200_000  # rows × features × classes; past it the linear program takes minutes


def random_shapes(count: int) -> list[Shape]:
    """10 to 1,000 rows, 10 to 800 features and 2 to 10 classes, each even in its logarithm."""
    logs = np.random.default_rng(0).uniform(
        np.log([10, 10, 2]), np.log([1001, 801, 11]), (count, 3)
    )
    return sorted(map(tuple, np.exp(logs).astype(int).tolist()))


def task(rows: int, features: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal rows about class means that have a standard deviation of 0.3."""
    random, y = np.random.default_rng(0), np.arange(rows) % classes
    return random.normal(size=(rows, features)) + random.normal(0, 0.3, (classes, features))[y], y


def problem(X: np.ndarray, y: np.ndarray, classes: int) -> Problem:
    """The solver's arguments for single-task learning with λ0 = 1."""
    tau, s = core.moments(X, y, np.ones(len(y)), classes)
    return X, tau, np.sqrt(s), np.zeros_like(tau)


def solve(
    shape: Shape, solver: Callable = core.subgradient, iterations: int = ITERATIONS
) -> Callable[[], Any]:
    return partial(solver, *problem(*task(*shape), shape[2]), iterations)


def label(shape: Shape) -> str:
    return ", ".join(map(str, shape))


def against_numpy() -> Figures:
    """The rival only solves, in NumPy that is tuned for it. The twin is the plain NumPy."""

    def whole(X: np.ndarray, y: np.ndarray) -> None:
        IMRC(variant="published").fit(X, y).predict(X)

    figures = {}
    for shape in random_shapes(24):
        calls: dict[str, Callable] = {
            "imrc": partial(whole, *task(*shape)),
            "Its solve": solve(shape),
            "NumPy": solve(shape, tuned_numpy.subgradient),
            "Twin": solve(shape, _reference.subgradient),
        }
        seconds = interleaved(calls, rounds=5)
        figures[label(shape)] = seconds | {
            "Speed-up": seconds["NumPy"] / seconds["imrc"],
            "Solve alone": seconds["NumPy"] / seconds["Its solve"],
            "Over the twin": seconds["Twin"] / seconds["imrc"],
            "Difference in f": abs(calls["Its solve"]()[1] - calls["NumPy"]()[1]),
        }
    return figures | _summaries(figures, "Speed-up", "Solve alone", "Over the twin")


def robust() -> Figures:
    """The gap is f less its exact minimum, by HiGHS or L-BFGS-B."""
    figures = {}
    for loss in ("0-1", "log"):
        for shape in random_shapes(24):
            rule: Any = IMRC(loss=loss, lambda0=0.3).fit(*task(*shape)).task_model()
            posed = rule.rows, rule.marginal, rule.tau, rule.lambda_, loss == "log", ITERATIONS
            calls = {
                "imrc": partial(core.coordinate_descent, *posed),
                "Twin": partial(_reference.coordinate_descent, *posed),
            }
            row = interleaved(calls, rounds=3)
            row["Speed-up"] = row["Twin"] / row["imrc"]
            if np.prod(shape) <= _MOST_EXACT:
                row["Gap"] = rule.optimality_gap()
            figures[f"{label(shape)}, {loss}"] = row
    return figures | _summaries(figures, "Speed-up")


def _summaries(figures: Figures, *columns: str) -> Figures:
    kinds: dict[str, Callable] = {"geometric mean": geometric_mean, "least": min}
    return {
        name: {column: summary(row[column] for row in figures.values()) for column in columns}
        for name, summary in kinds.items()
    }


def against_mrcpy(python: Path) -> Figures:
    def fit(X: np.ndarray, y: np.ndarray, classes: int) -> None:
        core.subgradient(*problem(X, y, classes), ITERATIONS)

    figures = {}
    for shape in SHAPES:
        X, y = task(*shape)
        seconds = mrcpy.race(python, partial(fit, X, y, shape[2]), X, y, ITERATIONS)
        figures[label(shape)] = seconds | {"Speed-up": seconds["MRCpy"] / seconds["imrc"]}
    return figures


def recursions() -> Figures:
    tau, s, d2 = np.random.default_rng(0).random((3, 1000, 1026))
    work: dict[str, tuple[tuple, list]] = {"change": ((tau, 2), [tau])}
    work |= dict.fromkeys(["forward", "smooth"], ((tau, s, d2), [tau, s, d2]))
    figures = {}
    for name, (arguments, read) in work.items():
        calls = {
            "imrc": partial(getattr(core, name), *arguments),
            "NumPy": partial(getattr(_reference, name), *arguments),
            "Copy": partial(lambda arrays: [array.copy() for array in arrays], read),
        }
        seconds = interleaved(calls, rounds=15)
        figures[name] = seconds | {"Cost in copies": seconds["imrc"] / seconds["Copy"]}
    return figures


def growth() -> Figures:
    figures = {}
    for shapes in GROWTH:
        calls = {label(shape): solve(shape) for shape in shapes}
        for name, seconds in interleaved(calls, rounds=3).items():
            figures[name] = {"imrc": seconds, "Memory": peak_bytes(calls[name])}
    return figures


def small_problems() -> Figures:
    calls = {
        "1, 8, 2 with no iterations": solve((1, 8, 2), iterations=0),
        **{label(shape): solve(shape) for shape in [(1, 8, 2), (1, 8, 10), (3, 8, 2)]},
    }
    return {name: {"imrc": seconds} for name, seconds in interleaved(calls).items()}


def instruction_sets() -> Figures:
    figures, names = {}, _builds.NAMES
    for shape in SHAPES:
        seconds = interleaved({n: solve(shape, _builds.build(n).subgradient) for n in names})
        cost = seconds["baseline"] / seconds[names[0]]
        figures[label(shape)] = seconds | {"Cost of baseline": cost}
    return figures


_SHAPE = "Rows, features, classes"
SECTIONS: dict[str, tuple[str, str, Callable[..., Figures]]] = {
    "numpy": ("The published `fit` and `predict` against one NumPy solve", _SHAPE, against_numpy),
    "robust": ("The robust solver against its twin and an exact solver", _SHAPE, robust),
    "mrcpy": ("Moments and one solve against MRCpy's `MRC.fit`", _SHAPE, against_mrcpy),
    "recursions": ("1,000 tasks, m = 1,026, against a copy of the inputs", "Loop", recursions),
    "growth": ("Growth with classes, rows and features", _SHAPE, growth),
    "small": ("Small problems", _SHAPE, small_problems),
    "instructions": ("Instruction sets", _SHAPE, instruction_sets),
}
_FORMATS: dict[str, Callable[[float], str]] = {  # every other column holds seconds
    **dict.fromkeys(["Speed-up", "Solve alone", "Over the twin"], times),
    **dict.fromkeys(["Cost in copies", "Cost of baseline"], times),
    **dict.fromkeys(["Difference in f", "Gap"], "{:.0e}".format),
    "Memory": lambda size: f"{size / 1e6:.1f} MB",
}


def as_table(corner: str, figures: Figures) -> str:
    columns = list(next(iter(figures.values())))
    rows = [
        [name, *(_FORMATS.get(c, duration)(row[c]) if c in row else "" for c in columns)]
        for name, row in figures.items()
    ]
    return table([corner, *columns], rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.solver", description=__doc__)
    parser.add_argument("--mrcpy", action="store_true", help="also install and time MRCpy")
    parser.add_argument("--only", nargs="+", choices=list(SECTIONS), help="run these tables alone")
    parser.add_argument(
        "--out", type=Path, default="out", help="for solver.json and MRCpy (default: out)"
    )
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", ConstantRuleWarning)  # only the time matters here
    chosen = options.only or [name for name in SECTIONS if name != "mrcpy" or options.mrcpy]
    options.out.mkdir(parents=True, exist_ok=True)

    results: dict[str, Any] = {"processor": processor(), "numpy_version": np.__version__}
    print(f"{processor()}, one thread, NumPy {np.__version__}, {ITERATIONS} iterations a solve.\n")
    for name in chosen:
        title, corner, measure = SECTIONS[name]
        needs = [mrcpy.install(options.out / "mrcpy")] if name == "mrcpy" else []
        results[name] = measure(*needs)
        print(f"## {title}\n\n{as_table(corner, results[name])}\n", flush=True)
        (options.out / "solver.json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
