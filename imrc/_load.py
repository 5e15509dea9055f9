"""Open a saved model."""

import copy
import os
from functools import partial
from pathlib import Path
from typing import Any

from ._auto.estimator import AutoIMRC
from ._data.fourier import RandomFourierFeatures
from ._errors import ModelFileError
from ._minimax.estimator import IMRC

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


def _restored(version: int, contents: Any, transformer: Any) -> IMRC | AutoIMRC:
    from ._storage import decoding, encoding, migrations

    contents = migrations.migrated(version, contents)
    content = contents.content
    model = _ESTIMATORS[content["estimator"]](**decoding.decoded_parameters(content))
    model.metadata = encoding.checked_metadata(content["metadata"])
    model._policy(), model._every()  # refuses what the constructor takes unchecked
    features = decoding.decoded_features(contents, transformer)
    if features.transformer is not None:
        model.features = copy.deepcopy(features.transformer)
        if "fourier" in content["transformer"] and not content["transformer"]["prefitted"]:
            model.features = RandomFourierFeatures(**model.features.get_params())
    start = partial(model._learner_type, model._settings())
    model._state = decoding.decoded_state(contents, features, start)
    model._class_weights(model._state)  # refuses weights for other classes
    return model
