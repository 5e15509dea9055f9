import os
from pathlib import Path

import pytest
from hypothesis import settings
from streams import published

from imrc import IMRC, AutoIMRC

# Older Polars would turn pandas' periods into integers before they reach a model.
os.environ.setdefault("POLARS_UNKNOWN_EXTENSION_TYPE_BEHAVIOR", "load_as_extension")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=35, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which is no part of the project."""
    folder = os.environ.get("IMRC_DATA")
    if not folder:
        pytest.skip("the real data sets are absent; set IMRC_DATA to their folder")
    return Path(folder)


@pytest.fixture(params=[IMRC, published, AutoIMRC], ids=["IMRC", "published", "AutoIMRC"])
def estimator(request):
    """What makes each of the three kinds of model, in turn."""
    return request.param
