# Writes formulabench/datasets/bundled/ from R's datasets package. From the project's root:
#   Rscript tests/datasets/export_bundled.R
names <- c(
  "airquality", "anscombe", "attenu", "attitude", "BOD", "cars", "ChickWeight", "chickwts", "CO2", "esoph", "faithful",
  "Formaldehyde", "freeny", "infert", "InsectSprays", "iris", "LifeCycleSavings", "Loblolly", "longley", "morley",
  "mtcars", "npk", "Orange", "OrchardSprays", "PlantGrowth", "pressure", "Puromycin", "quakes", "rock", "sleep",
  "stackloss", "swiss", "ToothGrowth", "trees", "USArrests", "USJudgeRatings", "warpbreaks", "women"
)
folder <- "formulabench/datasets/bundled"
pages <- tools::Rd_db("datasets")

section <- function(page, tag) {
  found <- page[vapply(page, attr, "", "Rd_tag") == tag]
  if (!length(found)) return("")
  text <- capture.output(tools::Rd2txt(found[[1]], fragment = TRUE, options = list(code_quote = FALSE)))
  trimws(gsub("\\s+", " ", gsub("_", "", paste(text, collapse = " "))))
}

describe <- function(name) {
  d <- get(name, "package:datasets")
  named <- !identical(rownames(d), as.character(seq_len(nrow(d))))
  write.csv(d, file.path(folder, paste0(name, ".csv")), row.names = named, na = "")
  page <- Find(function(p) name %in% unlist(p[vapply(p, attr, "", "Rd_tag") == "\\alias"]), pages)
  factors <- lapply(Filter(is.factor, as.list(d)), function(f) list(levels = I(levels(f)), ordered = is.ordered(f)))
  list(title = section(page, "\\title"), source = section(page, "\\source"), rows = nrow(d), columns = ncol(d),
       row_names = named, factors = factors)
}
jsonlite::write_json(sapply(names, describe, simplify = FALSE), file.path(folder, "index.json"), auto_unbox = TRUE, pretty = 1)
