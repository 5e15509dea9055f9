"""Open a saved model."""

import copy
import os
from functools import partial
from pathlib import Path
from typing import Any

from ._auto.estimator import AutoIMRC
from ._data.features import RandomFourierFeatures
from ._learning.state import State
from ._published.estimator import IMRC
from ._util.errors import ModelFileError

_ESTIMATORS: dict[str, Any] = {"IMRC": IMRC, "AutoIMRC": AutoIMRC}


def load(path: str | os.PathLike[str], *, features: Any = None) -> IMRC | AutoIMRC:
    """The model that `save` wrote, ready to predict and to go on learning. No code is run.

    Args:
        path: The file.
        features: Only for a model saved with `omit_transformer=True`: its fitted transformer.

    Raises:
        ModelFileError: The file is truncated, altered, too large or from a newer release.
    """
    from ._storage import container

    file = Path(path)
    try:
        return _restored(*container.read(file), features)
    except ValueError as error:
        raise ModelFileError(f"cannot load {file}: {error}") from error
    except (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ModelFileError(f"cannot load {file}: it is damaged ({error!r})") from error


def _restored(content: Any, arrays: Any, transformer: Any) -> IMRC | AutoIMRC:
    from ._storage.decoding import decoded_features, decoded_learner
    from ._storage.encoding import checked_metadata

    model = _ESTIMATORS[content["estimator"]](**content["settings"], **content["limits"])
    model.metadata = checked_metadata(content["metadata"])
    features = decoded_features(content, arrays, transformer)
    if features.transformer is not None:
        model.features = copy.deepcopy(features.transformer)
    if "fourier" in content["features"] and not content["prefitted"]:
        model.features = RandomFourierFeatures(**model.features.get_params())
    model._limits()
    start = partial(model._learner_type, model._settings())
    model._state = State(decoded_learner(content, arrays, start), features)
    return model
