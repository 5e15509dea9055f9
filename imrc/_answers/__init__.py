"""What a fitted model says beside its predictions: error bounds, checks and explanations."""
