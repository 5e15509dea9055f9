"""How often bounds, sets and checks hold, always beside what that costs."""

import argparse
import warnings
from collections.abc import Iterator
from itertools import chain, product, repeat
from pathlib import Path

from threadpoolctl import threadpool_limits

from imrc import ConstantRuleWarning, EmptyUncertaintySetWarning
from imrc._answers.error_rate import CONSTANTS

from ..dated import HALVES
from ..streams import stream_folder
from . import ablation, bounds, checks, constants, sets, synthetic
from .cases import ESTIMATORS, GROUPS, Source

_REPORTS = {
    "bounds": bounds.report,
    "copies": bounds.report_on_copies,
    "sets": sets.report,
    "checks": checks.report,
    "ablation": ablation.report,
}
_FITS = {"instability": [CONSTANTS], "constants": constants.CANDIDATES}
_USUAL_PARTS = ("bounds", "copies", "sets", "checks", "synthetic")
_PARTS = (*_USUAL_PARTS, "ablation", *_FITS)


def sources(options: argparse.Namespace, name: str) -> Iterator[Source]:
    """Of one estimator. The last of `--seeds` serves all further sizes."""
    has_tables = [data for data in options.data if data and (data / "tables").is_dir()]
    has_streams = [
        data for data in options.data if not data or any(stream_folder(data).glob("*.npz"))
    ]
    for n, seeds in zip(options.n, chain(options.seeds, repeat(options.seeds[-1])), strict=False):
        for group in options.groups if seeds else ():
            for data in has_tables if group == "tables" else has_streams:
                yield Source(name, data, group, n, seeds, options.half)


def reports(options: argparse.Namespace) -> Iterator[Iterator[str]]:
    for name, part in product(options.methods, options.parts):
        if part == "synthetic" and options.runs:
            yield synthetic.report(name, options.runs)
        for source in sources(options, name) if part in _REPORTS else ():
            if part != "checks" or source.group == "tables":
                yield _REPORTS[part](source)
    for part in (part for part in options.parts if part in _FITS):
        every = [source for name in options.methods for source in sources(options, name)]
        yield constants.report(every, _FITS[part], options.cache)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.coverage", description=__doc__)
    parser.add_argument("--data", type=Path, nargs="+", default=[None], help="see docs/data.md")
    parser.add_argument(
        "--cache", type=Path, default=Path("out/cache"), help="of the fits' records"
    )
    parser.add_argument("--methods", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS))
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_USUAL_PARTS)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--half", choices=HALVES, help="every other data set only")
    parser.add_argument("--runs", type=int, default=50, help="of each synthetic stream")
    parser.add_argument("--seeds", type=int, nargs="+", default=[3], help="of a data set, by --n")
    parser.add_argument("--n", type=int, nargs="+", default=[10, 100], help="rows per real task")
    for expected in ConstantRuleWarning, EmptyUncertaintySetWarning:
        warnings.simplefilter("ignore", expected)
    with threadpool_limits(1):
        for report in reports(parser.parse_args()):
            print(*report, sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
