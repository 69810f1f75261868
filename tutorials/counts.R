# The R twin of counts.py. The deaths are from Doll and Hill's study of British doctors.
doctors <- data.frame(
  age = rep(c(40, 50, 60, 70, 80), 2),
  smoker = rep(c("no", "yes"), each = 5),
  deaths = c(2, 12, 28, 28, 31, 32, 104, 206, 186, 102),
  years = c(18790, 10673, 5710, 2585, 1462, 52407, 43248, 28612, 12663, 5317)
)
exp(coef(glm(deaths ~ smoker, poisson, doctors)))
rates <- glm(deaths ~ smoker + factor(age) + offset(log(years)), poisson, doctors)
summary(rates)
pchisq(deviance(rates), df.residual(rates), lower.tail = FALSE)
fading <- update(rates, . ~ . + I((smoker == "yes") * (age - 40) / 10))
anova(rates, fading, test = "Chisq")
predict(fading, data.frame(smoker = c("no", "yes"), age = 50, years = 100000), type = "response")

plain <- glm(breaks ~ wool + tension, poisson, warpbreaks)
sum(residuals(plain, "pearson")^2) / df.residual(plain)
quasi <- update(plain, family = quasipoisson)
summary(quasi)

library(MASS)
negbin <- glm.nb(breaks ~ wool + tension, warpbreaks)
round(negbin$theta, 3)
AIC(plain, negbin)
