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

# A workspace as a session leaves it, with things that are no data.
d <- data.frame(
  y = c(1.2, 3.1, 2.2, 5.9, 4.4, 7.5, 6.1, 9.3, 2.8), g = factor(rep(c("a", "b", "c"), 3)), h = gl(3, 3),
  k = factor(c(1, 1, 2, 2, 1, 2, 1, 2, 2)), code = as.character(c(1, NA, 0.1 + 0.2, 1e5, NaN, -Inf, 1, 1, 1)),
  id = as.character(c(100000L, NA, 1:7)), at = as.POSIXct("2024-01-31 21:30", tz = "America/New_York") + 0:8,
  wait = as.difftime(c(5, 3, 8, 1, NA, 2, 9, 4, 4), units = "mins"), until = as.Date("9999-12-31") - c(0:7, -Inf)
)
attr(d$at, "tzone") <- ""
contrasts(d$g) <- contr.sum(3)
contrasts(d$h, 1) <- cbind(trend = c(-1, 0, 1))
contrasts(d$k) <- "contr.helmert"
fit <- glm(y ~ g, Gamma, d)
used <- compiler::cmpfun(function(x) x + 1)
nested <- compiler::cmpfun(eval(bquote(function() .(used)(1))))
promised <- (function(x, y) function() x)(1)
others <- list(as.raw(1:3), .BaseNamespaceEnv, as.environment("package:stats"), new.env())
series <- ts(c(3, 1, 4, 1, 5), start = c(2020, 2), frequency = 4)
grid <- matrix(c("a", "b", "c", NA), 2, dimnames = list(c("r1", "r2"), c("left", "right")))
crossed <- table(g = d$g, k = d$k)
pairs <- list(x = 1:2, y = c(2.5, 4))
fit$family <- fit$family["family"] # keeps R's own code out of the file
suppressWarnings(save(fit, used, nested, promised, others, d, series, grid, crossed, pairs, file = "tests/datasets/files/session.RData"))
