"""The profile of a Box-Cox power."""
