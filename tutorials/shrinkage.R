# The R twin of shrinkage.py. glmnet takes a matrix, and its descent is run here until the digits settle.
library(glmnet)
x <- model.matrix(mpg ~ ., mtcars)[, -1]
lasso <- glmnet(x, mtcars$mpg, lambda = 1, control = list(thresh = 1e-16))
round(coef(lasso)[, 1], 3)

cv <- cv.glmnet(x, mtcars$mpg, foldid = rep(1:4, 8), control = list(thresh = 1e-16))
round(c(cv$lambda.min, cv$lambda.1se), 3)
round(coef(cv)[, 1], 3)
round(predict(cv, x[1:3, ], s = "lambda.min")[, 1], 2)
plot(cv)
