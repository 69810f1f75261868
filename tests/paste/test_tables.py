"""Counting, grouping, merging and `str` print what real R prints."""

import json

import pytest

import formulabench as fb
from tests.paste.test_language import IN_R

SCRIPTS = {
    "tables with NA": r"""
        table(c(1, NA, 1), useNA = "ifany"); table(a = 1:2, b = c("x", NA), useNA = "always")
        table(c(1, NA), exclude = NULL)
    """,
    "options of table": r"""
        table(1:3, exclude = 2); table(mtcars$am, mtcars$vs, dnn = c("am", "vs")); table(c(TRUE, TRUE))
        table(mtcars[8:9])
    """,
    "xtabs": r"""
        xtabs(~ cyl + am, mtcars); xtabs(breaks ~ ., warpbreaks); xtabs(~cyl, mtcars, subset = am == 1)
        xtabs(mpg ~ I(wt > 3), mtcars)
    """,
    "xtabs of sums": r"""
        xtabs(cbind(ncases, ncontrols) ~ agegp, esoph); xtabs(Ozone ~ Month, airquality)
        xtabs(~ is.na(Ozone) + Month, airquality)
    """,
    "margins": r"""
        t <- xtabs(~ cyl + am, mtcars); addmargins(t); addmargins(prop.table(t, 1), 2); margin.table(t, 2)
        marginSums(t, "cyl"); margin.table(t)
    """,
    "parts of a table": r"""
        t <- xtabs(~ cyl + am, mtcars); summary(t); t[, 1]; t["4", ]; t(t); rowSums(t)
        round(100 * proportions(t, "am"), 1); addmargins(t, 1, mean)
    """,
    "tables as data frames": r"""
        as.data.frame(table(mtcars$am)); data.frame(xtabs(~ vs + am, mtcars))
        as.data.frame(table(g = c("a", NA), useNA = "ifany"), responseName = "n")
    """,
    "tables and matrices": r"""
        as.data.frame.matrix(table(mtcars$am, mtcars$vs)); as.table(matrix(1:4, 2)); as.table(c(a = 1, b = 2))
        addmargins(table(mtcars$am))
    """,
    "ftable of a table": r"""
        t <- xtabs(~ cyl + am + vs, mtcars); ftable(t); ftable(t, row.vars = 1); ftable(vs + am ~ cyl, t)
        as.table(ftable(t))[, , 1]
    """,
    "ftable of data": r"""
        ftable(warpbreaks[2:3]); ftable(am ~ cyl + vs, mtcars); with(mtcars, ftable(am, vs))
        round(prop.table(ftable(mtcars[8:10]), 1), 2)
    """,
    "ftable with margins": r"""
        ftable(addmargins(xtabs(~ am + vs + gear, mtcars))); summary(table(mtcars$am)); cbind(table(mtcars$am))
        rev(table(mtcars$am)); names(which.max(table(mtcars$cyl)))
    """,
    "aggregate by formula": r"""
        aggregate(mpg ~ cyl + am, mtcars, mean); aggregate(cbind(mpg, log(hp)) ~ am, data = mtcars, FUN = median)
        aggregate(. ~ Species, iris, mean)
    """,
    "aggregate with arguments": r"""
        aggregate(Ozone ~ Month, airquality, quantile, probs = c(0.1, 0.9))
        aggregate(len ~ ., data = ToothGrowth, sd); aggregate(mpg ~ 1, mtcars, mean)
    """,
    "aggregate by list": r"""
        aggregate(mtcars$mpg, by = list(mtcars$cyl), FUN = mean)
        aggregate(airquality[1:2], list(m = airquality$Month), mean, na.rm = TRUE)
    """,
    "aggregate with several values": r"""
        aggregate(breaks ~ wool, warpbreaks, function(x) c(m = mean(x), n = length(x)))
        mtcars |> aggregate(mpg ~ am, "max"); aggregate(mpg ~ am, mtcars, length, subset = vs == 1)
    """,
    "aggregate with NA": r"""
        aggregate(Ozone ~ Month, airquality, length, na.action = na.pass)
        aggregate(as.matrix(cars), list(cars$speed > 9), sum); aggregate(mpg ~ am, mtcars, summary)
    """,
    "rowsum": r"""
        rowsum(mtcars$mpg, mtcars$cyl); rowsum(iris[1:2], iris$Species)
        rowsum(as.matrix(cars[1:4, ]), c(2, 1, 2, 1), reorder = FALSE)
    """,
    "reorder": r"""
        levels(with(InsectSprays, reorder(spray, count, median))); reorder(c("a", "b", "a"), c(3, 1, 2))
        levels(reorder(iris$Species, iris$Sepal.Width, decreasing = TRUE))
    """,
    "stack": r"""
        s <- stack(list(b = 1:2, a = 3)); s; levels(s$ind); stack(cars[1:2, ], select = dist)
        head(unstack(PlantGrowth), 2); unstack(s)
    """,
    "unsplit": r"""
        g <- c(2, 1, 2, 1); unsplit(split(1:4, g), g); unsplit(split(mtcars[1:4, 1:2], g), g)
    """,
    "merge": r"""
        a <- data.frame(k = c(10, 2, 2, 7), u = 1:4); b <- data.frame(k = c(2, 10, 2, 5), u = 5:8); merge(a, b, "k")
        merge(a, b, by = "k", all = TRUE); merge(a, b, by = "k", sort = FALSE); merge(a, b)
    """,
    "merge by different names": r"""
        a <- data.frame(k = c("b", "a", NA), u = 1:3); b <- data.frame(j = factor(c("c", "b", NA)), v = 4:6)
        merge(a, b, by.x = "k", by.y = "j", all.x = TRUE); merge(b, a, by.x = 1, by.y = 1, all.y = TRUE)
        merge(a[1:2, ], b[1:2, ])
    """,
    "merge by row names": r"""
        merge(mtcars[1:3, 1:2], mtcars[2:4, 3:4], by = "row.names")
        merge(mtcars[c(1, 2, 10)], data.frame(gear = 3:4, label = c("three", "four")))
    """,
    "merge by two keys": r"""
        a <- data.frame(i = c(10, 9, 9, 1), j = c("x", "y", "x", "x"), u = 1:4)
        b <- data.frame(i = c(9, 10, 9, 3), j = c("x", "x", "y", "z"), v = 1:4); merge(a, b); merge(a, b, all = TRUE)
        merge(a, b, all.x = TRUE)
    """,
    "merge with ties": r"""
        merge(mtcars[c(1, 2, 9)], aggregate(hp ~ cyl + am, mtcars, mean))
    """,
    "str of data frames": r"""
        str(iris); str(mtcars); str(esoph); str(airquality); str(cars[1:3, ])
        str(data.frame(a = letters, b = TRUE, d = as.Date("2020-01-01") + 0:25))
    """,
    "str of vectors": r"""
        str(1:3); str(1.5); str("a"); str(letters); str(c(a = 1, b = 2)); str(NULL); str(character(0))
        str(c(1e-8, 1, 123456)); str(1:12 / 7); str(c(TRUE, NA)); str(factor(c("a", NA)))
    """,
    "str of lists and arrays": r"""
        str(list(a = 1, bb = list(c = "x", d = 1:2), e = cars, f = NULL)); str(list(1, "a")); str(matrix(1:6, 2))
        str(as.matrix(mtcars)); str(table(mtcars$am)); str(scale(1:3))
    """,
    "str of the rest": r"""
        str(as.Date("2020-01-01")); str(list(a = list(b = 1)), max.level = 1); str(function(x, y) 1); str(longley)
        str(quakes); str(c(1.5, NA, 1000000)); str(warpbreaks); str(1:6 / 7); str(chickwts)
    """,
    "model.frame": r"""
        head(model.frame(log(mpg) ~ wt + factor(am), mtcars), 2); dim(model.frame(Ozone ~ ., airquality))
        model.response(model.frame(dist ~ speed, cars, speed < 8))
        nrow(model.frame(~Ozone, airquality, na.action = na.pass))
    """,
    "the order of many merged rows": r"""
        set.seed(1); a <- data.frame(k=sample(30,200,TRUE),u=1:200); b <- data.frame(k=sample(5:40,90,TRUE),v=1:90)
        for (s in c(TRUE,FALSE)) for (al in c(FALSE,TRUE)) { m <- merge(a,b,all=al,sort=s);
          print(colSums(m*seq_len(nrow(m)),na.rm=TRUE))}
    """,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(SCRIPTS[topic])
    theirs = r(IN_R.format(json.dumps(SCRIPTS[topic])))
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [line.rstrip() for line in theirs]
