"""Several named models on shared rows."""
