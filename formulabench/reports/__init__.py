"""Tables and figures to documents."""

__all__: list[str] = []
