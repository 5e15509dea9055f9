"""How often the guarantees hold, and at what price: `python -m bench.coverage`."""
