"""Parsing, deparsing and evaluating R expressions. No statistics."""
