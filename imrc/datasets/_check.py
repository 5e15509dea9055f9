"""The shared argument check, with the exception that this module's functions promise."""

from functools import partial

from .._util import parameters

count = partial(parameters.count, wrong_type=TypeError)
