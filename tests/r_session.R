# Answers each line of standard input, a JSON string of R code, with one line of JSON. tests/r_session.py starts it.
if (capabilities("ICU")) icuSetCollate(locale = "en_US")
options(width = 200, warn = -1)
printed <- function(x) capture.output(print(x))

encode <- function(x) {
  if (is.null(x)) return(list(kind = "null"))
  if (length(dim(x)) == 2) {
    columns <- lapply(seq_len(ncol(x)), function(j) encode(unname(if (is.data.frame(x)) x[[j]] else unclass(x)[, j])))
    return(list(kind = "table", rows = as.list(rownames(x)), names = as.list(colnames(x)), items = columns))
  }
  if (is.list(x)) return(list(kind = "list", names = as.list(names(x)), items = lapply(unname(x), encode)))
  if (is.character(x) || is.factor(x)) return(list(kind = "text", items = I(as.character(x))))
  list(kind = "numbers", names = as.list(names(x)), items = I(sprintf("%.15g", as.numeric(x))))
}

local({
  input <- file("stdin", "r")
  while (length(line <- readLines(input, 1, encoding = "UTF-8"))) {
    answer <- tryCatch({
      rm(list = setdiff(ls(globalenv()), c("encode", "printed")), envir = globalenv())
      capture.output(value <- suppressMessages(eval(parse(text = jsonlite::fromJSON(line)), globalenv())))
      encode(value)
    }, error = function(e) list(kind = "error", items = conditionMessage(e)))
    cat(jsonlite::toJSON(answer, auto_unbox = TRUE), "\n", sep = "")
    flush(stdout())
  }
})
