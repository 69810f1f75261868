# The R twin of diagnostics.py.
library(car)
library(lmtest)
library(sandwich)

straight <- lm(Volume ~ Girth + Height, trees)
plot(straight)
resettest(straight)
logged <- lm(log(Volume) ~ log(Girth) + log(Height), trees)
resettest(logged)
coef(logged)

savings <- lm(sr ~ pop15 + pop75 + dpi + ddpi, LifeCycleSavings)
influence <- data.frame(leverage = hatvalues(savings), residual = rstudent(savings), cook = cooks.distance(savings))
head(influence[order(-influence$cook), ], 3)
without <- update(savings, data = LifeCycleSavings[rownames(LifeCycleSavings) != "Libya", ])
cbind(all = coef(savings), without = coef(without))
vif(savings)

stopping <- lm(dist ~ speed, cars)
bptest(stopping)
coeftest(stopping, vcov = vcovHC(stopping))
