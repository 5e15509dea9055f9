"""Rerun the paper's comparison on the data at hand, and draw its two kinds of curve."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from imrc.evaluation import draw_split

from .markdown import decimal, table
from .methods import PUBLISHED, method_named
from .runs import Result, Source, add_arguments, run_all, run_one
from .streams import DIGITS, REAL, Stream, built_in_stream, read_stream, stream_names

METHODS = ("GEM", "MER", "ELLA", PUBLISHED, "IMRC", "AutoIMRC")
# The authors' errors of GEM, MER, ELLA and IMRC, by rows a task. For 10 they are the NeurIPS
# paper's, ± their standard deviations. For 100 they are from table 5 of its JMLR version (2025).
REPORTED: dict[int, dict[str, tuple[str, ...]]] = {
    10: {
        "yearbook": (".18 ± .03", ".16 ± .03", ".45 ± .01", ".13 ± .04"),
        "imagenet_noise": (".39 ± .08", ".17 ± .03", ".48 ± .05", ".15 ± .03"),
        "domainnet": (".69 ± .05", ".38 ± .04", ".67 ± .05", ".34 ± .06"),
        "utkface": (".12 ± .00", ".17 ± .09", ".19 ± .12", ".10 ± .01"),
        "rotated_mnist": (".36 ± .06", ".37 ± .09", ".48 ± .05", ".36 ± .01"),
        "clear": (".57 ± .10", ".10 ± .03", ".61 ± .03", ".09 ± .03"),
    },
    100: {"utkface": (".121", ".121", "", ".103"), "rotated_mnist": (".320", ".345", "", ".210")},
}
_KINDS = {"single": "single-task", "current": "forward", "past": "forward and backward"}
_TASKS, _ROWS = (2, 5, 10, 20, 40, 60), (2, 5, 10, 20, 40, 100)


def with_enough_rows(stream: Stream, n: int, seed: int) -> Stream:
    """The stream, with runs of neighbouring tasks merged if most are too small to draw `n` from."""
    _, task, sizes = np.unique(stream.task, return_inverse=True, return_counts=True)
    if np.median(sizes) >= n + 10:
        return stream
    return replace(stream, task=task // int(np.ceil(1.5 * n / np.median(sizes))))


def sources(data: Path | None) -> dict[str, Source]:
    """The paper's sets and any of the user's own, and digits where those give no like stream."""
    names = [n for n in stream_names(data) if n in REPORTED[10] or n not in REAL] if data else []
    found: dict[str, Source] = {
        name: partial(with_enough_rows, read_stream(data, name)) for name in names if data
    }
    digits = DIGITS[1:] if "rotated_mnist" in found else DIGITS
    return found | {name: partial(built_in_stream, name) for name in digits}


def comparison(results: Mapping[str, Mapping[str, Result]], n: int) -> Iterator[list[str]]:
    for stream, row in results.items():
        errors = [result.scores["error", "past"] for result in row.values()]
        spreads = [each.std(ddof=1) if len(each) > 1 else np.nan for each in errors]
        yield [
            stream,
            *(f"{decimal(e.mean())} ± {decimal(s)}" for e, s in zip(errors, spreads, strict=True)),
        ]
        if published := REPORTED.get(n, {}).get(stream):
            given = dict(zip(METHODS, published, strict=False))
            yield ["  the paper", *(given.get(method, "") for method in row)]
        yield ["  seconds", *(f"{result.seconds.mean():.1f}" for result in row.values())]


def curves(name: str, source: Source, seeds: int, cache: Path) -> Figure:
    """Test error against the tasks learned, at n = 10, and against n."""

    def errors(method: str, n: int, tasks: int) -> np.ndarray:
        runs = []
        for seed in range(seeds):
            stream = source(n, seed)
            split = draw_split(stream.task, n, seed=seed, reserved=stream.reserved, max_tasks=tasks)
            run = run_one(method_named(method), stream, split, seed, cache, list(_KINDS))
            runs.append([np.mean(run["scores"][0]["error"][view]) for view in _KINDS])
        return np.mean(runs, axis=0)

    held, own = len(source(10, 0).split(10, 0).tasks), source(10, 0).task
    counts = sorted({min(count, held) for count in _TASKS})
    rows = [n for n in _ROWS if np.array_equal(np.unique(source(n, 0).task), np.unique(own))]
    panels = [
        ("Tasks, of 10 rows each", counts, [(10, count) for count in counts]),
        (f"Rows in each of {held} tasks", rows, [(n, held) for n in rows]),
    ]
    figure = Figure(figsize=(11.5, 4), layout="constrained")
    for ax, (label, x, points) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        for method, style in ((PUBLISHED, ":"), ("IMRC", "--"), ("AutoIMRC", "-")):
            found = [
                errors(method, *point) for point in tqdm(points, f"{name}, {method}", leave=False)
            ]
            for y, kind, colour in zip(
                np.transpose(found), _KINDS.values(), ("grey", "C1", "C0"), strict=True
            ):
                ax.plot(x, y, style, marker=".", color=colour, label=f"{method}, {kind}")
        ax.set(xlabel=label, xscale="log")
        ax.set_xticks(x, map(str, x))
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set(ylabel="Test error", ylim=(0, None))
    figure.suptitle(name, parse_math=False)
    figure.legend(handles=figure.axes[0].get_lines(), loc="outside right center", frameon=False)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.paper", description=__doc__)
    add_arguments(parser, METHODS)
    parser.add_argument("--out", type=Path, default=Path("out"), help="for the pictures")
    options = parser.parse_args(arguments)
    try:
        streams = sources(options.data)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    for n in options.n:
        results = run_all(streams, options.methods, n, options.seeds, options.cache)
        header = [f"n = {n}", *(method.name for method in options.methods)]
        print(table(header, list(comparison(results, n))), end="\n\n", flush=True)
    print(f"Error after all tasks ± its standard deviation over {options.seeds} seed(s).")
    print("Seconds are for one seed, and include the rivals' search of their settings.")
    options.out.mkdir(parents=True, exist_ok=True)
    for name, source in streams.items():
        path = options.out / f"paper-{name}.png"
        curves(name, source, options.seeds, options.cache).savefig(path, dpi=110)
        print(f"Saved {path}", flush=True)


if __name__ == "__main__":
    main()
