"""Where a command may write, and one writer at a time."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .._files.messages import UserError

_MODEL_START = b"\x89IMRC"
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".feather", ".jsonl")


def check_output(path: Path, what: str, *inputs: Path) -> None:
    """Refuse, before any long work, a path that cannot or must not be written.

    Args:
        what: "model", "report" or "table". It replaces no file that plainly holds another.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder; give the name of a file")
    if not path.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no folder {path.parent}")
    if not path.is_file():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise UserError(f"{path} is an input and would be overwritten; give another name")
    # Files are replaced rather than written to, which their own permissions do not prevent.
    writable = path.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    if not (writable and os.access(path, os.W_OK)):
        raise UserError(f"{path} is read-only")
    with path.open("rb") as file:
        start = file.read(len(_MODEL_START))
    is_model, is_table = start == _MODEL_START, path.suffix.lower() in _TABLE_SUFFIXES
    fits = {
        "model": is_model or path.suffix == ".imrc",
        "report": not is_model and not is_table,
        "table": not is_model,
    }
    if start and not fits[what]:
        raise UserError(f"{path} exists and is not a {what}; give another name, or delete it")


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Refuse a second writer. The system frees the lock when its holder ends, however it ends."""
    target = path.resolve()
    try:
        held = FileLock(target.with_name(f".{target.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise UserError(
            f"{path} is being written by another imrc command; try again when that has finished"
        ) from None
    with held:
        yield
