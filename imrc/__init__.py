"""Incremental minimax risk classifiers for evolving tasks."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ._errors import (
    ConstantRuleWarning,
    EmptyUncertaintySetWarning,
    InputError,
    ModelFileError,
    NotFittedError,
    TimeWarning,
)

__version__ = "0.1.0"
__all__ = [
    "IMRC",
    "AutoIMRC",
    "ConstantRuleWarning",
    "EmptyUncertaintySetWarning",
    "InputError",
    "ModelFileError",
    "NotFittedError",
    "RandomFourierFeatures",
    "Scorer",
    "TimeWarning",
    "load",
    "new_rows",
    "read_table",
    "task_index",
]

# A name is imported on first use, so a program pays only for the estimator that it runs.
_HOMES = {
    "AutoIMRC": "._auto",
    "IMRC": "._minimax",
    "RandomFourierFeatures": "._data.features",
    "Scorer": "._scorer",
    "load": "._load",
    "new_rows": "._files",
    "read_table": "._files",
    "task_index": "._estimator",
}
_MODULES = ("dask", "datasets", "evaluation", "plot", "river", "sklearn", "theory", "vision")

if _TYPE_CHECKING:
    from ._auto import AutoIMRC
    from ._data.features import RandomFourierFeatures
    from ._estimator import task_index
    from ._files import new_rows, read_table
    from ._load import load
    from ._minimax import IMRC
    from ._scorer import Scorer
else:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return _import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module 'imrc' has no attribute {name!r}")
        found = globals()[name] = getattr(_import_module(_HOMES[name], __name__), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
