"""The language and its base functions print what real R prints, to the last space."""

import json

import pytest

import formulabench as fb

SCRIPTS = {
    "arguments": r"""
        f <- function(x, y = x * 2, ...) { z <- list(...); c(x, y, length(z)) }; f(1); f(y = 1, 2, 3, 4)
        (function(...) ..2)(1, 2)
    """,
    "missing arguments": r"""
        f <- function(a) { if (missing(a)) "none" else a }; f(); g <- function(b) f(b); g(); g(1)
    """,
    "recursion": r"""
        fib <- function(n) if (n < 2) n else fib(n - 1) + Recall(n - 2); fib(12)
        f <- function(n) if (n == 0) 0 else 1 + f(n - 1); f(800)
    """,
    "leaving a function": r"""
        f <- function() { on.exit(cat("bye\n")); on.exit(cat("2\n"), add = TRUE)
          for (i in 1:5) if (i == 3) return(i); 0 }
        f()
    """,
    "loops": r"""
        i <- 0; repeat { i <- i + 1; if (i > 3) break }; i; for (s in c("a", "b")) print(s)
        for (x in list(1, "a", NULL)) print(x); for (l in factor(c("u","v"))) print(l)
    """,
    "single cells": r"""
        m <- matrix(1:4, 2, dimnames = list(c("a", "b"), c("c", "d"))); m[1, 2]; m[3]
        colnames(m) <- NULL; m[1, 2]; m[3]
        array(1:8, c(2, 2, 2), list(c("a", "b"), NULL, c("c", "d")))[1, 2, 1]; array(1:2, 2, list(c("a", "b")))[2]
        c(1, NA) * 2; 0 / c(0, 1); numeric(0) + 1; (-8)^c(1 / 3, 1); coef(lm(mpg ~ 0, mtcars))
    """,
    "switch": r"""
        switch(2, "a", "b"); switch("z", a = 1); is.null(switch(4, 1)); switch("c", a = 1, 2)
        f <- function(type = c("one", "two")) match.arg(type); f(); f("tw")
    """,
    "handlers": r"""
        tryCatch(stop("a", 1), error = function(e) conditionMessage(e), finally = cat("f\n"))
        tryCatch(log(-1), warning = function(w) conditionMessage(w))
        tryCatch(as.numeric("a"), warning = function(w) "w")
        tryCatch({message("hi"); 1}, message = function(m) conditionMessage(m)); suppressWarnings({warning("x"); 2})
    """,
    "try": r"""
        r <- try(solve(matrix(0, 2, 2)), silent = TRUE); inherits(r, "try-error")
        tryCatch(stopifnot(1 > 2), error = function(e) conditionMessage(e))
        tryCatch(warning("w"), condition = function(c) class(c))
    """,
    "pipes": r"""
        1:3 |> rev() |> sum(); mtcars |> lm(mpg ~ wt, data = _) |> coef(); c(a = 1) |> _[["a"]]; 4 |> (\(x) x^2)()
        NULL %||% 2
    """,
    "operators as functions": r"""
        `%+%` <- function(a, b) paste(a, b); "a" %+% "b" %+% "c"; `+`(1, 2); sapply(list(1:2, 3:4), `[`, 2)
        sapply(1:2, "-"); Reduce(`+`, 1:4, accumulate = TRUE)
        Reduce(function(a, b) paste(a, b), letters[1:3], right = TRUE); Filter(Negate(is.na), c(a = 1, b = NA))
    """,
    "sapply and its relatives": r"""
        sapply(1:3, function(i) c(a = i, b = i^2)); sapply(c("x", "y"), nchar); sapply(list(), length)
        sapply(1:2, function(i) list(i)); sapply(1:2, seq_len); vapply(1:2, function(i) i * 2, numeric(1))
        mapply(function(a, b) a + b, c(u = 1, v = 2), 3:4); Map(`*`, 1:2, 3)
    """,
    "apply and outer": r"""
        m <- matrix(1:6, 2, dimnames = list(c("a", "b"), NULL)); apply(m, 1, sum); apply(m, 2, range)
        apply(m, c(1, 2), function(x) x * 2); apply(m, 1, function(r) r / sum(r)); sweep(m, 2, colSums(m), "/")
        outer(1:3, 1:2); outer(c(a=1,b=2), c(x=1,y=2), "+"); t(1:2); rowMeans(m)
    """,
    "groups": r"""
        tapply(mtcars$mpg, mtcars$cyl, mean); tapply(warpbreaks$breaks, warpbreaks[2:3], sum); split(1:6, c(1, 2))
        split(cars[1:4, ], cars$speed[1:4]); tapply(1:4, list(c(1,1,2,2), c(1,2,1,1)), sum)
    """,
    "by, ave and rapply": r"""
        by(warpbreaks$breaks, warpbreaks$wool, mean); by(mtcars, mtcars[8:9], function(d) coef(lm(mpg ~ wt, d)))
        sapply(by(cars, cars$speed > 9, colMeans), round); ave(1:4, c(1, 1, 2, NA)); ave(c(a = 1, b = 3))
        ave(1:4, c("a", "b", "a", "b"), FUN = cumsum); rapply(list(a = 1, b = list(2L, "x")), sqrt, "numeric")
        rapply(iris[1:2, 4:5], function(x, k) x * k, "numeric", how = "replace", k = 2)
    """,
    "replicate and do.call": r"""
        set.seed(1); replicate(2, rnorm(2)); replicate(3, sample(5, 1)); do.call(paste, list("a", "b", sep = "-"))
        do.call("sum", as.list(1:4)); do.call(cbind, list(a = 1:2, b = 3:4))
        Vectorize(function(a, b = 2) if (a > 1) a else b)(1:3)
    """,
    "sprintf": r"""
        sprintf("%5.2f|%-8s|%03d|%e|%%|%+.1f|%5s", pi, "ab", 7L, 12345.678, 2, TRUE); sprintf("%d items", 1:2)
        sprintf("%s", c(1.5, 1/3, 1e5, NA)); sprintf("%2$s %1$s", "a", "b"); sprintf("%*d", 5, 42L)
        sprintf("%d", NA); sprintf("%.2f", c(NA, Inf, NaN)); sprintf("%g", 1e-5)
    """,
    "format": r"""
        format(1234567.891, big.mark = ","); format(c(1, 10, 100)); format(pi, digits = 3); format(2, nsmall = 2)
        format(TRUE); format(c("a", "bbb")); format(1e-10); format(1e6, scientific = FALSE)
        format(123.456, scientific = TRUE); format(NA); format("a", width = 5); format(c(a = 1.5))
        format(0.000012345, digits = 2); format(as.Date("2020-03-04"), "%d/%m/%Y"); format(-1.5); format(NULL)
    """,
    "formatC": r"""
        formatC(3.14159, digits = 2, format = "f"); formatC(42, width = 8, flag = "0")
        formatC(1234567, big.mark = ",", format = "d"); formatC(c(1.5, 1e-5), format = "e", digits = 1)
        formatC("a", width = -4); prettyNum(1234567, big.mark = ","); formatC(3.14159); toString(1:3)
    """,
    "text": r"""
        toupper(letters[1:2]); substr("abcdef", 2, 4); substring("abc", 1:3, 1:3); nchar(c("ab", NA, ""))
        strsplit(c("a b", "c"), " "); strsplit("abc", ""); strsplit("a.b", ".", fixed = TRUE); trimws(" a ")
        startsWith("abc", "a"); strrep("-", 3); rev(strsplit("a,b,", ",")[[1]]); nchar(123)
    """,
    "patterns": r"""
        gsub("[aeiou]", "", "banana"); sub("(a)(n)", "\\2\\1", "banana"); grepl("^b", c("ba", "ab", NA))
        grep("a", c("b", "a"), value = TRUE); gsub("[[:space:]]+", "_", "a  b"); gsub("\\.", "", "a.b")
        gsub("", "-", "abc"); gsub("b*", "X", "abc"); gsub("(\\w)(\\w*)", "\\U\\1\\L\\2", "ab cD", perl = TRUE)
        regmatches("a12b3", gregexpr("[0-9]+", "a12b3")); gsub("$", "x", "a"); gsub("[\\s]", "", "a s", perl=TRUE)
        gsub("[^[:alnum:]]", "", "a-b]"); gsub("\\b", "|", "a b", perl=TRUE)
    """,
    "paste and cat": r"""
        paste(1:2, c("a", NA), NULL, sep = "_"); paste(character(0), collapse = "+"); paste0("a", character(0))
        paste(list(1:2, "a")); paste(factor(c("u", "v")), 1.50); paste(c(a=1))
        cat(1e5, 100000L, 1/3, NA, TRUE, NULL, "a", factor("z"), "\n"); cat("a", "b", sep = ""); cat("\n")
        cat(1:3, sep = "\n"); writeLines("x"); print("a", quote = FALSE); noquote("b")
    """,
    "sorting and sets": r"""
        sort(c(b = 2, a = NA, c = 1)); sort(c("B", "a", "C"), decreasing = TRUE); order(c(1, 1, 2), c(3, 2, 1))
        rank(c(2, 2, 1)); rev(list(1, "a")); duplicated(c(1, 1, NA, NA)); union(1:2, 2:3)
        intersect(c("a", "b"), "b"); setdiff(1:4, 2); match(c("b", "z"), letters[1:3]); tabulate(c(1, 3, 3))
        sort(table(mtcars$cyl)); sort(factor(c("b", "a"))); order(c(1,NA,3), decreasing=TRUE)
    """,
    "sequences": r"""
        seq(0, 1, 0.25); seq(10, 1, by = -3); seq(5); seq(2, 11, length.out = 4); seq_len(0)
        rep(c("a", "b"), times = c(2, 1)); rep(1:2, each = 2, length.out = 5); class(seq(1, 10, by = 2))
        class(seq(1L, 10L, by = 2L)); diff(c(1, 4, 9), differences = 2); cumprod(1:4); head(letters, -23)
        tail(1:10, 3); append(1:3, 9, 1); rev(NULL); choose(5, 2); combn(4, 2)
    """,
    "classes": r"""
        class(1); class(1L); class("a"); class(NULL); class(sum); class(matrix(1)); class(factor(1)); class(y ~ x)
        class(quote(a)); class(quote(a + b)); class(cars); class(glm(am ~ wt, binomial, mtcars)); typeof(1:2 / 1L)
        typeof(1L + TRUE); class(table(1)); class(as.Date("2020-01-01") + 1); mode(list())
        class(summary(lm(dist ~ speed, cars))); class(anova(lm(dist ~ speed, cars)))
    """,
    "NA and NaN": r"""
        0/0; c(1, NA, NaN, Inf); is.nan(c(NA, 0/0)); NA_integer_; sqrt(-1); 5 %/% 0; 5L %/% 0L; -5 %% 3
        max(c(1, NA)); max(character(0) == "a", 1); min(c("b", "a")); sum(NULL); mean(numeric(0))
        range(c(3, 1, NA), na.rm = TRUE); any(NA, TRUE); all(logical(0)); xor(TRUE, NA); NA && FALSE
        as.integer("3.7"); as.logical(c("T", "no")); 1e-300; 123456789012; 0.1 + 0.2; 1e5 + 0.1; c(1e-8, 1); 100000
        1e15; TRUE + TRUE
    """,
    "lists": r"""
        x <- list(a = 1, b = list(c = 2, d = list()), 3); x; x$b$c <- NULL; x$z; x[["e"]] <- "n"; str <- names(x)
        str; unlist(list(a = 1:2, b = list(c = 3, 4), 5)); x[c("a", "q")]; list(NULL)
        list(m = matrix(1:4, 2), f = factor("a"), d = cars[1:2, ]); setNames(1:2, c("a", "b"))
        modifyList(list(a = 1), list(b = 2))
    """,
    "arrays": r"""
        a <- array(1:12, c(2, 3, 2)); a; a[2, , ]; dim(a[, , 1, drop = FALSE]); apply(a, 3, sum); aperm(a)[, , 1]
        table(mtcars$am, mtcars$vs, mtcars$gear)[, , 1]; with(mtcars, table(am, vs, gear))
    """,
    "linear algebra": r"""
        m <- matrix(c(2, 1, 1, 3), 2); solve(m); solve(m, 1:2); det(m); eigen(m); chol(m); crossprod(m, 1:2)
        diag(2); diag(m); diag(c(a = 1, b = 2)); 1:2 %*% 1:2; m %*% 1:2; upper.tri(m); svd(m)$d; diag(m) <- 0; m
        m[cbind(1:2, 2:1)]; which(m > 0, arr.ind = TRUE); kronecker(diag(2), m); eigen(cor(mtcars[1:4]))$vectors
        norm(m, "F")
    """,
    "printing matrices": r"""
        matrix(c("a", "bb", NA, "c"), 2); matrix(c(TRUE, NA), 1); matrix(1:40 * 1000.5, 2)
        matrix(list(1, "a", 1:3, NULL), 2); matrix(0, 0, 3); cbind(a = 1:2, b = c("x", "y"))
        rbind(1:2, c(a = 3, b = 4)); tail(matrix(1:24, 12), 2); noquote(matrix(letters[1:4], 2))
        scale(matrix(1:4, 2)); matrix(1:4, 2, dimnames = list(r = c("a", "b"), c = c("x", "y")))
    """,
    "replacing in data frames": r"""
        d <- data.frame(x = 1:3, g = c("a", "b", NA)); d$n[2:3] <- 5; d; names(d)[2] <- "h"
        d$f <- factor(c("u", "v", "u")); levels(d$f) <- c("U", "V"); d[d$x > 1, "n"] <- 0; d; d[c(1, 1, NA), ]
        d[0, ]; d[, 0]; d[[1]][2] <- 9L; d[-1, c("x", "f")]; sapply(d, class); d[5, ] <- list(1L, "z", 2, "U"); d
        print(d, row.names = FALSE)
    """,
    "joining data frames": r"""
        d <- cars[1:3, ]; d[] <- lapply(d, as.character); d$speed; rownames(d) <- c("a", "b", "c"); d["b", ]
        t(cars[1:2, ]); as.list(cars[1:2, ]); cbind(cars[1:2, ], z = 0); rbind(cars[1:2, ], c(1, 2))
        rbind(cars[5:6, ], data.frame(dist = 1, speed = 2)); cars[1:2, ] * 2; cars[1:2, ] > 3; round(trees[1:2, ])
        within(cars[1:2, ], {a <- 1; b <- a + dist}); is.null(cars$zzz); unlist(cars[1, ])
        do.call(rbind, split(cars[1:4, ], c(1, 1, 2, 2))); head(mtcars, 3)
    """,
    "matrices in data frames": r"""
        d <- cars[1:3, ]; d$z <- scale(d$dist); d; d$m <- matrix(1:6, 3); d; data.frame(a = 1:2, m = matrix(1:4, 2))
        data.frame(x = c(a = 1, b = 2)); data.frame(); data.frame(1:2, `a b` = 3)
        as.data.frame(list(a = 1, b = "x")); data.frame(d = as.Date("2020-01-01") + 0:1); colnames(d)[1] <- "s"
        dim(d); lapply(cars, mean); data.matrix(iris[c(1, 51), 4:5]); as.matrix(iris[1:2, 4:5])
    """,
    "factors": r"""
        f <- factor(c("lo", "hi", "lo"), levels = c("lo", "hi")); f; as.integer(f); f[2]; f[2, drop = TRUE]
        levels(f)[1] <- "L"; table(f); c(f, f); f == "L"; ifelse(f == "L", 1, 0); cut(1:5, 2); factor(1:40)
        factor(character(0)); ordered(1:2); unclass(f); summary(f); relevel(f, "hi"); nlevels(f)
        interaction(1:2, c("a", "b")); factor(c(a = "x")); levels(f) <- list(Z = c("L", "hi")); f
    """,
    "methods": r"""
        print.money <- function(x, ...) cat("$", format(unclass(x), nsmall = 2), "\n")
        x <- structure(5, class = "money"); x; list(x); area <- function(s, ...) UseMethod("area")
        area.default <- function(s, ...) 0; area.sq <- function(s, ...) s$a^2 + NextMethod()
        area(structure(list(a = 2), class = "sq")); area(1); summary.money <- function(object, ...) "mine"
        summary(x); `+.money` <- function(e1, e2) "plus"; x + 1; length.money <- function(x) 9L; length(x)
        structure(1:2, foo = "a"); structure(list(a = 1), class = "z")
    """,
    "environments": r"""
        e <- new.env(); assign("a", 1, envir = e); e$b <- 2; ls(e); get("a", e); exists("zz"); local({a <- 5; a})
        f <- function() parent.frame(); identical(f(), globalenv()); mget(c("a", "b"), envir = e)
        `second<-` <- function(x, value) { x[2] <- value; x }; y <- 1:3; second(y) <- 9L; y
        for (i in 1:2) assign(paste0("v", i), i); v2
    """,
    "code as data": r"""
        f <- function(x) deparse(substitute(x)); f(a + b); quote(f(x, 1))[[1]]; eval(parse(text = "1 + 2")); k <- 2
        bquote(x^.(k)); expression(a^2, b); eval(quote(speed[1]), cars); all.vars(y ~ log(x) + z); (y ~ x + z)[[3]]
        deparse(c(1, 2)); deparse(1:3); dput(list(a = 1L, b = "x")); g <- function(...) match.call(); g(1, b = 2)
        as.character(y ~ x); substitute(a + b, list(a = 1)); eval(call("sum", 1, 2)); length(y ~ x)
        dput(factor("a")); paste(y ~ x)
    """,
    "types": r"""
        identical(c(a = 1), c(a = 1)); identical(1L, 1); all.equal(1, 1 + 1e-10); all.equal(1, 1.1)
        isTRUE(all.equal(1:2, c(1, 2))); is.numeric(1L); is.vector(matrix(1)); vector("list", 2); character(2)
        integer(0); logical(2); as.vector(matrix(1:4, 2)); attributes(matrix(1:2)); x <- 1:4; dim(x) <- c(2, 2); x
        x <- 1:2; length(x) <- 3; x; lengths(list(a = 1:2)); .Machine$double.eps; month.abb[1]; var(trees)
        anyNA(airquality)
    """,
    "filling in place": r"""
        x <- numeric(3); y <- x; for (i in 1:3) { x[i] <- i; z <- x; x[i] <- -i }; x; y; z; l <- vector("list", 2)
        l[[1]] <- l; l[[2]] <- 1; k <- l; l[[2]] <- 2; k[[2]]; m <- matrix(0, 2, 2)
        for (i in 1:2) { m[i, i] <- 1; r <- m[i, ] }; m; f <- function() x[1] <<- 100; f(); x
    """,
    "options": r"""
        was <- options(digits = 4, scipen = 0, width = 60); pi; options(scipen = 10); 1e10; old <- options(foo = 1)
        getOption("foo"); print(pi, digits = 3); 1:30 * 1.5; c(alpha = 1, beta = 2, gamma = 3)[rep(1:3, 6)]; letters
        summary(c(1, 5, NA)); quantile(1:5); invisible(1); (invisible(2)); capture.output(1:2); options(was)
    """,
    "models inside functions": r"""
        f <- function(x) x^2; m <- lm(mpg ~ f(wt), mtcars); coef(m); predict(m, data.frame(wt = 3))
        fit <- function(d, w = NULL) lm(mpg ~ wt, d, weights = w); coef(fit(mtcars)); coef(fit(mtcars, mtcars$hp))
        fits <- lapply(1:2, function(k) lm(mpg ~ poly(hp, k), mtcars)); coef(update(fits[[2]], . ~ . + wt))
        coef(do.call(lm, list(mpg ~ wt, mtcars, weights = mtcars$hp))); m$call; head(m$model, 2)
        coef(lm(breaks ~ tension, warpbreaks, contrasts = list(tension = contr.sum(3)))); contr.treatment(3)
        contr.helmert(3); round(contr.poly(3), 3); g <- function(...) lm(...); coef(g(mpg ~ wt, data = mtcars))
    """,
}
IN_R = "capture.output(source(exprs = parse(text = {}), print.eval = TRUE, echo = FALSE))"


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(SCRIPTS[topic])
    theirs = r(IN_R.format(json.dumps(SCRIPTS[topic])))
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [line.rstrip() for line in theirs]


def test_magrittrs_pipes():
    s = fb.run_r("""
        a <- 1:4 %>% rev %>% head(2) %>% { . * 2 }; b <- 2 %>% seq(1, ., by = 0.5); c <- cars %$% cor(speed, dist)
        d <- 1:2; d %<>% rev %>% c(0); e <- 4 %T>% sqrt() %>% (function(x) x + 1)""")
    assert [s[name].tolist() for name in "abd"] == [[8, 6], [1, 1.5, 2], [2, 1, 0]]
    assert (round(s["c"], 4), s["e"]) == (0.8069, 5)


def test_a_frame_keeps_its_index_through_a_script(cars):
    dated = cars.set_index(cars.index.rename("model")).head(3)
    s = fb.run_r("d$z <- 1:3; d <- d[-1, ]; r <- resid(lm(mpg ~ 1, d))", {"d": dated})
    assert s["d"].index.equals(dated.index[1:]) and s["r"].index.name == "model" and s["d"]["z"].tolist() == [2, 3]
