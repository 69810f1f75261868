"""Loading what was saved."""

__all__: list[str] = []
