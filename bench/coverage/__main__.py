"""How often bounds, sets and checks hold, always beside what that costs."""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from threadpoolctl import threadpool_limits

from imrc import ConstantRuleWarning, EmptyUncertaintySetWarning

from ..dated import HALVES
from . import ablation, bounds, checks, sets, synthetic
from .cases import ESTIMATORS, GROUPS, Source

_REPORTS = {
    "bounds": bounds.report,
    "copies": bounds.report_on_copies,
    "sets": sets.report,
    "checks": checks.report,
    "ablation": ablation.report,
}
_PARTS = (*_REPORTS, "synthetic")
_USUAL_PARTS = [part for part in _PARTS if part != "ablation"]  # which asks each bound many times


def reports(options: argparse.Namespace) -> Iterator[Iterator[str]]:
    has_tables = options.data is not None and (options.data / "tables").is_dir()
    groups = [group for group in options.groups if group == "streams" or has_tables]
    for name, part in product(options.methods, options.parts):
        if part == "synthetic" and options.runs:
            yield synthetic.report(name, options.runs)
        for n, group in product(options.n, groups) if part in _REPORTS and options.seeds else ():
            if part != "checks" or group == "tables":
                source = Source(name, options.data, group, n, options.seeds, options.half)
                yield _REPORTS[part](source)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.coverage", description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of data sets; see docs/data.md")
    parser.add_argument("--methods", nargs="+", choices=ESTIMATORS, default=list(ESTIMATORS))
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_USUAL_PARTS)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--half", choices=HALVES, help="every other data set only")
    parser.add_argument("--runs", type=int, default=50, help="of each synthetic stream")
    parser.add_argument("--seeds", type=int, default=3, help="of each real data set")
    parser.add_argument("--n", type=int, nargs="+", default=[10, 100], help="rows per real task")
    for expected in ConstantRuleWarning, EmptyUncertaintySetWarning:
        warnings.simplefilter("ignore", expected)
    with threadpool_limits(1):
        for report in reports(parser.parse_args()):
            print(*report, sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
