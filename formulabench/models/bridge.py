"""To statsmodels and back."""
