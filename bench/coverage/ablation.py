"""What each term of `error_bound` is worth: coverage and slack without it, on the same models."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

from imrc._answers import bounds as terms
from imrc._answers import error_rate

from ..markdown import table
from .bounds import COLUMNS, judge, judgements, verdict_of
from .cases import Model, Pairs, Source


def afresh() -> Any:
    """Answers are remembered by their function, so those of a new function are worked out again."""
    return patch.object(terms, "_error_rates", partial(terms._error_rates))


def given_with(**changes: float) -> Any:
    rates = error_rate.ErrorRates
    constants = error_rate.CONSTANTS._replace(**changes)
    return patch.object(rates, "given", partial(rates.given, constants=constants))


def removals(model: Model) -> dict[str, list[Any]]:
    """For each term, the patches that take it out."""
    without, method = partial(patch.object, terms), type(model._fitted().method)
    assess, assess_lead, inspect = terms.assess, terms._assess_lead, terms.inspect_rows
    return {
        "Nothing": [],
        "The rule's instability": [patch.object(method, "instability", 0)],
        "Other signs of the error": [afresh(), given_with(sign_share=0)],
        "Changes of regime": [afresh(), given_with(switching=1e-9)],
        "Seldom worse than a guess": [afresh(), patch.object(error_rate, "_ODDS_FAR_BEYOND", 1)],
        "The record of forecasts": [without("_assess_lead", lambda s, q, _: assess_lead(s, q, 0))],
        "The current bound as a forecast's floor": [
            without("_assess_lead", lambda s, q, lead: assess_lead(s, q, lead or min(q.steps, 1)))
        ],
        "`X=`: the noise of a sample": [
            without("assess", lambda state, q: assess(state, q._replace(rows=math.inf)))
        ],
        "`X=`: harder and easier rows": [afresh(), without("_DOUBT_SLOPE", 0)],
        "`X=`: no trust in doubt after a finding": [
            without("inspect_rows", lambda *a: ((), *inspect(*a)[1:]))
        ],
        "`X=`: what faults changed": [without("inspect_rows", lambda *a: (inspect(*a)[0], 0, {}))],
        "A class: its instability": [without("_CLASS_INSTABILITY", 0)],
        "A class: the in-sample floor": [without("_missed_in_sample", lambda *_: 0)],
        "A class: nearly all is all": [without("_NEARLY_ALL", 1)],
    }


def report(source: Source) -> Iterator[str]:
    found: dict[str, dict[str, Pairs]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for case in source.cases():
        model = source.model()
        for view, period in judgements(model, case):
            for term, patches in removals(model).items():
                with ExitStack() as stack:
                    for one in patches:
                        stack.enter_context(one)
                    judge(model, case, view, period, found[term][case.name])
    rows = [
        [term, *(verdict_of(by_name, key) for key in COLUMNS.values())]
        for term, by_name in found.items()
    ]
    yield f"{source}; coverage / slack / worst data set's coverage at 0.95:"
    yield table(["Left out", *COLUMNS], rows)
