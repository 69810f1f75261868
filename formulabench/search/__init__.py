"""Proposing models."""
