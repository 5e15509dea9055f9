"""Tell rows that are sent again from new rows that equal held ones by chance.

Rows are compared within a group, such as a period. Where rows hardly ever repeat, any match is a
copy. In a table of a few categories every row has its equals, and only a whole group can be told:
it may have been sent again if all of its held rows are there once more.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_SIGNIFICANT = 1e-3  # a wrong call loses rows, so chance must be this unlikely
_LEAST_WHOLE_ROWS = 5  # fewer rows than this come again by chance all the time
_MOSTLY_OLD = 0.7  # new rows seldom cover a group with so few to spare; late labels are that few
_GOOD_ODDS = 2  # in doubt, a row had better count twice than not at all


class Keyed(NamedTuple):
    """For each row, the group in which it is compared and a hash of its cells."""

    group: np.ndarray
    key: np.ndarray


class Overlap(NamedTuple):
    """For each row that was sent: it is a copy, or it has an equal but is taken as new."""

    copies: np.ndarray
    doubtful: np.ndarray


class _Tally(NamedTuple):
    """Counts for each pair of a group and a key that occurs.

    Attributes:
        group: The pair's group, counted from 0.
        held, sent: Its rows of either kind.
        everywhere: The held rows with its key, in all groups.
    """

    group: np.ndarray
    held: np.ndarray
    sent: np.ndarray
    everywhere: np.ndarray

    def by_group(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values)


def overlap(held: Keyed, sent: Keyed, *, measured: bool = False) -> Overlap:
    """Which of the sent rows are copies of held ones. Each held row accounts for one at most.

    Args:
        measured: The rows have fine measurements, so that few of them suffice to show that
            they do not repeat.
    """
    group = np.unique(np.append(held.group, sent.group), return_inverse=True)[1]
    keys, key = np.unique(np.append(held.key, sent.key), return_inverse=True)
    _, example, pair = np.unique(group * len(keys) + key, return_index=True, return_inverse=True)
    split = len(held.key)
    tally = _Tally(
        group[example],
        np.bincount(pair[:split], minlength=len(example)),
        np.bincount(pair[split:], minlength=len(example)),
        np.bincount(key[:split], minlength=len(keys))[key[example]],
    )
    again = _match_beyond_chance(tally, measured) | _came_whole(tally, len(keys))

    # Of a pair's sent rows the first ones are matched, as many as it holds.
    own = pair[split:]
    order, rank = np.argsort(own, kind="stable"), np.empty(len(own), int)
    rank[order] = np.arange(len(own)) - own[order].searchsorted(own[order])
    matched, resent = rank < tally.held[own], again[group[split:]]
    return Overlap(matched & resent, matched & ~resent)


def _match_beyond_chance(tally: _Tally, measured: bool) -> np.ndarray:
    """For each group, whether far more sent rows find an equal than new rows would."""
    from scipy.special import pdtrc  # pdtrc(k, mean) = P(Poisson > k)

    # A new row finds an equal no more often than held rows do among themselves: neither anywhere
    # in the table, nor in each of the pairs that it forms with its group. Without measurements,
    # one equal pair is added to those seen, since a few rows may have none by luck.
    rows, unseen = tally.held.sum(), 0 if measured else 2
    anywhere = (tally.held[tally.everywhere > 1].sum() + unseen) / rows
    in_a_pair = (tally.held @ (tally.everywhere - 1) + unseen) / max(rows * (rows - 1), 1)
    chance = np.minimum(anywhere, tally.by_group(tally.held) * in_a_pair)
    expected = tally.by_group(tally.sent) * chance
    matches = tally.by_group(np.minimum(tally.held, tally.sent))
    if matches.any() and pdtrc(matches.sum() - 1, expected.sum()) < _SIGNIFICANT:
        return matches > 2 * expected  # the file as a whole vouches for its small groups
    return (matches > 0) & (
        pdtrc(np.maximum(matches - 1, 0), expected) < _SIGNIFICANT / len(matches)
    )


def _came_whole(tally: _Tally, keys: int) -> np.ndarray:
    """For each group, whether all of its held rows were sent again."""
    held, sent = tally.by_group(tally.held), tally.by_group(tally.sent)
    shared = (held > 0) & (sent > 0)
    whole = shared & (tally.by_group(tally.held > tally.sent) == 0)
    if held[whole].sum() < _LEAST_WHOLE_ROWS:
        return np.zeros(len(held), bool)
    log_odds = _log_odds(tally, keys)
    if np.array_equal(whole, shared):
        mostly_old = held[whole].sum() >= _MOSTLY_OLD * sent[whole].sum()
        return whole & (mostly_old or log_odds[whole].sum() > np.log(_GOOD_ODDS))
    # Some groups were not sent whole. Against none at all stands "each with a chance of a half".
    mixed = np.logaddexp(0, np.where(whole, log_odds, -np.inf))[shared] - np.log(2)
    if mixed.sum() > -np.log(_SIGNIFICANT):
        return whole
    mostly_old = (held >= _LEAST_WHOLE_ROWS) & (held >= _MOSTLY_OLD * sent)
    return whole & (mostly_old | (log_odds > -np.log(_SIGNIFICANT)))


def _log_odds(tally: _Tally, keys: int) -> np.ndarray:
    """For each whole group: how much likelier its held rows are if they are among the sent ones.

    Let key k have h_k held and s_k sent rows, with sums h and s. The chance of the held rows is

        Π_k s_k! / (s_k − h_k)!   /   (s! / (s − h)!)           if drawn from the sent rows,
        Π_k Γ(a_k + h_k) / Γ(a_k)   /   (Γ(a + h) / Γ(a))       if drawn anew (Pólya's urn),

    where a_k is ½ plus the rows with key k that were sent to this group or are held in others.
    """
    from scipy.special import gammaln

    def from_sent(s: np.ndarray, h: np.ndarray) -> np.ndarray:
        return gammaln(s + 1) - gammaln(np.maximum(s - h, 0) + 1)

    def anew(a: np.ndarray, h: np.ndarray) -> np.ndarray:
        return gammaln(a + h) - gammaln(a)

    h_k, s_k = tally.held, tally.sent
    a_k = 0.5 + s_k + tally.everywhere - h_k
    h, s = tally.by_group(h_k), tally.by_group(s_k)
    a = 0.5 * keys + s + h.sum() - h
    return tally.by_group(from_sent(s_k, h_k) - anew(a_k, h_k)) - from_sent(s, h) + anew(a, h)
