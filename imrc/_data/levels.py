"""The levels of one categorical column, and the codes that stand for them in its cells."""

from collections.abc import Mapping, Sequence
from itertools import count

from .cells import meaning_of

Levels = Mapping[str, int]  # the code of each level
UNKNOWN_LEVEL = -1


def codes_of(texts: Sequence[str], known: Levels, column: str) -> list[int]:
    """Each text's code: its own, or that of the level which means the same, or UNKNOWN_LEVEL."""
    if all(text in known for text in texts):
        return [known[text] for text in texts]
    by_meaning: dict[str, list[str]] = {}
    for level in known:
        by_meaning.setdefault(meaning_of(level), []).append(level)
    codes = []
    for text in texts:
        alike = [text] if text in known else by_meaning.get(meaning_of(text), [])
        if len(alike) > 1:
            raise ValueError(
                f"X holds {text!r} in {column}, which may be the level {alike[0]!r} or "
                f"{alike[1]!r}; write it as one of those"
            )
        codes.append(known[alike[0]] if alike else UNKNOWN_LEVEL)
    return codes


def learned(texts: Sequence[str], known: Levels, column: str) -> tuple[Levels, list[int]]:
    """The levels once a task has brought these distinct texts, and the code of each text.

    Two spellings in one task, such as "01" and "1", are two levels. New levels take the lowest free
    codes, in the order given.
    """
    if all(text in known for text in texts):
        return known, [known[text] for text in texts]
    given = set(texts)
    absent = {level: code for level, code in known.items() if level not in given}
    new = [text for text in texts if text not in known]
    taken, codes = set(known.values()), dict(zip(new, codes_of(new, absent, column), strict=True))
    free = (code for code in count() if code not in taken)
    added = {text: next(free) for text in new if codes[text] == UNKNOWN_LEVEL}
    codes |= {**known, **added}
    return {**known, **added} if added else known, [codes[text] for text in texts]
