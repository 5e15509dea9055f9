"""What goes to standard error: notices and progress."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

from .._files.messages import Notices

T = TypeVar("T")

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_SECONDS_BEFORE_BAR = 0.3
_SECONDS_BETWEEN_LINES = 5.0


class Screen(Notices):
    """Notices are held until `show`, so that a mistake stays a single line."""

    def __init__(self) -> None:
        super().__init__()
        self._shown = 0

    def show(self) -> None:
        for notice in self.all[self._shown :]:
            say(f"{notice.level}: {notice.text}")
            self._shown += 1

    def progress(self, items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
        """Yield `items` under a bar on a terminal, or else with a line every few seconds."""
        console = Console(stderr=True)
        bar = Progress(console=console, transient=True, redirect_stdout=False)
        job, last = bar.add_task(doing, total=total), time.monotonic()
        with ExitStack() as shown:
            for done, item in enumerate(items, 1):
                yield item
                bar.update(job, completed=done)
                waited = time.monotonic() - last
                if console.is_terminal and waited > _SECONDS_BEFORE_BAR and not bar.live.is_started:
                    shown.enter_context(bar)
                elif not console.is_terminal and waited > _SECONDS_BETWEEN_LINES:
                    say(f"{doing}: {done / total:.0%}" if total else f"{doing}...")
                    last = time.monotonic()


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
