"""The headline ratios of speed, as one picture."""

from collections.abc import Mapping
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure

from .timing import times


def solver_ratios(results: Mapping[str, Any]) -> dict[str, float]:
    """From what `bench.solver` saved."""
    names = {
        "numpy": "Published fit and predict vs a NumPy solve",
        "robust": "Robust solver vs its NumPy twin",
    }
    ratios = {name: results[part]["geometric mean"]["Speed-up"] for part, name in names.items()}
    for classes in (2, 10) if "mrcpy" in results else ():
        rows = [row for shape, row in results["mrcpy"].items() if shape.endswith(f", {classes}")]
        ratios[f"Solver, {classes} classes vs MRCpy"] = geometric_mean(r["Speed-up"] for r in rows)
    return ratios


def chart(ratios: Mapping[str, float], hardware: str) -> Figure:
    figure = Figure(figsize=(8, 1 + 0.45 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    names = [name.replace(" vs ", "\nagainst ") for name in ratios]
    ax.barh(names, [ratio - 1 for ratio in ratios.values()], left=1, color="#1f6fb2")
    for row, ratio in enumerate(ratios.values()):
        ax.text(1.1 * max(ratio, 1), row, times(ratio), va="center")
    ax.set(xscale="log", xlim=(min(1, *ratios.values()), 3 * max(ratios.values())))
    ax.set_xlabel(f"Times as fast, on one thread of {hardware}")
    ax.xaxis.set_major_formatter("{x:,g}×")
    ax.tick_params(axis="y", labelsize=9, length=0)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    return figure
