"""The limits on what R text may ask for, and the error that a script cannot catch."""

from formulabench.errors import FormulaBenchError

MAX_LENGTH = 50_000_000  # of a vector that an R expression creates
MAX_LEVELS = 1_000_000  # of a factor that an R expression creates
MAX_ENTRIES = 1_000_000  # of a list, with those of the lists inside it
MAX_CELLS = 500_000_000  # of all the vectors in one list
MAX_NESTING = 50  # of lists inside lists
MAX_COLUMNS = 10_000  # of a data frame
MAX_TEXT = 200_000  # characters in one string that a script builds
MAX_ALL_TEXT = 200_000_000  # in a vector of them
MAX_CALL_DEPTH = 1_000  # of functions that call functions
MAX_STEPS = 2_000_000  # turns of loops and calls of a script's functions, in one statement
MAX_SECONDS = 3_600  # for those turns and calls
MAX_OPEN_SECONDS = 300  # for one `while` or `repeat`, which unlike a `for` need never end
MAX_IDLE_TURNS = 1_000  # of such a loop, if nothing in it can end it
MAX_ONE_BY_ONE = 10_000_000  # values that are drawn or spelled one at a time
MAX_AXES = 32  # of an array


class Refusal(FormulaBenchError):
    """A failure that R would not have had. `try` lets it pass, since a handler would hide it behind a wrong value."""


class Absent(FormulaBenchError):
    """A value is not there. Unlike a refused argument, that hides nothing that the line would have done."""


class Unavailable(Absent, Refusal):
    """R would have had it."""


def checked_length(count: float, limit: int = MAX_LENGTH) -> int:
    if not 0 <= count <= limit:
        kind = Refusal if count > limit else FormulaBenchError
        raise kind(f"A vector of {count:,.0f} values is not possible. The limit is {limit:,}.")
    return int(count)


def check_text(longest: float, count: int = 1) -> None:
    if longest > MAX_TEXT or longest * count > MAX_ALL_TEXT:
        raise Refusal(f"The text would be past the limit of {MAX_TEXT:,} characters, or {MAX_ALL_TEXT:,} in a vector.")


def check_list(depth: int, entries: int, cells: int) -> None:
    if depth > MAX_NESTING or entries > MAX_ENTRIES or cells > MAX_CELLS:
        raise Refusal(
            f"A list holds at most {MAX_ENTRIES:,} entries with {MAX_CELLS:,} values, nested {MAX_NESTING} deep."
        )


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise Refusal(f"A data frame of {count:,} columns is not possible. The limit is {MAX_COLUMNS:,}.")
