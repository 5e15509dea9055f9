"""Tests on a table itself, apart from any model: what changes in it, and what gives the label away.

Every test of drift is one `_scan`. If nothing changes, a feature's terms add up to about zero in
every span of time. Chance is simulated by giving each subject's terms a random sign, which assumes
nothing of a column's shape and lets the rows of one subject be as alike as they please.
"""

from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

import numpy as np
import scipy

from .._arrays import Array, Floats, Indices, groups, softmax, spread
from .._data.frames import vector
from ._scoring import fit_logistic
from ._stream import SortedTable, Variable, commonest, read_cells

_LEVEL = 0.005  # of false alarms in each of the three parts, so well under 5% in all
_LEAST_SHARE = 0.002  # of the variance; with enough rows, even a useless change is beyond chance
_TINY = 1e-9  # what rounding leaves of a constant

Rng = np.random.Generator


class _Scan(NamedTuple):
    """What `_scan` found. All but the last have a value for each feature."""

    strength: Floats  # of its clearest pattern, in about standard deviations
    share: Floats  # of its variance, that the span explains beyond chance
    clear: Array  # whether that strength is beyond chance, allowing for all features
    together: bool  # the same for all features as one, which sees many small changes

    def moved(self, least: float = _LEAST_SHARE) -> Array:
        return self.clear & (self.share >= least)

    def any_moved(self, least: float = _LEAST_SHARE) -> bool:
        return bool(self.moved(least).any() or (self.together and self.share.max() >= least))


class _Term(NamedTuple):
    """A term of the rule: a value for each row, made from the variables with these indices."""

    made_of: tuple[int, ...]
    values: Floats
    tested: bool = True  # the others only let the fitted rule bend
    paired: bool = False  # whether it may be a factor of a product


