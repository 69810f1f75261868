"""Fits and model sets as JSON records."""
