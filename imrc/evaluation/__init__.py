"""Test a classifier on a stream of tasks, and ask whether a table drifts and time helps."""

from ._compare import Comparison, compare
from ._estimates import Interval
from ._evaluate import Evaluation, evaluate
from ._leaks import find_leaks
from ._scores import Scores
from ._splits import Split, draw_split, holdout_split
from ._stream import copy_groups

__all__ = [
    "Comparison",
    "Evaluation",
    "Interval",
    "Scores",
    "Split",
    "compare",
    "copy_groups",
    "draw_split",
    "evaluate",
    "find_leaks",
    "holdout_split",
]
