"""Run the benchmarks of speed and scale, and draw the headline ratios."""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from threadpoolctl import threadpool_limits

from imrc import ConstantRuleWarning

from . import cluster, command_line, loops, scale, solver, speed
from .chart import chart, solver_ratios
from .options import Options
from .timing import duration, processor


def _solver(options: Options) -> Iterable[str]:
    solver.main(["--out", str(options.out), *["--mrcpy"] * options.mrcpy])
    options.ratios.update(solver_ratios(json.loads((options.out / "solver.json").read_text())))
    return ()


def _command_line(options: Options) -> Iterable[str]:
    command_line.main([])
    return ()


# Each gives paragraphs of Markdown, or prints its own.
PARTS: dict[str, Callable[[Options], Iterable[str]]] = {
    "tables": speed.on_tables,
    "streams": speed.on_streams,
    "sparse": speed.on_sparse_text,
    "predict": speed.predicting,
    "import": speed.importing,
    "summary": scale.summary,
    "growth": scale.auto_growth,
    "imrc-growth": scale.minimax_growth,
    "size": scale.file_size,
    "threads": scale.threads,
    "long": scale.long_stream,
    "loops": loops.against_limits,
    "solver": _solver,
    "cli": _command_line,
    "dask": cluster.many_groups,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="default: all parts")
    add("--data", type=Path, help="a folder of streams and tables; see docs/data.md")
    add("--out", type=Path, default="out", help="for the chart and its figures (default: out)")
    add("--n", nargs="+", type=int, default=[10, 100, 1000], help="rows a period of the tables")
    add("--long-tasks", type=int, default=100_000, help="the length of the long stream")
    add("--mrcpy", action="store_true", help="also install MRCpy and time it beside the solver")
    arguments = vars(parser.parse_args())
    parts, options = arguments.pop("only"), Options(**arguments)

    warnings.simplefilter("ignore", ConstantRuleWarning)  # only the time matters here
    print(f"On {processor()}", end="\n\n")
    for name in parts:
        start = time.perf_counter()
        print(f"# {name}", end="\n\n", flush=True)
        with threadpool_limits(1):
            for paragraph in PARTS[name](options):
                print(paragraph, end="\n\n", flush=True)
        print(f"This part took {duration(time.perf_counter() - start)}.", end="\n\n")
    if options.ratios:
        _draw(options.ratios, options.out)


def _draw(ratios: dict[str, float], out: Path) -> None:
    """The ratios join those that runs of other parts have left in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    kept = out / "ratios.json"
    ratios = (json.loads(kept.read_text()) if kept.exists() else {}) | ratios
    kept.write_text(json.dumps(ratios, indent=2) + "\n")
    chart(ratios, processor()).savefig(out / "speed.png", dpi=110)
    print(f"Saved {out / 'speed.png'}")


if __name__ == "__main__":
    main()
