"""AutoIMRC's checked parameters."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np


class Draw(IntEnum):
    """What random numbers are drawn for."""

    TUNE, REBUILD, EXTEND, SUPPORT, SAMPLE = range(5)


@dataclass(frozen=True)
class Settings:
    features: str
    drift: Any
    regularization: Any
    max_support: Any
    random_state: int

    @property
    def has_linear(self) -> bool:
        return self.features != "kernel"

    @property
    def has_kernel(self) -> bool:
        return self.features in ("auto", "kernel")

    def random(self, draw: Draw, task: int) -> "np.random.Generator":
        """A generator of its own for each draw and task, so that no query changes a later one."""
        return np.random.default_rng([self.random_state, draw, task])
