"""Open a saved model or a scoring file."""

import copy
import os
from pathlib import Path
from typing import Any

from ._auto import AutoIMRC
from ._data.features import RandomFourierFeatures
from ._errors import ModelFileError
from ._minimax import IMRC
from ._scorer import Scorer
from ._storage import container, migrations, schema

_ESTIMATORS: dict[str, Any] = {"IMRC": IMRC, "AutoIMRC": AutoIMRC}


def load(path: str | os.PathLike[str], *, features: Any = None) -> Any:
    """The model that `save` wrote, or the `Scorer` that `export` wrote. No code is run.

    Args:
        path: The file.
        features: Only for a model saved with `omit_transformer=True`: its fitted transformer.

    Raises:
        ModelFileError: The file is truncated, altered, too large or from a newer release.
    """
    # Its type is Any, since a union with `Scorer` would fail the type checks of code that learns.
    file = Path(path)
    try:
        version, contents = container.read(file)
        if "scorer" in contents.content:
            return Scorer(contents, features)
        return _restored(version, contents, features)
    except ValueError as error:
        raise ModelFileError(f"cannot load {file}: {error}") from error
    except (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ModelFileError(f"cannot load {file}: it is damaged ({error!r})") from error


def _restored(version: int, contents: container.Contents, transformer: Any) -> IMRC | AutoIMRC:
    contents = migrations.migrate(version, contents)
    content, saved = contents.content, contents.content["parameters"].items()
    parameters: Any = {name: dict(v) if isinstance(v, list) else v for name, v in saved}
    if content["transformer"] is not None:
        # It stands in until the state has the true one.
        parameters["features"] = RandomFourierFeatures()
    model = _ESTIMATORS[content["estimator"]](**parameters)
    model.metadata = schema.check_metadata(content["metadata"])
    model._state = state = schema.decode(contents, model._method(), model._policy(), transformer)
    if state.features.transformer is not None:
        model.features = copy.deepcopy(state.features.transformer)
        if not content["transformer"].get("prefitted", True):
            model.features = RandomFourierFeatures(**model.features.get_params())
    model._decision(state)  # refuses one that names other classes
    return model
