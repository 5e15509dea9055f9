"""What a column's words say of the class, by naive Bayes. A method weighs it with the rest.

Let n_wc be the rows of class c that have the word w, and e_wc what the classes' shares would make
that. The word's effect on the class's logit is

    log((n_wc + a) / (e_wc + a))

which is the log of its rate's posterior mean under a gamma prior. Counts add up, so a task extends
them at once, and a row is left out by taking it away.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from .._arrays import Array, Floats, Indices
from .._data.bags import Words, has_bag

_PRIOR_ROWS = 3.0  # a; a word must be in a few rows of a class before it says much
_MOST_COUNTS = 2**20  # words × classes: 8 MB, which each task copies. The commonest words stay


class Sample(Protocol):
    """Rows as the history holds them. Each `y` is a position among the classes that exist."""

    @property
    def X(self) -> Floats: ...
    @property
    def y(self) -> Indices: ...
    @property
    def weights(self) -> Floats: ...


class WordScores(NamedTuple):
    """What the words of one column add to a rule's scores."""

    column: int
    hashes: Array  # sorted
    coef: Floats  # hashes × labels
    rows: Array  # for each hash, at least how many of the learned rows have it

    def scores(self, X: Floats) -> Floats:
        """Rows × labels."""
        words = Words.of(X[:, self.column])
        rows, positions = words.among(self.hashes)
        return np.column_stack([words.total(rows, coef[positions]) for coef in self.coef.T])


@dataclass(frozen=True, eq=False)
class WordCounts:
    """Of one column. A row counts by its weight, but for `rows`."""

    column: int
    unit_weight: float  # the user's weight that counts as one row
    hashes: Array  # sorted
    rows: Floats  # that have each word
    counts: Floats  # classes × words
    totals: Floats  # of each class
    texts: int = 0  # the rows that had any
    first_texts: int = 0  # those of the first sample, on which a calibration may rest

    @classmethod
    def of(cls, column: int, sample: Sample, classes: int, unit_weight: float = 1.0) -> Self:
        no_words = np.empty(0, np.uint32), np.empty(0), np.empty((classes, 0))
        first = cls(column, unit_weight, *no_words, np.zeros(classes)).extend(sample)
        return replace(first, first_texts=first.texts)

    @property
    def has_doubled(self) -> bool:
        """Whether it is time to calibrate again, as it soon is for a column that began late."""
        return self.texts > 2 * self.first_texts

    def extend(self, sample: Sample) -> Self:
        cells, classes = sample.X[:, self.column], len(self.totals)
        words, texts = Words.of(cells), self.texts + int(has_bag(cells).sum())
        new = np.setdiff1d(words.hash, self.hashes)
        at = self.hashes.searchsorted(new)
        hashes, rows = np.insert(self.hashes, at, new), np.insert(self.rows, at, 0)
        rows += np.bincount(hashes.searchsorted(words.hash), minlength=len(hashes))
        if len(hashes) * classes <= _MOST_COUNTS:
            counts = np.insert(self.counts, at, 0, axis=1)
        else:
            kept = np.sort(np.argsort(-rows, kind="stable")[: _MOST_COUNTS // classes])
            hashes, rows, counts = hashes[kept], rows[kept], np.zeros((classes, len(kept)))
            _, old, now = np.intersect1d(self.hashes, hashes, True, return_indices=True)
            counts[:, now] = self.counts[:, old]
        (row, word), weights = words.among(hashes), sample.weights / self.unit_weight
        np.add.at(counts, (sample.y[row], word), weights[row])
        totals = self.totals + np.bincount(sample.y, weights, classes)
        return replace(self, hashes=hashes, rows=rows, counts=counts, totals=totals, texts=texts)

    def effects(self) -> WordScores:
        """Of the words that two rows have, on the known classes."""
        counts = self.counts[:, (kept := self.rows > 1)]
        expected = np.outer(self.totals / self.totals.sum(), counts.sum(axis=0))
        return WordScores(
            self.column, self.hashes[kept], _effect(counts, expected).T, self.rows[kept]
        )

    def leave_one_out(self, sample: Sample) -> Floats:
        """Rows × classes, for rows that it has counted: each by the counts without it."""
        words, weights = Words.of(sample.X[:, self.column]), sample.weights / self.unit_weight
        row, word = words.among(self.hashes)
        row, word = row[self.rows[word] > 2], word[self.rows[word] > 2]
        others = np.maximum(self.totals.sum() - weights[row], 1e-9)  # one row may outweigh all
        with_word = self.counts.sum(axis=0)[word] - weights[row]
        share = (with_word / others).clip(0, 1)
        scores = np.empty((len(weights), len(self.totals)))
        for c, (counts, total) in enumerate(zip(self.counts, self.totals, strict=True)):
            own = (weights * (sample.y == c))[row]
            scores[:, c] = words.total(row, _effect(counts[word] - own, share * (total - own)))
        return scores


def _effect(counts: Floats, expected: Floats) -> Floats:
    """Rounding may take either below 0, where weights are far apart."""
    return np.log((counts.clip(min=0) + _PRIOR_ROWS) / (expected.clip(min=0) + _PRIOR_ROWS))
