"""Whether the rule comes round again, and after how many steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .likelihood import Slopes
from .tuning import MEMORIES, QUICK, SEASONAL, SLOW, TERMS, VARIANCES, Tuning

# Alternation, quarters, weekdays, months, hours and weeks. These are expected, so they need to be
# seen little more than once, and must raise the log likelihood by only so many nats.
_USUAL, _USUAL_CYCLES, _USUAL_GAIN = np.array([2, 4, 7, 12, 24, 52]), 1.2, 2.5
# Any other length is one of dozens that are tried, so it needs more.
_OTHER, _OTHER_CYCLES, _OTHER_GAIN = np.setdiff1d(np.arange(2, 101), _USUAL), 2.0, 6.0
_TAKEN_OVER = 0.5  # midway, since the steps that follow can move it either way
_LONGEST_LAG = 1000  # ten of the longest seasons
_SPARE_STEPS = 1  # beyond those cycles, since two or three tasks can show no season


def likeliest(slopes: Sequence[Slopes], tuning: Tuning, fit: Callable[[Tuning], float]) -> Tuning:
    """The tuning with the likeliest season, or with none. `fit` gives a tuning's log likelihood.

    That is costly, so it is asked only of the current season and of the usual and the other
    length whose wave best matches the likelihood's slopes by lag.
    """
    lags = np.concatenate([part.lags.ravel() for part in slopes]).round()
    by_lag = np.concatenate([part.by_lag.ravel() for part in slopes])
    near = lags <= _LONGEST_LAG
    by_lag = np.bincount(lags[near].astype(np.intp), by_lag[near])
    span, candidates = len(by_lag) - 1, {tuning.season}
    for lengths, cycles in ((_USUAL, _USUAL_CYCLES), (_OTHER, _OTHER_CYCLES)):
        lengths = lengths[lengths * cycles + _SPARE_STEPS <= span]
        matches = np.cos(2 * np.pi * np.arange(span + 1) / lengths[:, None]) @ by_lag
        if len(lengths) and matches.max() > 0:
            candidates.add(float(lengths[matches.argmax()]))
    if candidates == {0.0}:
        return tuning

    def worth(other: Tuning) -> float:
        """A season that is in use has earned its place, and stays while it does no harm."""
        if other.season in (0, tuning.season):
            return fit(other)
        return fit(other) - (_USUAL_GAIN if other.season in _USUAL else _OTHER_GAIN)

    return max((_with_season(tuning, season) for season in sorted(candidates | {0.0})), key=worth)


def _with_season(tuning: Tuning, season: float) -> Tuning:
    """The fading memories have stood in for a new season, so it takes over part of them."""
    if season == tuning.season:
        return tuning
    logs = tuning.logs.copy()
    if season:
        variances = np.exp(logs[VARIANCES]).reshape(len(TERMS), len(MEMORIES))
        variances[:, SEASONAL] += _TAKEN_OVER * variances[:, SLOW : QUICK + 1].sum(axis=1)
        variances[:, SLOW : QUICK + 1] *= 1 - _TAKEN_OVER
        logs[VARIANCES] = np.log(variances).ravel()
    return replace(tuning, season=season, logs=logs)
