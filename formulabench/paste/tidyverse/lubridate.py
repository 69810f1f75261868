"""lubridate's parts of a date, as base R's. They go by its text, so that a number is not taken for a date."""

from formulabench.paste.tidyverse.quoting import define

define(
    "Dates",
    """
    year <- function(x) as.numeric(format(as.Date(as.character(x)), "%Y"))
    month <- function(x, label = FALSE, abbr = TRUE) {
        found <- if (is.numeric(x)) x else as.numeric(format(as.Date(as.character(x)), "%m"))
        if (label) factor(found, 1:12, if (abbr) month.abb else month.name, ordered = TRUE) else found
    }
    day <- function(x) as.integer(format(as.Date(as.character(x)), "%d"))
    yday <- function(x) as.numeric(format(as.Date(as.character(x)), "%j"))
    """,
)
