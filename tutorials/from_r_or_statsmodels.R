# The R twin of from_r_or_statsmodels.py.
set.seed(1)
train <- sample(nrow(mtcars), 24)
error <- numeric(3)
for (degree in 1:3) {
  fit <- lm(mpg ~ poly(hp, degree), mtcars, subset = train)
  error[degree] <- mean((mtcars$mpg - predict(fit, mtcars))[-train]^2)
}
error

line <- lm(mpg ~ hp, mtcars)
curve <- lm(mpg ~ hp + I(hp^2), mtcars)
anova(line, curve)
summary(curve)$adj.r.squared
AIC(line)
