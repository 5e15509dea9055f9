"""The immutable state of a model, and how rows change it, whichever method learns from them."""
