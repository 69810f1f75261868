"""The kinds that maximise a likelihood of several linear predictors, by one Newton solver."""
