# The R twin of scorecard.py: its first scorecard, and the AIC of a transformed response, by hand.
weight <- lm(mpg ~ wt, mtcars)
both <- lm(mpg ~ wt * hp, mtcars)
everything <- lm(mpg ~ ., mtcars)

for (fit in list(weight, both, everything)) {
  left_out <- residuals(fit) / (1 - hatvalues(fit))
  print(c(RMSE = summary(fit)$sigma, PRESS_RMSE = sqrt(mean(left_out^2)), AIC = AIC(fit), BIC = BIC(fit)))
}

logged <- lm(log(mpg) ~ wt + hp, mtcars)
AIC(logged)
AIC(logged) + 2 * sum(log(mtcars$mpg))
