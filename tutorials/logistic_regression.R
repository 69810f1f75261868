# The R twin of logistic_regression.py.
flowers <- subset(iris, Species != "setosa")
flowers$virginica <- flowers$Species == "virginica"

sepal <- glm(virginica ~ Sepal.Length, binomial, flowers)
summary(sepal)
exp(0.1 * cbind(ratio = coef(sepal), confint.default(sepal))[2, ])
predict(sepal, data.frame(Sepal.Length = c(5.5, 6.25, 7)), type = "response")

both <- update(sepal, . ~ . + Sepal.Width)
petal <- update(both, . ~ . + Petal.Length)
anova(sepal, both, petal, test = "Chisq")
table(called = fitted(petal) > 0.5, virginica = flowers$virginica)

grouped <- glm(cbind(ncases, ncontrols) ~ agegp + alcgp, binomial, esoph)
drop1(grouped, test = "Chisq")
