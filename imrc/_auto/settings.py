"""AutoIMRC's parameters, and the candidates that they leave open."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._util.arrays import Floats

_MOST_ROWS = 50_000


class Candidate(NamedTuple):
    """One minimax problem.

    Its `memory` says how rows are weighted: "tracked" by the drift that was found, "long" by a
    small share of that drift, and "recent" by age alone.
    """

    map: str
    memory: str
    ridge: float

    def __str__(self) -> str:
        return f"{self.map}, {self.memory} memory, c = {self.ridge:g}"


# Within a map, a candidate starts from the solution of the one before it.
CANDIDATES = (
    Candidate("linear", "tracked", 0.03),
    Candidate("linear", "long", 0.003),
    Candidate("kernel", "tracked", 0.003),
    Candidate("kernel", "recent", 0.001),
)


@dataclass(frozen=True)
class Settings:
    features: str
    drift: Any
    regularization: Any
    max_support: Any
    random_state: int

    @property
    def most_rows(self) -> int:
        return _MOST_ROWS if self.max_support == "auto" else self.max_support

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        maps = {"auto": ("linear", "kernel"), "kernel": ("kernel",)}.get(self.features, ("linear",))
        chosen = [candidate for candidate in CANDIDATES if candidate.map in maps]
        if self.drift != "auto":
            chosen = [candidate._replace(memory="tracked") for candidate in chosen]
        if self.regularization != "auto":
            chosen = [candidate._replace(ridge=self.regularization) for candidate in chosen]
        return tuple(dict.fromkeys(chosen))

    @cached_property
    def tracked_shares(self) -> Floats:
        """Equal shares for the candidates whose memory is "tracked"."""
        tracked = np.array([candidate.memory == "tracked" for candidate in self.candidates])
        return tracked / tracked.sum()
