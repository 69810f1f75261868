"""Generalized additive models, after Wood, *Generalized Additive Models*, 2nd edition, chapters 5 and 6."""
