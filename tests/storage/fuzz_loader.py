"""Load damaged model files under caps on memory and time. Any other outcome ends the run.

Damaged files keep their old checksum. Forged ones get a new one, to reach the checks behind it.
"""

import copy
import json
import resource
import signal
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import imrc
from imrc._storage import container

ODD = [None, -1, 0, 1.5, 2**63, 1e300, "", "x", [], [[]], {}, True]
random = np.random.default_rng(0)


def damaged(data):
    at = int(random.integers(random.choice([24, 1500, len(data)])))
    size = int(random.choice([1, 4, 100]))
    return [
        data[:at],
        data[:at] + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :],
        data[:at] + random.bytes(size) + data[at + size :],
        data[:at] + bytes(size) + data[at + size :],
        data[:at] + random.bytes(size) + data[at:],
        data[:at] + data[at + size :],
    ][random.integers(6)]


def forge(content, arrays):
    if random.random() < 0.5:
        name = random.choice(list(arrays))
        array = arrays[name]
        changed = array.copy()
        if array.dtype.kind in "iuf" and array.size:
            odd = [-1, 0, 7, 10**15] + [np.nan, 1e300, 1e-300] * (array.dtype.kind == "f")
            changed.flat[random.integers(array.size)] = random.choice(odd).astype(array.dtype)
        arrays[name] = [changed, array[1:], array[None], array[::-1], array[:0]][random.integers(5)]
        return
    while True:
        keys = list(content) if isinstance(content, dict) else range(len(content))
        key = keys[random.integers(len(keys))]
        if not (isinstance(content[key], dict | list) and content[key]) or random.random() < 0.15:
            break
        content = content[key]
    content[key] = ODD[random.integers(len(ODD))]


def opened(path):
    signal.alarm(20)
    try:
        return imrc.load(path)
    except imrc.ModelFileError as error:
        assert str(path) in str(error)  # noqa: PT017
        return None


def use(model, path):
    """A model that opens must answer, learn and save. A row of gaps fits any dense columns."""
    row = np.full((1, model.n_features_in_), 0.0 if model._state.features.sparse else np.nan)
    assert np.isfinite(model.predict_proba(row)).all()
    model.partial_fit(row, model.classes_[:1], task=model.tasks_[-1])
    assert 0 < model.error_bound() <= 1
    model.save(path)


def main(path):
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    warnings.simplefilter("ignore")
    counts, files = Counter(), sorted(Path(__file__).parents[1].glob("fixtures/v*/*.imrc"))
    originals = [(file.read_bytes(), container.read(file)) for file in files]
    for i in range(3000):
        data = originals[i % len(files)][0]
        path.write_bytes(damaged(data))
        model = opened(path)
        assert model is None or path.read_bytes() == data
        counts["damaged, refused" if model is None else "damaged, the original"] += 1
    for i in range(1000):
        version, contents = copy.deepcopy(originals[i % len(files)][1])
        forge(*contents)
        container.write(path, contents, version)
        if (model := opened(path)) is not None:
            use(model, path)
        counts["forged, refused" if model is None else "forged, usable"] += 1
    print(json.dumps({"damaged, the original": 0} | counts))


if __name__ == "__main__":
    main(Path(sys.argv[1], "model.imrc"))
