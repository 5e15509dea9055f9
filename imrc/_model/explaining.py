"""The methods that say why a row got its scores."""

from .base import Stateful


class Explaining(Stateful):
    pass
