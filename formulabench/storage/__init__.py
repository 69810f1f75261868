"""Saved workbenches. docs/saving.md describes the format."""
