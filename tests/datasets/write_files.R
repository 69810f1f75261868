# Writes the R files that the tests read. From the project's root:
#   Rscript tests/datasets/write_files.R
trial <- data.frame(
  dose = factor(c("high", "low", NA), c("low", "high", "unused")), grade = ordered(c("b", "a", "b"), c("b", "a")),
  n = c(1L, NA, 3L), k = 1:3, ok = c(TRUE, NA, FALSE), note = c("Z\u00fcrich", NA, "NA"),
  day = as.Date(c("2024-01-31", NA, "1960-05-01")), row.names = c("r1", "r2", "r3")
)
trial$m <- matrix(1:6, 3)
trial$z <- scale(1:3)
other <- structure(data.frame(x = c(1.5, 2)), class = c("tbl_df", "tbl", "data.frame"))
counts <- 1:3
saveRDS(trial, "tests/datasets/files/trial.rds")
save(trial, other, counts, file = "tests/datasets/files/two.rda", compress = "xz")
