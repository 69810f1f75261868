# The R twin of multiple_regression.py.
cars <- transform(mtcars, gearbox = factor(am, labels = c("automatic", "manual")))

alone <- lm(mpg ~ gearbox, cars)
additive <- lm(mpg ~ gearbox + wt, cars)
crossed <- lm(mpg ~ gearbox * wt, cars)
coef(alone)
summary(additive)
summary(crossed)
anova(alone, additive, crossed)
AIC(alone, additive, crossed)

centred <- lm(mpg ~ gearbox * I(wt - 3), cars)
confint(centred)

new <- data.frame(gearbox = c("automatic", "manual"), wt = 2.5)
predict(crossed, new, interval = "confidence")
predict(crossed, new, interval = "prediction")
