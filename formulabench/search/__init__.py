"""Proposing models."""

__all__: list[str] = []
