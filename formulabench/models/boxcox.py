"""Box-Cox transforms of the response."""

__all__: list[str] = []
