"""R's random numbers."""

__all__: list[str] = []
