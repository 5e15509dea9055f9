"""What the parts of `python -m bench` share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Options:
    """The command's options, and `ratios`, to which a part adds its figures for the chart."""

    data: Path | None
    out: Path
    n: Sequence[int]
    long_tasks: int
    mrcpy: bool
    ratios: dict[str, float] = field(default_factory=dict)