def find_drift(data: SortedTable, seed: int) -> dict[str, Any]:
    """The entries of `compare`'s result that say what changes, and each variable's `movement`."""
    y, period, subject, rng = data.y, data.period, data.subject, np.random.default_rng(seed)
    # A period keeps one of each set of copies, so that a row sent a hundred times drowns nothing.
    shuffled = rng.permutation(np.unique(period * len(y) + data.first_copy, return_index=True)[1])
    span = _merge_periods(period, 150)

    # Beyond these many rows the tests see changes too small to report, so a sample serves.
    rows = shuffled[:60_000]
    classes = [y[rows] == code for code in commonest(y[rows])[:100]]
    shares = _scan_means(classes, 0 * rows, span[rows], _random_signs(subject[rows], rng))

    rows = shuffled[: np.clip(1_000_000 // len(data.variables), 1_000, 20_000)]
    clocks = [variable for variable in data.variables if _tells_time(variable[rows], period[rows])]
    variables = [variable for variable in data.variables if variable not in clocks]
    signs = _random_signs(subject[rows], rng)

    def both_ways(features: list[Array]) -> list[_Scan]:
        """An input has changed if it moves both over all rows and within the classes.

        New class shares alone move it over all rows only, and a new rule within the classes only.
        """
        return [_scan_means(features, by, span[rows], signs) for by in (0 * rows, y[rows])]

    # Rarer levels than the first 20 have too few rows in a period to show a change.
    aspects = [(v, values) for v in variables for values in _aspects(v[rows], 20)]
    overall, within = both_ways([values for _, values in aspects])
    movement = dict.fromkeys(data.variables, (False, 0.0))  # that of the aspect that moves most
    for (variable, _), moved, share in zip(aspects, within.moved(), within.share, strict=True):
        movement[variable] = max(movement[variable], (bool(moved), float(share)))
    moved_overall = {aspects[i][0] for i in np.flatnonzero(overall.moved())}
    moving = [v for v in variables if movement[v][0] and v in moved_overall]
    moving.sort(key=lambda variable: -movement[variable][1])
    together = all(s.together and s.share.mean() >= _LEAST_SHARE for s in (overall, within))
    gappy = [variable for variable in variables if variable[rows].empty.any()]
    emptied = np.logical_and(*(s.moved() for s in both_ways([v[rows].empty for v in gappy])))
    rule, turned = _test_rule(data, variables, moving, shuffled, rng)

    subjects, uncommon = len(np.unique(subject)), len(np.unique(subject[y != data.commonest]))

    def answer(found: bool, fewest_uncommon: int) -> bool | None:
        """With fewer subjects, even a change of one standard deviation can be missed."""
        return found if found or (subjects >= 100 and uncommon >= fewest_uncommon) else None

    return {
        "drifting": bool(moving) or together or shares.any_moved() or rule,
        "changes": {
            "inputs": answer(bool(moving) or together, 0),
            "class_shares": answer(shares.any_moved(), 15),
            "rule": answer(rule, 30),
            "input_columns": moving,
            "rule_columns": turned,
            "emptiness_columns": [gappy[i] for i in np.flatnonzero(emptied)],
            "time_columns": clocks,
        },
        "class_movement": {"share": float(shares.share.max()), "moved": shares.any_moved()},
        "movement": {v: {"share": share, "moved": moved} for v, (moved, share) in movement.items()},
        "subjects": subjects,
        "uncommon_subjects": uncommon,
    }


def _merge_periods(period: Indices, most: int) -> Indices:
    """Spans of neighbouring periods, so few that the scan's cost is bounded."""
    return period * min(most, period.max() + 1) // (period.max() + 1)


def _random_signs(subject: Indices, rng: Rng) -> Array:
    """Rows × (1 + draws) of ±1, alike within a subject. Column 0 is all 1: the data as it is."""
    codes = np.unique(subject, return_inverse=True)[1]
    # 255 draws know the mean and spread of chance to a twentieth.
    signs = 2 * rng.integers(2, size=(codes.max() + 1, 256), dtype=np.int8) - 1
    signs[:, 0] = 1
    return signs[codes]


def _aspects(variable: Variable, most_levels: int) -> list[Floats]:
    """What may change: each level's share, or a number's size and spread. NaN in an empty cell."""
    if variable.levels:
        return list(variable.indicators(most_levels).values())
    # Ranks, as quantiles of the standard normal, so that no outlier stands out.
    filled, scores = ~variable.empty, variable.values.copy()
    _, rank, counts = np.unique(scores[filled], return_inverse=True, return_counts=True)
    scores[filled] = scipy.special.ndtri((np.cumsum(counts) - counts / 2) / len(rank))[rank]
    return [scores, np.abs(scores)] if len(counts) > 2 else [scores]  # two values have one aspect


def _scan_means(features: list[Array], stratum: Indices, span: Indices, signs: Array) -> _Scan:
    """Scan each feature about its mean in each stratum. NaN counts for nothing."""
    values = np.array(features, float).reshape(len(features), len(span)).T
    centred, variance = np.zeros((2, *values.shape))
    for rows in groups(stratum):
        filled = ~np.isnan(values[rows])
        counts = np.maximum(filled.sum(axis=0), 1)
        deviations = np.where(filled, values[rows] - np.nansum(values[rows], axis=0) / counts, 0)
        deviations[np.abs(deviations) < _TINY] = 0
        centred[rows], variance[rows] = deviations, filled * np.sum(deviations**2, axis=0) / counts
    return _scan(centred, signs, variance, span, _LEVEL)


def _scan(features: Floats, factors: Array, variance: Floats, span: Indices, level: float) -> _Scan:
    """Search the sums over spans of features[row, f] · factors[row, draw] for patterns in time.

    Draw 0 gives the observed terms. `variance`, rows × features, is theirs if nothing changes.
    """
    members, size = groups(span), features.shape[1]
    if len(members) < 2 or not size:
        return _Scan(np.zeros(size), np.zeros(size), np.zeros(size, bool), False)
    by_span = [factors[rows].T.astype(np.float32) for rows in members]
    strength, share, total = np.zeros((factors.shape[1], size)), np.zeros(size), np.zeros(1)
    for start in range(0, size, 32):  # keeps draws × patterns × features to a few million numbers
        some = slice(start, start + 32)
        terms = features[:, some].astype(np.float32)
        # spans × draws × features, and spans × features
        sums = np.stack([own @ terms[rows] for own, rows in zip(by_span, members, strict=True)])
        expected = np.stack([variance[rows, some].sum(axis=0) for rows in members]) + _TINY
        # Only differences between spans count, so take from each its part of the total.
        sums -= (expected / expected.sum(axis=0))[:, None] * sums.sum(axis=0)
        evidence = _match_patterns(sums, expected)
        strength[:, some], total = _standardise_draws(evidence), total + evidence.sum(axis=2)
        # R² = Σ_span (sum² / its variance) / rows, less its mean over the draws.
        counts = np.maximum(np.count_nonzero(variance[:, some], axis=0), 1)
        explained = np.sum(sums**2 / expected[:, None], axis=0) / counts
        chance = explained[1:].mean(axis=0)
        share[some] = np.clip((explained[0] - chance) / np.maximum(1 - chance, _TINY), 0, 1)
    together = _standardise_draws(total)
    # The highest strength of each draw sets the bar, so one level holds for all features at once.
    # A Gumbel law of their mean and spread needs few draws, and its long tail errs toward silence.
    highest = np.maximum(strength.max(axis=1), together)[1:]
    scale = highest.std() * np.sqrt(6) / np.pi
    bar = highest.mean() - scale * (np.euler_gamma + np.log(-np.log1p(-level)))
    return _Scan(strength[0], share, strength[0] > bar, bool(together[0] > bar))


def _match_patterns(sums: Array, expected: Floats) -> Floats:
    """Squared z-scores of a trend, a step, a cycle, one odd span and general unrest.

    The shape is those five kinds × draws × features.
    """
    spans, time = len(sums), np.arange(len(sums))
    steps = time > spread(spans - 1, 15)[:, None]  # one between two of these is still seen
    # Cycles of 2 spans up to all of them, at twice Fourier's density so that none is missed.
    angles = np.pi * np.outer(np.arange(2, spans + 1), time + 0.25) / spans
    shapes = [time[None] / spans, steps, np.cos(angles), np.sin(angles), np.eye(spans)]
    weights = np.vstack(shapes).astype(np.float32)
    squares = np.tensordot(weights, sums, 1) ** 2
    drawn = squares[:, 1:].mean(axis=1) + _TINY
    # Signs underrate the variance where a rare value happens to be absent. So the observed sum
    # must also stand out against the variance of a contrast of independent spans.
    independent = weights**2 @ expected - (weights @ expected) ** 2 / expected.sum(axis=0)
    squares[:, 0] /= np.maximum(drawn, independent)
    squares[:, 1:] /= drawn[:, None]
    trend, step, cos, sin, single = np.split(squares, np.cumsum(list(map(len, shapes[:-1]))))
    kinds = [trend[0], step.max(0), (cos + sin).max(0), single.max(0), single.sum(0)]
    return np.array(kinds, np.float64)


def _standardise_draws(evidence: Floats) -> Floats:
    """Each draw's clearest kind of pattern, on one scale. The cube root of χ² is nearly normal."""
    roots = np.cbrt(evidence)
    mean, deviation = (f(roots[:, 1:], axis=1, keepdims=True) for f in (np.mean, np.std))
    # With a handful of rows the draws hardly differ, and a tiny spread must not pass for strength.
    return ((roots - mean) / np.maximum(deviation, 0.02 * mean + _TINY)).max(axis=0)


def _test_rule(
    data: SortedTable, variables: list[Variable], moving: list[Variable], order: Indices, rng: Rng
) -> tuple[bool, list[Variable]]:
    """Whether the rule changes, and the variables whose effect clearly does, the clearest first.

    Each class is set against the commonest, in a logistic model with one rule for all time:

        log odds(row) = terms(x) · β + intercept[span]

    The intercepts take up any change in the class shares, and a change in the inputs alone leaves
    the model true. If the rule holds, the residuals are unrelated to every term in every span.
    """
    y, spans = data.y[order], _merge_periods(data.period, 60)  # each has an intercept to fit
    first, *others = commonest(y)[:10]
    rivals = [code for code in others if np.sum(y == code) >= 10]  # fewer rows show nothing
    changed, findings, least = False, [], _LEAST_SHARE / 2  # residuals are mostly noise
    for rival in rivals:
        # A fit costs rows × terms². Sampling each class apart moves only the intercepts.
        rows = np.concatenate([order[y == code][: 6_000 // len(rivals)] for code in (first, rival)])
        target, span = (data.y[rows] == rival).astype(np.intp), spans[rows]
        terms = _rule_terms([v[rows] for v in variables], target, [*map(variables.index, moving)])
        if not (tested := [term for term in terms if term.tested]):
            continue
        residuals, variance = _draw_residuals(terms, target, span, data.subject[rows], rng)
        features = np.column_stack([term.values for term in tested])
        for own in groups(span):  # a span's intercept has taken up its weighted mean
            features[own] -= np.average(features[own], axis=0, weights=variance[own] + 1e-12)
        level = _LEVEL / len(rivals)
        scan = _scan(features, residuals, variance[:, None] * features**2, span, level)
        changed |= scan.any_moved(least)
        for i in np.flatnonzero(scan.moved(least)):
            findings.append((scan.strength[i], tested[i].made_of))
    # A product names nothing if one factor has changed by itself: the other may stand in for time.
    ranked = [made_of for _, made_of in sorted(findings, reverse=True)]
    alone = {made_of[0] for made_of in ranked if len(made_of) == 1}
    named = [i for own in ranked if len(own) == 1 or alone.isdisjoint(own) for i in own]
    return changed, [variables[i] for i in dict.fromkeys(named)]


def _rule_terms(variables: list[Variable], target: Indices, moving: list[int]) -> list[_Term]:
    """Standardised terms. Where there are too many, those most tied to the label are kept.

    That choice looks at all periods as one, so it does not favour a term that seems to change.
    """
    single = [term for i, v in enumerate(variables) for term in _own_terms(i, v, target)]
    single.sort(key=lambda term: -abs(term.values @ target))
    leading = list(dict.fromkeys(term.made_of[0] for term in single))
    single.sort(key=lambda term: not term.paired)
    # The 66 products of twelve terms see a rule, such as XOR, that no single column shows.
    joint = [
        _Term(a.made_of + b.made_of, a.values * b.values, a.tested and b.tested)
        for a, b in combinations([term for term in single if term.paired][:12], 2)
        if a.made_of != b.made_of
    ]
    # Rows that move on to where the model fits badly would pass for a new rule. So bumps, from the
    # 5th percentile to the 95th, let it take any shape over a moving number and a leading one.
    moving, leading = ([i for i in some if not variables[i].levels] for some in (moving, leading))
    for pair in sorted({(min(a, b), max(a, b)) for a in moving[:2] for b in leading[:3] if a != b}):
        scores = (np.nan_to_num(_aspects(variables[i], 0)[0]) for i in pair)
        bumps = (np.exp(-((own / 0.8 - np.arange(-2, 3)[:, None]) ** 2)) for own in scores)
        joint += [_Term(pair, a * b, tested=False) for a, b in product(*bumps)]
    return single[:150] + _standardise_terms(joint)


def _own_terms(index: int, variable: Variable, target: Indices) -> list[_Term]:
    at, empty = (index,), variable.empty
    if empty.all():
        return []
    aspects, paired = _aspects(variable, 12), 2 if variable.levels else 1
    terms = [_Term(at, values, paired=rank < paired) for rank, values in enumerate(aspects)]
    if not variable.levels and len(aspects) > 1:  # with the bend at 0, four straight pieces
        terms += [_Term(at, np.abs(aspects[0] - knot), tested=False) for knot in (-1, 1)]
    terms = _standardise_terms(terms)
    # Where a telling column is empty the others stand in for it, which is no change in the rule.
    standard_error = target.std() * np.sqrt(len(target))
    telling = any(abs(term.values @ target) > 3 * standard_error for term in terms)
    return terms + _standardise_terms([_Term(at, empty.astype(float), False, paired=telling)])


def _standardise_terms(terms: list[_Term]) -> list[_Term]:
    """An empty cell takes the mean, and a constant term is dropped."""
    centred = [(term, np.nan_to_num(term.values - np.nanmean(term.values))) for term in terms]
    return [term._replace(values=x / scale) for term, x in centred if (scale := x.std()) > _TINY]


def _draw_residuals(
    terms: list[_Term], target: Indices, span: Indices, subject: Indices, rng: Rng
) -> tuple[Array, Floats]:
    """Residuals under each draw of signs, rows × draws, and each row's variance p (1 − p).

    With D the design, V the variances and H = DᵀVD + ridge, fitting takes V D H⁻¹ Dᵀ r out of
    residuals r. Taking it out of every draw too makes the draws vary as the fitted residuals do.
    """
    ones = np.ones(len(span))
    D = np.column_stack([*(term.values for term in terms), span[:, None] == np.unique(span), ones])
    # A prior variance of 25 in log odds is loose, yet keeps separable classes finite. The terms
    # share it, and each intercept has all of it.
    ridge = np.where(np.arange(D.shape[1]) < len(terms), len(terms), 1) / 25
    p = softmax(D @ fit_logistic(D, target, ones, ridge, np.zeros((D.shape[1], 2))))[:, 1]
    variance, codes = p * (1 - p), np.unique(subject, return_inverse=True)[1]
    inverse = np.linalg.inv(D.T * variance @ D + np.diag(ridge))
    # The fit has shrunk a subject's residuals by its leverage dᵀ H⁻¹ d / Σ v_i, with d = Σ v_i D_i.
    # The draws start from their full size, short of blowing up where the fit is exact.
    d = np.column_stack([np.bincount(codes, variance * term) for term in D.T])
    leverage = np.sum(d @ inverse * d, axis=1) / (np.bincount(codes, variance) + 1e-12)
    residuals = (target - p).astype(np.float32)[:, None] * _random_signs(subject, rng)
    residuals[:, 1:] /= np.sqrt(1 - np.minimum(leverage, 0.9))[codes, None]
    D = D.astype(np.float32)
    taken = D @ (inverse @ (D.T @ residuals)).astype(np.float32)
    return residuals - variance[:, None].astype(np.float32) * taken, variance


def _tells_time(variable: Variable, period: Indices) -> bool:
    """Whether it is only a clock, such as an invoice number or the name of the month."""
    values, period = variable.values[~variable.empty], period[~variable.empty]
    if min(len(np.unique(values)), len(np.unique(period))) < 3:
        return False  # with two, a clock cannot be told from one large shift
    if _determines(period, values):
        return True
    if variable.levels:
        return _determines(values, period)
    # To lie beyond 95% of the period before, a normal column must move 2.3 σ in every period.
    pairs = [(values[before], values[after]) for before, after in pairwise(groups(period))]
    beyond = (
        np.concatenate([np.sort(sign * a).searchsorted(sign * b) / len(a) for a, b in pairs])
        for sign in (1, -1)
    )
    return any(shares.mean() >= 0.95 for shares in beyond)


def _determines(first: Array, second: Array) -> bool:
    """Whether rows, given in random order, that agree in `first` all but always do in `second`."""
    order = np.argsort(first, kind="stable")
    differ = np.diff(second[order])[np.diff(first[order]) == 0] != 0
    return bool(len(differ) >= 20 and differ.mean() <= 0.05 * _chance_of_differing(second))


def _chance_of_differing(values: Array) -> float:
    return 1 - np.sum((np.unique(values, return_counts=True)[1] / len(values)) ** 2)


def find_leaks(table: Any, y: Any) -> list[str | int]:
    """The columns that alone all but determine the label: their names, or else their positions."""
    X, variables = read_cells(table)
    codes = np.unique(vector(y, "y", X.shape[0]), return_inverse=True)[1]
    return [variable.label for variable in leaking(variables, codes)]


def leaking(variables: list[Variable], y: Indices) -> list[Variable]:
    """Sort the rows by a column; if it determines the label, neighbours hardly ever differ.

    This needs no model, and finds any threshold, range or code.
    """
    rows = np.random.default_rng(0).permutation(len(y))[:50_000]  # the random order breaks ties
    chance, classes, leaks = _chance_of_differing(y[rows]), len(np.unique(y[rows])), []
    for variable in variables:
        order = rows[np.argsort(variable.values[rows], kind="stable")]
        differ, unavoidable = np.diff(y[order]) != 0, classes - 1
        if variable.levels:
            # Only rows of one level are neighbours. With under five a level, they are copies or
            # one subject's rows, and say nothing of the rest.
            same_level = np.diff(np.nan_to_num(variable.values[order], nan=-1)) == 0
            differ, unavoidable = differ[same_level], 0
            if len(differ) < 0.8 * len(rows):
                continue
        # Where chance gives under ten changes, seeing none is no surprise. A twentieth of them
        # leaves room for a few wrong labels, and none for an honest predictor.
        expected = chance * len(differ)
        if expected >= 10 and differ.sum() - unavoidable <= expected / 20:
            leaks.append(variable)
    return leaks
