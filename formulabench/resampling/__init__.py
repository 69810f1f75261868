"""Folds and held-out scores."""
