"""stringr's commonest functions, as base R's. They take one pattern, and NA stays NA."""

from formulabench.paste.tidyverse.quoting import define

define(
    "stringr",
    r"""
    str_detect <- function(string, pattern, negate = FALSE)
        replace(xor(grepl(pattern, string), negate), is.na(string), NA)
    str_starts <- function(string, pattern, negate = FALSE) str_detect(string, paste0("^(", pattern, ")"), negate)
    str_ends <- function(string, pattern, negate = FALSE) str_detect(string, paste0("(", pattern, ")$"), negate)
    str_subset <- function(string, pattern, negate = FALSE) string[which(str_detect(string, pattern, negate))]
    str_replace <- function(string, pattern, replacement) sub(pattern, replacement, string)
    str_replace_all <- function(string, pattern, replacement) gsub(pattern, replacement, string)
    str_remove <- function(string, pattern) sub(pattern, "", string)
    str_remove_all <- function(string, pattern) gsub(pattern, "", string)
    str_extract <- function(string, pattern) {
        at <- regexpr(pattern, string)
        replace(substring(string, at, at + attr(at, "match.length") - 1), at < 0 | is.na(string), NA)
    }
    str_split <- function(string, pattern) strsplit(string, pattern)
    str_length <- function(string) replace(nchar(as.character(string)), is.na(string), NA)
    str_sub <- function(string, start = 1, end = -1) {
        past <- nchar(as.character(string)) + 1
        substring(string, start + (start < 0) * past, end + (end < 0) * past)
    }
    str_c <- function(..., sep = "", collapse = NULL) {
        out <- replace(paste(..., sep = sep), Reduce(`|`, lapply(list(...), is.na)), NA)
        if (is.null(collapse)) out else if (anyNA(out)) NA_character_ else paste(out, collapse = collapse)
    }
    str_to_lower <- function(string) tolower(string)
    str_to_upper <- function(string) toupper(string)
    str_trim <- function(string, side = "both") trimws(string, side)
    str_squish <- function(string) trimws(gsub("\\s+", " ", string))
    """,
)
