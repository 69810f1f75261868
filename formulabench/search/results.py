"""The tables that searches return. `plot` draws each in its own way."""

from formulabench.tables import Table


class Path(Table):
    """The moves of a stepwise search. Its last column is the criterion."""

    @property
    def _constructor(self) -> type[Table]:
        return Path
