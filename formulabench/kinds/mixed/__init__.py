"""Mixed models, as in R's lme4 and lmerTest."""
