"""The command line: `commands` takes the flags to the library, and `output` shows what it says."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec

_EXTRA = "chardet fastexcel filelock jinja2 matplotlib polars pyarrow rich typer"


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if absent := ", ".join(name for name in _EXTRA.split() if find_spec(name) is None):
        advice = 'pip install "imrc-learn[cli]"'
        print(f"imrc: the command line needs {absent}: {advice}", file=sys.stderr)
        return 1
    try:
        from .commands import run

        return run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 130
