import pytest

from imrc import _builds


@pytest.fixture(params=_builds.NAMES, scope="session")
def core(request):
    """`_core.pyx` at each vector width that this processor runs."""
    return _builds.build(request.param)
