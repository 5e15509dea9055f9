"""Which columns are free text or identifiers, and the hashed words that stand for their cells.

A value that comes only once teaches nothing as a level, and would put a user's text in the model.
So a column of such values is hashed: a text to the set of its words, and an identifier to one word.
A word counts once two rows have it, which leaves out an identifier unless it returns.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np

from .._arrays import Array, Indices, spread
from .values import meaning_of

HASHED = ("text", "identifier")  # kinds of column
MOST_WORDS = 500  # of one text: about those of three pages

# Identifiers: so many values, or fewer under such a name, and this share of them distinct. Among
# 100 rows, a category needs a thousand equally common levels to pass for that.
_MANY, _MANY_NAMED, _DISTINCT = 100, 21, 0.95
_ID_NAME = r"(?i:(\b|_)(id|uuid|guid)$|^id(\b|_))|[a-z]I[Dd]$"
# Free text: its values that come once have so many words each, and in all. The names of levels are
# seldom as long, and a few dozen of them repeat before they make that many words. Where none
# repeats, or more come once than a long list of teams would give, they need only be longer than
# people's names.
_SENTENCE, _EVIDENCE, _PHRASE, _MANY_PHRASES = 4, 200, 2.5, 300
_SAMPLE = 200  # values, which give their mean length to a tenth or better

# Scripts without spaces: Thai and Lao, Burmese, Khmer, kana, and Chinese characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Punctuation, symbols and emoji. They are listed since \w would cut Indic words at each vowel sign.
_SIGNS = r"!-/:-@\[-`{-¿،؛؟।" "\u2010-\u2bff\u3001-\u303f\U0001f000-\U0001faff"
_AS_TYPED = str.maketrans("‘’“”–—", "''\"\"--")  # before a word processor curled them


def hashed_kind(name: Any, values: Sequence[str], counts: Indices) -> str | None:
    """One of HASHED, or None for a category, given a column's distinct values and their counts."""
    once = np.flatnonzero(counts == 1)
    is_unique = are_identifiers(name, len(values), counts.sum())
    letters = np.fromiter(map(len, values), np.intp, len(values))
    if not is_unique and 2 * letters[once].sum() <= letters @ counts:
        return None
    lengths = [count_words(values[i]) for i in once[spread(len(once), _SAMPLE)].tolist()]
    length = sum(lengths) / len(lengths)
    if length >= _PHRASE and (is_unique or len(once) >= _MANY_PHRASES):
        return "text"
    if is_unique:
        return "identifier"
    return "text" if length >= _SENTENCE and length * len(once) >= _EVIDENCE else None


def are_identifiers(name: Any, distinct: int, filled: int) -> bool:
    return distinct >= max(_DISTINCT * filled, _MANY_NAMED if is_id_name(name) else _MANY)


def are_id_numbers(name: Any, numbers: Array) -> bool:
    """Amounts seldom repeat either, so whole numbers are identifiers only under such a name."""
    if not is_id_name(name) or np.any(numbers % 1):
        return False
    return are_identifiers(name, len(np.unique(numbers)), len(numbers))


@lru_cache(maxsize=2**12)
def is_id_name(name: Any) -> bool:
    return re.search(_ID_NAME, str(name).strip()) is not None


def count_words(text: str) -> float:
    """By its spaces. In a script that has none, a word is about two characters."""
    return len(text.split()) + (
        0 if text.isascii() else len(re.findall(f"[{_UNSPACED}]", text)) / 2
    )


def hash_words(text: str, kind: str) -> bytes:
    """The sorted CRC-32s of the distinct words, so neither their order nor their number is kept.

    A sign is a word, and in a script without spaces so is each character and each pair. A long text
    keeps its lowest hashes, so all long texts keep the same words.
    """
    if kind == "identifier":
        words = [meaning_of(text)]
    else:
        if not text.isascii():
            text = unicodedata.normalize("NFKC", text).translate(_AS_TYPED)
        text = text.casefold()
        words = re.findall(rf"[^\s{_SIGNS}{_UNSPACED}]+|\S", text)
        words += [] if text.isascii() else re.findall(f"(?=([{_UNSPACED}]{{2}}))", text)
    hashes = sorted({crc32(word.encode(errors="surrogatepass")) for word in set(words)})
    return np.array(hashes[:MOST_WORDS], "<u4").tobytes()
