"""The trend models side by side."""

__all__: list[str] = []
