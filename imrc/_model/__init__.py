"""The public methods that both estimators share."""
