"""Fits and model sets as JSON records. The format is a lasting promise: docs/saving.md describes it."""

from formulabench.models.records.fits import SavedFit, save_fit
from formulabench.models.records.sets import restore_models, save_models

__all__ = ["SavedFit", "restore_models", "save_fit", "save_models"]
