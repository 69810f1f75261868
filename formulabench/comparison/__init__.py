"""Criteria, the scorecard and its verdict."""
