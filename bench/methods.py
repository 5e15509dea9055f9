"""Every method in the accuracy tables, by name."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import imrc
from imrc.evaluation import Split

from . import cache
from .streams import Stream

Prepared = tuple[np.ndarray, list[Any]]


@dataclass(frozen=True)
class Method:
    """`prepare(stream, split, seed)` gives the features, and the estimators to score on them.

    `version()` changes whenever the results may. Only Hindsight has more than one estimator.
    """

    name: str
    prepare: Callable[[Stream, Split, int], Prepared]
    version: Callable[[], str]


def _rival(module: str, factory: str, stream: Stream, split: Split, seed: int) -> Prepared:
    build = getattr(import_module(f"bench.rivals.{module}"), factory)
    return stream.scaled, [build(stream.n_classes, seed)]


def _hindsight(stream: Stream, split: Split, seed: int) -> Prepared:
    from .rivals.hindsight import candidates, principal_axes

    return principal_axes(stream.scaled, split.train_rows()), candidates(stream.n_classes)


def _searched(name: str, stream: Stream, split: Split, seed: int) -> Prepared:
    from .rivals.search import best_of

    module = import_module(f"bench.rivals.{name.lower()}")
    build = partial(getattr(module, name), stream.n_classes, seed)
    candidates = [build(**settings) for settings in module.SETTINGS]
    return stream.scaled, [best_of(candidates, stream.scaled, stream.y, split, seed)]


def _ours(name: str, settings: dict[str, Any], stream: Stream, split: Split, seed: int) -> Prepared:
    model = getattr(imrc, name)(**settings)
    return stream.features_for(model), [model]


def _version(*modules: str, library: str = "numpy") -> Callable[[], str]:
    return partial(cache.rival_version, ("base", *modules), library)


_REFITTED = _version("refitted", library="scikit-learn")
_ONLINE = _version("online", library="river")
_RIVALS = {
    method.name: method
    for method in (
        Method("Majority", partial(_rival, "refitted", "majority"), _REFITTED),
        Method("Own", partial(_rival, "refitted", "own"), _REFITTED),
        Method("Pooled", partial(_rival, "refitted", "pooled"), _REFITTED),
        Method("river LR", partial(_rival, "online", "RiverLinear"), _ONLINE),
        Method("river ARF", partial(_rival, "online", "RiverForest"), _ONLINE),
        Method("Hindsight", _hindsight, _version("hindsight", "logistic")),
        Method("Trees", partial(_rival, "refitted", "trees"), _REFITTED),
        Method("GEM", partial(_searched, "GEM"), _version("gem", "network", "search")),
        Method("MER", partial(_searched, "MER"), _version("mer", "network", "search")),
        Method("ELLA", partial(_searched, "ELLA"), _version("ella", "search")),
    )
}
_OURS = ("IMRC", "AutoIMRC")
PUBLISHED, LOG_LOSS = "IMRC(variant='published')", "IMRC(loss='log')"
NAMES = (*_RIVALS, PUBLISHED, "IMRC", LOG_LOSS, "AutoIMRC")


def method_named(text: str) -> Method:
    """A method of `NAMES`, or one of ours with settings, such as "AutoIMRC(features='linear')"."""
    known = {_plain(name): name for name in (*_RIVALS, *_OURS)}
    head, bracket, _ = text.partition("(")
    name = known.get(_plain(head))
    if name is None or (bracket and name not in _OURS):
        raise ValueError(f"unknown method {text!r}; choose from {', '.join(NAMES)}")
    if name in _RIVALS:
        return _RIVALS[name]
    settings = settings_of(text) if bracket else {}
    return Method(text if bracket else name, partial(_ours, name, settings), cache.package_version)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def settings_of(text: str) -> dict[str, Any]:
    """The arguments in a call such as "IMRC(lambda0=0.7)"."""
    try:
        call = ast.parse(text, mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except (SyntaxError, ValueError):
        pass
    raise ValueError(f"settings must be named literals, as in IMRC(lambda0=0.7); got {text!r}")
