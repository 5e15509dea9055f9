"""From bytes to lines of text."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from ..._errors import quoted
from ..messages import Notices, UserError

WESTERN = "cp1252"


def find_encoding(path: Path, content: bytes, notices: Notices, first: str | None = None) -> str:
    """Unicode if the bytes are that, or else the code page of a model's `first` file, or Western.

    Code pages are not guessed among: a table has too few words to tell them apart.
    """
    # A sample of one byte and no threshold: bytes are judged by whether they fit, not by looks.
    matches = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=["utf_8", "utf_16", "utf_32", first or WESTERN],
        preemptive_behaviour=False,
    )
    match = max(matches, key=lambda match: match.encoding.startswith("utf"), default=None)
    if match is None:
        raise _not_in(path, "UTF-8" + (f" or {first}" if first else ""))
    if match.encoding == WESTERN and first is None:
        word = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", str(match))
        notices.warn(
            f"{path} is not UTF-8, so it was read as Windows-1252; "
            f"if {quoted(word and word[0])} looks wrong, pass its --encoding"
        )
    return match.encoding


def lines_of(path: Path, content: bytes, encoding: str) -> Iterator[str]:
    """Each line with its own end, which may be LF, CRLF or CR."""
    try:
        with io.TextIOWrapper(io.BytesIO(content), encoding, newline="") as text:
            yield from text
    except UnicodeError:
        raise _not_in(path, encoding) from None


def _not_in(path: Path, encoding: str) -> UserError:
    return UserError(f"{path} is not {encoding} text; pass its --encoding")
