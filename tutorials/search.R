# The R twin of search.py.
library(leaps)

everything <- lm(mpg ~ ., mtcars)
chosen <- step(everything, trace = 0)
chosen$anova
coef(chosen)

subsets <- regsubsets(mpg ~ ., mtcars, nvmax = 5)
scores <- summary(subsets)
cbind(rss = scores$rss, adjr2 = scores$adjr2, cp = scores$cp, bic = scores$bic)
coef(subsets, which.min(scores$bic))
