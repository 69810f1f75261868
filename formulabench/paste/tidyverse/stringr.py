"""stringr's commonest functions, as base R's. They take one pattern, and NA stays NA."""

from formulabench.paste.tidyverse.quoting import define

define(
    "stringr",
    r"""
    str_detect <- function(string, pattern, negate = FALSE)
        replace(xor(grepl(pattern, string), negate), is.na(string), NA)
    str_replace <- function(string, pattern, replacement) sub(pattern, replacement, string)
    str_replace_all <- function(string, pattern, replacement) gsub(pattern, replacement, string)
    str_remove <- function(string, pattern) sub(pattern, "", string)
    str_remove_all <- function(string, pattern) gsub(pattern, "", string)
    str_c <- function(..., sep = "", collapse = NULL) {
        found <- paste(..., sep = sep); found[Reduce(`|`, lapply(list(...), is.na))] <- NA
        if (is.null(collapse)) found else if (anyNA(found)) NA_character_ else paste(found, collapse = collapse)
    }
    str_sub <- function(string, start = 1, end = -1)
        substring(string, start + (start < 0) * (nchar(string) + 1), end + (end < 0) * (nchar(string) + 1))
    str_length <- function(string) replace(nchar(string), is.na(string), NA)
    str_trim <- function(string, side = "both") trimws(string, side)
    str_to_lower <- function(string) tolower(string)
    str_to_upper <- function(string) toupper(string)
    """,
)
define(
    "Data frames",
    r"""
    clean_names <- function(dat) {
        x <- gsub("#", "_number_", gsub("%", "_percent_", gsub("['\"]", "", names(dat))))
        stopifnot(!grepl("[^ -~]", x))
        x <- gsub("([A-Z])([A-Z][a-z])", "\\1_\\2", gsub("([a-z][0-9]*)([A-Z])", "\\1_\\2", x))
        x <- gsub("^_|_$", "", gsub("[^a-z0-9]+", "_", tolower(x))); x <- ifelse(grepl("^[a-z]", x), x, paste0("x", x))
        while (anyDuplicated(x)) {
            count <- ave(seq_along(x), x, FUN = seq_along); x <- ifelse(count > 1, paste0(x, "_", count), x)
        }
        setNames(dat, x)
    }
    """,
)
