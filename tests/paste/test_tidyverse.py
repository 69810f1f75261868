"""dplyr, tidyr, readr and their relatives print what they print in real R.

To record again, `RSCRIPT` must be an R that has these packages and broom.
"""

import json

import pytest

import formulabench as fb

SET_UP = """
for (name in c("dplyr", "tidyr", "readr", "forcats", "tibble", "purrr", "stringr")) library(name, character.only = TRUE)
was <- options(width = 80)
d <- tibble(g = c("b", "a", "B", NA, "a", "b"), f = factor(c("u", "v", "u", "w", NA, "u"), c("w", "v", "u", "z")),
            x = c(2.5, NA, 1, 4, 1, 7), k = c(3L, 1L, 2L, 2L, 5L, 4L))
mtcars <- datasets::mtcars + 0; cars <- datasets::cars + 0
few <- head(mtcars[c("mpg", "cyl", "wt", "am")])
"""
SCRIPTS = {
    "numbers in a tibble": r"""
        as_tibble(mtcars); group_by(as_tibble(iris), Species); tibble(); filter(as_tibble(iris), FALSE)
        tibble(a = c(1.5, NA, -1234.567, 0.001234, 0, 100), b = c("a", NA, "", "x y", " z", "q"), l = NA, i = c(1:5,
               NA),
               `a b` = c(1e-20, 1, 2, 3e5, NA, Inf), d = as.Date("2020-01-01") + 0:5)
        tibble(a = c(10.001, 2.5, 3, 99.99, 0.1), b = c(1e6, 123456789, 1, 2, 3), c = c(1e15, 1, 2, 3, 4),
               d = c(0.00001234, 0.5, 1, 2, 3), e = c(1.23e-10, 0.5, 1e-3, 0, -2), f = c(NaN, 1, 2, 3, -Inf),
               g = c(1.0001, 1.1, 0.99999, 12.10, 0.1 + 0.2))
    """,
    "wide tibbles": r"""
        as_tibble(matrix(1:120, 3, dimnames = list(NULL, paste0("column", 1:40)))); print(as_tibble(cars), n = 2)
        tibble(t = strrep("abcdefghij", 10), x = 1); glimpse(d); glimpse(group_by(iris, Species)); rowwise(d)
        tibble(l = list(1:3, "a"), m = list(lm(mpg ~ wt, mtcars), tibble(a = 1)), n = list(mtcars, NULL))
    """,
    "making tibbles": r"""
        tibble(x = 1:3, y = x^2, z = "a"); tribble(~a, ~b, "x", 1, "y", NA); as_tibble(few, rownames = "car")
        d[, "x"]; d[2:3, ]; d[[2, "k"]]; d[2, 4, drop = TRUE]; class(d); as.data.frame(d[5:6, ]); rownames(na.omit(d))
        rownames_to_column(few); column_to_rownames(tibble(rowname = c("p", "q"), v = 1:2)); rowid_to_column(d)
        enframe(c(a = 1, b = 2)); deframe(d[c("k", "x")]); add_row(d, k = 9L); as_tibble(1:2); d$y <- 1; d
    """,
    "filter and arrange": r"""
        filter(d, x > 1, k < 5); filter(few, cyl == 6); filter(cars, speed > 23); d |> filter(x == max(x), .by = g)
        d %>% group_by(g) %>% filter(n() > 1); arrange(d, g, desc(x)); arrange(d, desc(g)); arrange(d, f, -k)
        arrange(few, wt); d %>% group_by(g) %>% arrange(k, .by_group = TRUE); drop_na(d); drop_na(d, x)
        filter(d, if_any(c(g, x), is.na)); filter(d, if_all(where(is.numeric), ~ .x > 1)); filter(d, between(k, 2, 3))
        distinct(d, g); distinct(d, f, .keep_all = TRUE); distinct(few, am, cyl); distinct(d, big = k > 2)
    """,
    "slices": r"""
        slice(d, 2:3, 9); slice(d, -1); d %>% group_by(g) %>% slice(n()); slice_head(d, n = 2)
        slice_tail(d, prop = 0.4)
        slice_head(d, n = -4); slice_min(d, x); slice_max(d, x, n = 2); slice_min(d, k, n = 2, with_ties = FALSE)
        slice_max(d, x, by = g); top_n(d, 2, x); top_n(d, -1)
        set.seed(1); slice_sample(d, n = 3); sample_n(few, 2); sample_frac(d, 0.5); sample_n(group_by(d, g), 1)
        slice_sample(d, prop = 1, replace = TRUE); slice_sample(d, n = 2, weight_by = k); runif(1)
    """,
    "select": r"""
        one <- d[1, ]; select(one, k, g); select(one, -g, -k); select(one, f:k, -x); select(one, !c(g, f))
        v <- c("x", "g")
        select(one, all_of(v)); select(one, any_of(c("k", "no")), everything()); select(one, new = x, 1:2, "k")
        select(one, -(g:f)); select(one, where(is.numeric) & !k); select(one, last_col()); select(group_by(one, g), x)
        names(select(iris, starts_with("sepal") | ends_with("Width")))
        names(select(iris, contains("."), -matches("^P")))
        rename(group_by(one, g), h = g); rename_with(one, toupper); relocate(one, k); relocate(one, g, .after = x)
        pull(d, x); pull(d); pull(d, -2); pull(d, k, g); select_if(one, is.numeric); select(few, mpg); select(one, -1)
    """,
    "mutate": r"""
        mutate(d, y = x * 2, z = y + k, x = NULL); mutate(few, r = mpg / wt, .before = 1); transmute(d, k, k + 1)
        d %>% group_by(g) %>% mutate(m = mean(k), i = row_number(), f = first(f)); mutate(d, s = sum(k), .by = f)
        k <- 10
        mutate(d, y = .data$k + .env$k, z = .data[["x"]] * !!k); d %>% rowwise() %>% mutate(m = max(c_across(x:k)))
        d %>% group_by(g) %>% mutate(z = as.numeric(scale(k, scale = FALSE))) %>% ungroup()
        by <- function(data, group, v) data %>% group_by({{ group }}) %>% summarise(m = mean({{ v }} * 2))
        by(d, f, k); name <- "k"; filter(d, !!sym(name) > 3)
    """,
    "summarise": r"""
        d %>% group_by(g) %>% summarise(n = n(), x = mean(x, na.rm = TRUE), twice = 2 * x); summarise(few, mean(mpg))
        mtcars %>% group_by(cyl, am) %>% summarize(m = mean(mpg), s = sd(mpg)); summarise(d, k = max(k), .by = g)
        d %>% group_by(big = k > 2, f) %>% summarise(n = n_distinct(g), .groups = "drop"); summarise(d[0, ], n = n())
        d[0, ] %>% group_by(g) %>% summarise(m = sum(x)); reframe(d, q = range(k), .by = f)
        count(d, g); count(d, f, sort = TRUE); count(few, cyl, am); count(d, g, wt = x, name = "w"); count(d)
        tally(group_by(d, g)); add_count(d, g); count(count(d, g), n); count(group_by(d, g), f)
        group_vars(group_by(d, g))
        mtcars %>% group_by(am) %>% summarise(slope = coef(lm(mpg ~ wt))[2], r = cor(mpg, wt))
        m <- lm(mpg ~ wt, mtcars); broom::tidy(m) %>% filter(p.value < 0.05) %>% mutate(low = estimate - std.error)
    """,
    "across": r"""
        mutate(d, across(where(is.numeric), ~ .x * 2)); summarise(group_by(iris, Species), across(1:2, mean))
        summarise(few, across(c(mpg, wt), list(m = mean, s = sd))); mutate(d, across(x:k, log, .names = "log_{.col}"))
        summarise(group_by(d, g), across(everything(), \(v) sum(is.na(v)))); mutate(d, s = rowSums(pick(x, k)))
        mutate_if(d, is.character, as.factor)
        mutate_at(d, vars(x, k), ~ . + 1); summarise_all(few, mean); summarise_at(d, c("x", "k"), mean, na.rm = TRUE)
        summarise_if(group_by(d, g), is.numeric, list(lo = min, hi = max)); summarise_at(d, "k", list(lo = min))
    """,
    "vectors": r"""
        x <- d$x; if_else(x > 2, "big", "small"); if_else(x > 2, x, NA, 0); if_else(x > 2, d$f, NA); coalesce(x, 0)
        case_when(x < 2 ~ "low", x < 5 ~ d$g, TRUE ~ "high"); case_when(x > 2 ~ 1L); case_when(x > 2 ~ x, .default = 0)
        na_if(x, 1); recode(d$g, a = "A"); recode(d$f, u = "v", z = "Z")
        recode(d$k, `1` = "one", .default = "more"); lag(x); lead(x, 2, 0); lag(x, order_by = d$k); first(x); last(d$g)
        nth(x, -2); nth(x, 9); min_rank(x); dense_rank(desc(x)); row_number(x); ntile(x, 3); ntile(1:10, 4)
        n_distinct(x, na.rm = TRUE)
    """,
    "joins": r"""
        e <- tibble(g = c("a", "c", NA, "a"), x = 1:4); left_join(d, e, by = "g")
        inner_join(d, e, "g", suffix = c("", "2"))
        right_join(d, e, by = "g"); full_join(d, e, by = "g"); semi_join(d, e, "g"); anti_join(d, e, join_by(g))
        left_join(d, e); left_join(d, e, by = c(k = "x")); left_join(few, e, join_by(cyl == x))
        bind_rows(d[1:2, ], e); bind_rows(one = e[1, ], two = e[2, ], .id = "from"); bind_rows(list(few[1, ], few[2, ]))
        bind_rows(c(a = 1, b = 2), c(b = 3)); bind_cols(e, z = 4:1); bind_cols(e, e)
        bind_rows(d[1, 2], tibble(f = "new"))
    """,
    "pivots": r"""
        long <- pivot_longer(d[1:3, ], x:k); long; pivot_wider(long)
        pivot_longer(few[1:2, ], -cyl, names_to = "v", values_to = "y")
        w <- tibble(id = 1:2, a_1 = c(1, NA), a_2 = 3:4, b_1 = 5:6)
        pivot_longer(w, -id, names_to = c(".value", "t"), names_sep = "_")
        pivot_longer(w, a_1:a_2, names_prefix = "a_", names_transform = list(name = as.integer), values_drop_na = TRUE)
        pivot_longer(w, -id, names_to = c("v", "t"), names_pattern = "(.)_(.)")
        pivot_wider(count(mtcars, cyl, gear), names_from = gear, values_from = n, values_fill = 0L, names_prefix = "g")
        pivot_wider(mtcars, id_cols = cyl, names_from = am, values_from = c(mpg, wt), values_fn = mean,
               names_sort = TRUE)
        g <- gather(w, key, value, -id); g; spread(g, key, value); gather(few[1, ])
        gather(w, "k", "v", 2:3, na.rm = TRUE)
    """,
    "tidyr": r"""
        replace_na(d, list(g = "none", x = 0, f = "z")); fill(d, g, x); fill(d, f, .direction = "up")
        expand_grid(a = 2:1, b = c("x", "y")); crossing(a = c(2, 1, 2), f = d$f)
        s <- separate(tibble(v = c("a-1", "b-2", NA), z = 0), v, c("p", "q"), convert = TRUE); s
        separate(tibble(v = "abc"), v, c("p", "q"), 1); n <- nest(group_by(d, g)); n
        unnest(n, data)
        nest(few, data = -cyl)
        mtcars %>% nest(.by = am) %>% mutate(m = map(data, ~ lm(mpg ~ wt, .x)), b = map_dbl(m, ~ coef(.x)[2]))
    """,
    "forcats": r"""
        f <- d$f; fct_relevel(f, "u"); fct_relevel(f, "w", after = Inf); fct_relevel(f, sort); fct_rev(f); fct_infreq(f)
        fct_inorder(d$g); fct_drop(f); fct_reorder(f, d$k); fct_reorder(fct_drop(f), d$k, max, .desc = TRUE)
        as_factor(d$g)
        fct_recode(f, U = "u", U = "w", NULL = "v"); fct_collapse(f, vw = c("v", "w"), other_level = "rest")
        fct_na_value_to_level(f, "none"); fct_expand(f, "y")
        g <- factor(rep(letters[1:6], c(9, 5, 2, 2, 1, 1))); table(fct_lump(g, 2)); table(fct_lump_n(g, 3))
        table(fct_lump_n(g, 5)); table(fct_lump_n(g, -1))
    """,
    "readr": r"""
        read_csv(I("a,b,,a,d,n\n1, x ,T,007,2020-01-02,\"1,234\"\n2.5,,false,1,,5\n"))
        csv <- I("a b,c\n1,x\n?,y\n3,x\n")
        read_csv(csv); read_csv(csv, na = "?"); read_csv(csv, col_types = "if")
        read_csv(csv, col_names = FALSE, skip = 1)
        read_csv(csv, col_types = cols(c = col_factor(c("y", "x"))), n_max = 2)$c; read_csv(csv, col_select = c)
        read_csv(csv, col_names = c("p", "q")); read_csv2(I("a;b\n1,5;x.y\n")); read_tsv(I("a\tb\n1\tNA\n"))
        read_delim(I("a|b\n1|2\n"), "|"); read_table(I("a  b\n 1 2\n")); parse_number(c("$1,200.5", "7%", NA))
    """,
    "purrr and stringr": r"""
        map(1:2, ~ .x * 2); map_dbl(few, mean); map_chr(d, class); map_int(list(1:2, 1), length)
        map2_dbl(1:2, 3:4, `+`)
        map_dbl(list(list(a = 1), list(a = 2)), "a"); map_dfr(c(p = 1, q = 2), ~ tibble(v = .x), .id = "id")
        s <- c("ab12", NA, " c  d"); str_detect(s, "\\d"); str_replace(s, "[a-c]", "_"); str_remove_all(s, " ")
        str_to_upper(s)
    """,
    "groups outlast base R's functions": r"""
        g <- group_by(d, g); h <- g; names(h)[1] <- "h"; tally(h); colnames(h)[1] <- "i"; tally(h); tally(rbind(g, g))
        tally(cbind(g, z = 1)); tally(transform(g, z = 1)); tally(subset(g, k > 2)); tally(na.omit(g)); tally(g[3:4])
        g$g <- "one"; tally(g); tally(as.data.frame(g))
    """,
    "a model for each group": r"""
        by_cyl <- group_by(mtcars, cyl); do(by_cyl, broom::tidy(lm(mpg ~ wt, data = .)))
        group_modify(by_cyl, ~ broom::tidy(lm(mpg ~ wt, data = .x))); do(by_cyl[1:3], head(., 1))
        by_cyl %>% nest() %>% mutate(t = map(data, ~ broom::tidy(lm(mpg ~ wt, .x)))) %>% unnest(t) %>% select(-data)
        by_cyl %>% mutate(r = resid(lm(mpg ~ wt))) %>% pull(r) %>% unname() %>% head()
    """,
    "preparing data for a model": r"""
        air <- as_tibble(airquality); fit <- function(data, formula) print(coef(lm(formula, data)))
        air %>% group_by(Month) %>% mutate(c = Ozone - mean(Ozone, na.rm = TRUE), l = lag(Temp)) %>% fit(c ~ l)
        air %>% mutate(h = case_when(Ozone > 50 ~ "Peak", Ozone > 20 ~ "mid", TRUE ~ "low")) %>% fit(Temp ~ h)
        air %>% mutate(h = cut(Ozone, c(0, 20, 50, 200))) %>% count(h) %>% mutate(p = n / sum(n))
        iris %>% mutate(Species = fct_reorder(Species, Sepal.Width, mean)) %>% fit(Sepal.Length ~ Species)
        iris %>% filter(Species != "setosa") %>% fit(Sepal.Length ~ Species)
        mtcars %>% group_by(am) %>% mutate(f = factor(gear)) %>% fit(mpg ~ f)
        mtcars %>% mutate(across(c(wt, hp), scale)) %>% fit(mpg ~ wt + hp)
        cars %>% filter(speed > 22) %>% lm(dist ~ speed, .) %>% resid()
        set.seed(1); all <- mutate(cars, id = row_number()); anti_join(all, sample_frac(all, 0.8), by = "id")$id
    """,
}
IN_R = """local(suppressWarnings(suppressMessages(capture.output(
    source(exprs = parse(text = {}), local = TRUE, print.eval = TRUE, echo = FALSE)))))"""


@pytest.mark.parametrize("topic", SCRIPTS)
def test_the_printout_is_rs(r, capsys, topic):
    fb.run_r(script := SET_UP + SCRIPTS[topic] + "options(was)")
    theirs = r(IN_R.format(json.dumps(script)))
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == [line.rstrip() for line in theirs]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("mutate(cars, z = 1:2)", "must have 50 values or one"),
        ("filter(cars, speed = 4)", "Did you mean speed == 4"),
        ("summarise(cars, range(speed))", "reframe"),
        ("left_join(cars, tibble(speed = '4'))", "numbers and text"),
        ("group_by(iris, Species, .drop = FALSE)", "not supported"),
        ("mutate(cars, z = 1, .keep = 'none')", ".keep"),
        ("do(group_by(cars, speed), m = lm(dist ~ 1, .), head(.))", "all have names"),
        ("expand_grid(a = 1:1e5, b = 1:1e5)", "50,000,000"),
    ],
)
def test_mistakes_and_limits(script, words):
    with pytest.raises(fb.FormulaBenchError, match=words):
        fb.run_r(script)
