# The R twin of cross_validation.py.
library(boot)

for (degree in 1:4) {
  fit <- glm(mpg ~ poly(wt, degree), data = mtcars)
  print(cv.glm(mtcars, fit)$delta)
}

set.seed(1)
cv.glm(mtcars, glm(mpg ~ poly(wt, 2), data = mtcars), K = 8)$delta
