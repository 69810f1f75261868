"""Pasted R."""

__all__: list[str] = []
