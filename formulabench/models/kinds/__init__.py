"""Kinds of model besides least squares and GLMs."""

__all__: list[str] = []
