"""Scripts print what real R prints."""

import json

import pytest

import formulabench as fb

SCRIPTS = {
    "vectors": """
        1:70 / 7; c("a", NA); factor(c("b", "a", NA)); c(TRUE, NA); numeric(0); NULL; 1e5; if (FALSE) 1; (y <- 2)
        x <- c(a = 1, b = 2); x["c"] <- 5; x; x[5]; x[-1]; x[["b"]]; unname(x); x * 2; ifelse(x > 1, "big", "small")
        sort(x, decreasing = TRUE); which.max(x); which(x > 1); rev(x); c(k = x, 3); cumsum(x); 5 -> z; z
        quantile(1:9, c(.025, .5)); unique(c(3, 1, 3)); signif(pi, 3)
        gl(2, 2, 6, labels = c("a", "b")); gl(3, 1); dim(unique(mtcars[8:9]))
        list(a = 1, b = list(c = "x", 2)); paste0("m", 1:2, collapse = "+"); cat("a", 1 / 3, TRUE, "\\n")""",
    "frames": """
        d <- airquality; nrow(d[d$Ozone > 100, ]); head(subset(d, Ozone > 100, select = c(Ozone, Wind:Temp)), 3)
        d$Ozone[is.na(d$Ozone)] <- mean(d$Ozone, na.rm = TRUE); d[is.na(d)] <- 0; d[4:6, ]; tail(d, 2)
        d$Month <- factor(d$Month, labels = c("May", "Jun", "Jul", "Aug", "Sep")); levels(d$Month)[1] <- "Mai"
        names(d)[2] <- "sun"; d$Day <- NULL; d[2, "Wind"] <- 99; d[1:2, ]; d[["Wind"]][1:3]; d[1:2, 1, drop = FALSE]
        head(transform(d, hot = Temp > 80), 2); seq_along(d)
        d[order(-d$Temp, d$Wind), ][1:2, ]; dim(na.omit(airquality)); mtcars["Valiant", 1:3]; colMeans(trees)
        out <- data.frame(); for (i in 1:2) out <- rbind(out, data.frame(i, s = paste0("m", i))); out
        expand.grid(a = 1:2, b = c("y", "x")); levels(droplevels(iris[1:60, ])$Species)""",
    "adding rows": """
        d <- data.frame(x = 1:2, g = c("a", "b")); d[3, ] <- list(7, "c"); d[5, "x"] <- 0; d
        out <- data.frame(k = numeric(), v = numeric()); for (i in 1:2) out[nrow(out) + 1, ] <- c(i, i / 4); out
        m <- mtcars[1:2, 1:2]; m[3, ] <- 0; m""",
    "fields have no gaps, and normal intervals": """
        m <- lm(Ozone ~ Wind, airquality, na.action = na.exclude); length(resid(m)); mean(abs(m$resid))
        length(m$fitted); confint.default(m); Anova(m, white.adjust = TRUE)[1, "F"]
        linearHypothesis(m, "Wind = -5", white.adjust = "hc1")$F
        unname(coef(lm.ridge(mpg ~ wt + hp, mtcars, lambda = 2))); unname(coef(lm.ridge(mpg ~ wt + am, mtcars)))""",
    "matrices": """
        A <- matrix(1:12, 3); A[c(1, 3), -1]; A[1, ]; A[2, 2] <- 0; A[A > 10] <- -1; t(A); sum(A); A * 1:3
        rbind(a = c(x = 1, y = 2), b = 3:4); cbind(1:2, n = c(3.5, 4)); scale(trees[1:3, 1:2])[, 1]
        colMeans(A); data.frame(A); as.data.frame(A); as.matrix(1:2); cbind(A, k = 0)""",
    "summaries of data": """
        with(warpbreaks, table(wool, tension)); table(mtcars$cyl); table(airquality$Ozone > 50, airquality$Month)
        prop.table(table(mtcars$am, mtcars$vs), 1); table(mtcars$am, mtcars$vs) / 32
        table(iris[1:60, 5, drop = FALSE]); colSums(table(mtcars$am, mtcars$vs))
        cor(trees); cor(cars$speed, cars$dist); summary(airquality$Ozone); summary(iris[4:5])""",
    "reading": """
        read.table(text = "a b\\nr1 1 x\\nr2 2 y"); read.table(text = "1 2 # note\\n3 4")
        d <- read.csv(text = "a b,1x,a b,,if\\n1,,T,x,?\\n,y,F,NA,2", na.strings = c("?", "NA")); d; is.na(d)
        read.table(text = "a b\\n1 1 TRUE\\n2 2 NA")["2", ]; read.csv(text = "a,b\\n 1,TRUE\\n,false")
        read.csv(text = "a,a,id,x,t\\nTrue,true,1_2, 1,T\\nFalse,NA,1_3,,\\nTrue,false,2_1,Inf,F")
        read.csv2(text = "id;x\\nu;1,5\\nv;2", row.names = 1)
        levels(read.csv(text = "g\\nb\\nA\\na", stringsAsFactors = TRUE)$g)""",
    "distributions": """
        pchisq(300, 2, lower = FALSE); pf(3, 2, 20); 2 * pt(-3.36, df = 24); qt(c(.025, .975), 24); qnorm(.1, sd = 2)
        pnorm(c(a = 1), 3); qchisq(.95, 1:2); qf(.05, df2 = 9, df1 = 2, lower.tail = FALSE)""",
    "random numbers": """
        set.seed(3); sample(c("a", "b"), 5, rep = TRUE, prob = c(.7, .3)); rnorm(2, sd = 3); sample(c(a = 1, b = 2))
        RNGversion("3.5.3"); set.seed(1); sample(20, 3); set.seed(2); sample(20, 3)
        RNGkind(sample.kind = "Rejection"); set.seed(2); sample(20, 3)""",
    "a linear model": """
        m <- lm(mpg ~ wt + hp, mtcars); m; summary(m); coef(summary(m)); summary(m)$coef[, 4]; summary(m)$adj.r.sq
        m$df; m$coef["hp"]; confint(m, 2:3); sqrt(diag(vcov(m))); anova(m)$`Pr(>F)`; anova(m)[1, "F value"]; logLik(m)
        predict(m, data.frame(wt = 2:3, hp = 100), int = "pred"); predict(m, list(wt = 3, hp = 90), se = TRUE)
        which.max(hatvalues(lm(dist ~ speed, cars))); extractAIC(m); head(model.matrix(m), 2); vif(m)""",
    "where a formula finds its names": """
        w <- mtcars$carb; wt <- 0; coef(m <- lm(mpg ~ wt, mtcars, weights = w)); coef(lm(mtcars$mpg ~ mtcars$hp))
        coef(lm(abs(resid(m)) ~ fitted(m))); coef(lm(mpg ~ hp, mtcars, weights = 1 / fitted(m)^2, subset = -(1:2)))
        X <- as.matrix(trees[, 1:2]); y <- trees$Volume; coef(lm(y ~ X)); coef(lm(y[1:9] ~ X[1:9, 1]))
        with(cars, coef(lm(dist ~ speed))); attach(cars); m <- lm(dist ~ speed); detach(cars)
        predict(m, data.frame(speed = 9)); other <- mtcars[32:1, ]; coef(lm(mpg ~ other$hp, mtcars))
        for (v in c("wt", "hp")) print(coef(lm(as.formula(paste("mpg ~", v)), mtcars)))""",
    "update sees the data as it is now": """
        d <- cars; m <- lm(dist ~ speed, d); d <- d[-1, ]; d$z <- d$speed^2; update(m, . ~ . + z)
        coef(update(m, subset = speed > 9)); update(y ~ x, ~ . + z)""",
    "generalized models": """
        g <- glm(am ~ wt, binomial, mtcars); summary(g); with(g, pchisq(null.deviance - deviance, 1, lower = FALSE))
        summary(g, dispersion = 2)
        exp(cbind(OR = coef(g), confint.default(g))); round(confint(g, "wt"), 1)
        for (l in c("probit", "cloglog")) print(round(AIC(glm(am ~ wt, binomial(link = l), mtcars)), 3))
        coef(glm(breaks ~ wool, quasi(link = log, variance = "mu"), warpbreaks, control = glm.control(maxit = 50)))
        coef(lm(breaks ~ wool + tension, warpbreaks, contrasts = list(wool = contr.sum, tension = "contr.helmert")))
        round(glm.nb(breaks ~ wool, warpbreaks)$theta, 2); contrasts(iris$Species)""",
    "tests": """
        m <- lm(sr ~ ., LifeCycleSavings); bptest(m); dwtest(m)$p.value; resettest(m, power = 2); bgtest(m, 2)
        coeftest(m, vcovHC, type = "HC1"); coeftest(m, vcov = sandwich(m)); linearHypothesis(m, "pop15 = pop75")
        Anova(m); drop1(m, test = "F"); b <- boxcox(m, seq(0, 2, .25), plotit = FALSE); b$x[which.max(b$y)]""",
    "comparing and searching": """
        fits <- list(); for (i in 1:2) fits[[i]] <- lm(mpg ~ poly(wt, i), mtcars); AIC(fits[[1]], fits[[2]])
        a <- lm(mpg ~ 1, mtcars); s <- step(a, list(upper = ~ wt + hp + drat), trace = 0)
        anova(a, s); update(s, ~ . - hp)
        all <- regsubsets(Fertility ~ ., swiss); summary(all)$adjr2; coef(all, which.min(summary(all)$bic))
        set.seed(1); cv.glm(cars, glm(dist ~ speed, data = cars), K = 5)$delta
        coef(rlm(stack.loss ~ ., stackloss, psi = psi.bisquare))""",
}
IN_R = """for (p in c("boot", "car", "leaps", "lmtest", "MASS", "sandwich")) library(p, character.only = TRUE)
capture.output(source(exprs = parse(text = {}), local = TRUE, print.eval = TRUE, echo = FALSE))"""


def squeezed(lines):
    return [" ".join(line.split()) for line in lines if line.strip()]


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(SCRIPTS[topic])
    assert squeezed(capsys.readouterr().out.splitlines()) == squeezed(r(IN_R.format(json.dumps(SCRIPTS[topic]))))
