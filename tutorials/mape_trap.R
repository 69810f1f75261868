# The R twin of mape_trap.py.
profit <- c(0.005, 1.4, 1.2, 2.9, 3.1, 4.8, 4.6, 6.3, 6.4, 8.1, 8.2, 9.6)
t <- seq_along(profit)

for (shift in c(0, 200)) {
  y <- profit + shift
  fit <- lm(y ~ t)
  error <- abs(residuals(fit))
  print(c(slope = coef(fit)[["t"]], MAD = mean(error), MSD = mean(error^2), MAPE = 100 * mean(error / y)))
}
predict(lm(profit ~ t), data.frame(t = 13:15))
