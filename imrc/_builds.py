"""`_core.pyx` is built once for each vector width (setup.py). `core` is the widest that runs."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from . import _core

# The instruction sets that this processor runs, the widest first.
NAMES = (*(name for name in ("avx512", "avx2") if _core.PROCESSOR_RUNS[name]), "baseline")


def build(name: str) -> ModuleType:
    return _core if name == "baseline" else import_module(f"._core_{name}", __package__)


if TYPE_CHECKING:
    from . import _core as core
else:
    core = build(NAMES[0])

__all__ = ["NAMES", "build", "core"]
