# Writes formulabench/datasets/bundled/ from R's datasets package. From the project's root:
#   Rscript tests/datasets/export_bundled.R
left_out <- c(
  "ability.cov", "euro", "euro.cross", "eurodist", "gait", "Harman23.cor", "Harman74.cor", "iris3", "sunspot.m2014", "sunspot.month",
  "treering", "UScitiesD",
  "penguins", "penguins_raw" # which would hide those of palmerpenguins, whose columns have other names
)
folder <- "formulabench/datasets/bundled"
pages <- tools::Rd_db("datasets")
items <- data(package = "datasets")$results[, "Item"] # such as "state.abb (state)"
names <- setdiff(sub(" .*", "", items), left_out)

section <- function(page, tag) {
  found <- page[vapply(page, attr, "", "Rd_tag") == tag]
  if (!length(found)) return("")
  text <- capture.output(tools::Rd2txt(found[[1]], fragment = TRUE, options = list(code_quote = FALSE)))
  trimws(gsub("\\s+", " ", gsub("_", "", paste(text, collapse = " "))))
}

describe <- function(name) {
  x <- get(name, "package:datasets")
  was <- if (is.ts(x)) "series" else if (is.table(x)) "table" else if (is.matrix(x)) "matrix" else
    if (!is.list(x)) "vector" else if (!is.data.frame(x)) "list"
  d <- if (is.list(x) || !is.null(dim(x))) as.data.frame(x) else setNames(data.frame(unname(c(x))), name)
  if (is.ts(x)) d <- cbind(time = c(time(x)), d)
  rows <- if (identical(was, "vector")) names(x) else rownames(d)
  named <- !is.null(rows) && !identical(rows, as.character(seq_len(nrow(d))))
  file <- paste(c(name, was, "csv"), collapse = ".") # co2 and CO2 cannot share a name on every disk
  write.csv(d, file.path(folder, file), row.names = if (named) rows else FALSE, na = "")
  page <- Find(function(p) name %in% unlist(p[vapply(p, attr, "", "Rd_tag") == "\\alias"]), pages)
  factors <- lapply(Filter(is.factor, as.list(d)), function(f) list(levels = I(levels(f)), ordered = is.ordered(f)))
  credit <- section(page, "\\source")
  item <- items[startsWith(items, paste0(name, " ("))]
  Filter(Negate(is.null), list(
    title = section(page, "\\title"), source = if (nzchar(credit)) credit else section(page, "\\references"),
    rows = nrow(d), columns = ncol(d), row_names = named, factors = factors, integers = I(names(Filter(is.integer, d))),
    was = was, tsp = if (is.ts(x)) tsp(x), topic = if (length(item)) sub(".*\\((.*)\\)", "\\1", item)
  ))
}
index <- sapply(names, describe, simplify = FALSE)
jsonlite::write_json(index, file.path(folder, "index.json"), auto_unbox = TRUE, pretty = 1, digits = NA)
