"""Proposing models."""

from formulabench.search.stepwise import step

__all__ = ["step"]
