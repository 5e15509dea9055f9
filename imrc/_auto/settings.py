"""AutoIMRC's checked parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np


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

    def random(self, *purpose: int) -> "np.random.Generator":
        """A generator of its own for each purpose, so that no query changes a later draw."""
        return np.random.default_rng([self.random_state, *purpose])
