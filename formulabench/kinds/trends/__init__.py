"""Trends in a series."""
