"""The command line, an adapter on the public API and on `_files`. Data flows one way:

arguments (app) → a command's steps (commands) → a model (models) → predictions, facts, terminal
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.util import find_spec

_EXTRA = (
    "charset_normalizer",
    "dateutil",
    "fastexcel",
    "filelock",
    "jinja2",
    "matplotlib",
    "polars",
    "pyarrow",
    "rich",
    "typer",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if absent := [name for name in _EXTRA if find_spec(name) is None]:
        print(
            f'imrc: the command line needs {", ".join(absent)}: pip install "imrc-learn[cli]"',
            file=sys.stderr,
        )
        return 1
    try:
        from .app import run

        return run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 130
