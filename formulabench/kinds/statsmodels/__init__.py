"""Models of statsmodels: its classes as a kind, its results as fits, and fits as its results."""
