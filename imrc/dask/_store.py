"""Keep the groups' models at the scheduler, and send a worker only those that it asks for.

Which groups a partition holds is unknown until it is computed, so a lazy graph cannot name the
models that a task needs. The store therefore travels in the graph: whole from the client to the
scheduler, and empty from there to the workers, which fetch what they lack. It lives as long as
the scheduler holds that graph, so nothing needs cleaning up, and a worker that ends loses nothing.
"""

import pickle
import uuid
from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import cloudpickle
from distributed import Scheduler, get_client


class _Pickles(dict[Any, bytes]):
    """Each group's pickled model. Unlike a plain dict, it can be referred to weakly."""


_RECEIVED: WeakValueDictionary[str, _Pickles] = WeakValueDictionary()  # by token


class ModelStore:
    """The models by group. Dask does not look into it, as it would into a mapping."""

    def __init__(self, models: Mapping[Any, Any]) -> None:
        self.token = uuid.uuid4().hex
        self._models = dict(models)  # those at hand; None marks a group known to have none
        self._pickles: _Pickles | None = None
        self._is_original = True

    def models_of(self, groups: Iterable[Any]) -> list[Any]:
        """The model of each group, or None."""
        groups = list(groups)
        lacking = [group for group in groups if group not in self._models]
        if lacking and not self._is_original:
            if self._pickles is None:
                found = get_client().run_on_scheduler(_pickles_of, self.token, lacking)
            else:
                found = _pickles_of(self.token, lacking)
            for group, pickled in zip(lacking, found, strict=True):
                self._models[group] = pickled and pickle.loads(pickled)
        return [self._models.get(group) for group in groups]

    def __getstate__(self) -> tuple[str, dict[Any, bytes] | None]:
        if self._is_original:
            return self.token, {name: cloudpickle.dumps(one) for name, one in self._models.items()}
        if self._pickles is None or Scheduler._instances:  # on a worker, or on the way to one
            return self.token, None
        return self.token, dict(self._pickles)

    def __setstate__(self, state: tuple[str, dict[Any, bytes] | None]) -> None:
        self.token, pickles = state
        self._models, self._is_original = {}, False
        if pickles is None:
            self._pickles = _RECEIVED.get(self.token)
        else:
            self._pickles = _RECEIVED.setdefault(self.token, _Pickles(pickles))


def _pickles_of(token: str, groups: list[Any]) -> list[bytes | None]:
    return [_RECEIVED[token].get(group) for group in groups]
