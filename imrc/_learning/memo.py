"""Answers that are costly to find and follow from a model's state alone."""

from _thread import allocate_lock as Lock  # threading.Lock, without the time to import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_R = TypeVar("_R")


class Memo:
    """Holds the latest answers, so it changes how long a query takes and never its result.

    Threads may share one; at worst two of them find the same answer. A copy starts empty.
    """

    def __init__(self, limit: int, answers: dict[Any, Any] | None = None) -> None:
        self._limit, self._answers, self._lock = limit, answers or {}, Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._limit,)

    def get(self, key: Hashable, find: Callable[..., _R], *arguments: Any) -> _R:
        """The remembered answer, or else `find(*arguments)`, which must not be None."""
        answer = self._answers.get(key)
        if answer is None:
            answer = find(*arguments)
            with self._lock:
                self._answers[key] = answer
                if len(self._answers) > self._limit:
                    del self._answers[next(iter(self._answers))]
        return answer

    def peek(self, key: Hashable) -> Any:
        """The answer if it is remembered, and else None."""
        return self._answers.get(key)

    def keeping(self, wanted: Callable[[Any], bool]) -> "Memo":
        """A new memo with the answers whose keys are wanted."""
        with self._lock:
            return Memo(self._limit, {k: v for k, v in self._answers.items() if wanted(k)})
