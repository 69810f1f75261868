"""Judging one model."""

__all__: list[str] = []
