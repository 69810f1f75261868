import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import formulabench as fb
from tests.checks import assert_close, assert_prints

INFERT = fb.data("infert")
FORMULAS = {"a": "case ~ spontaneous + induced", "b": "case ~ spontaneous + age + parity"}
IN_R = "; ".join(f"{name} <- glm({formula}, binomial, infert)" for name, formula in FORMULAS.items())
CURVES = f"{IN_R}; of <- function(m, d = infert) pROC::roc(d$case, predict(m, d, type = 'response'), direction = '<')"


@pytest.fixture
def fits():
    return {name: fb.glm(formula, INFERT, "binomial") for name, formula in FORMULAS.items()}


@pytest.mark.parametrize("name", FORMULAS)
def test_the_area_its_interval_and_the_curve_are_those_of_proc(r, fits, name):
    ours = fb.roc(fits[name], level=0.9)
    assert_close([ours.interval[0], ours.auc, ours.interval[1]], r(f"{CURVES}; c(pROC::ci.auc(of({name}), 0.9))"))
    assert_close(ours.curve["sensitivity"].to_numpy(), r(f"{CURVES}; of({name})$sensitivities"))
    assert_close(ours.curve["specificity"].to_numpy(), r(f"{CURVES}; of({name})$specificities"))
    threshold, _, sensitivity = ours.curve.iloc[3]
    assert_close((fb.fitted(fits[name]) >= threshold)[INFERT.case == 1].mean(), sensitivity)
    assert_close(fb.roc(fits).auc[name], fb.compare(fits, statistics="AUC").loc[name, "AUC"])


@pytest.mark.parametrize("alternative", ["two.sided", "less", "greater"])
def test_delongs_test_is_that_of_proc(r, fits, alternative):
    test = f"a <- of(a); b <- of(b); t <- pROC::roc.test(a, b, alternative = '{alternative}')"
    ours = fb.roc_test(fits, alternative=alternative)
    assert_close([ours.statistic, ours.p_value], r(f"{CURVES}; {test}; unname(c(t$statistic, t$p.value))"))
    theirs = r(f"{CURVES}; {test}; t$conf.int <- NULL; names(t$estimate) <- c('AUC of a', 'AUC of b'); printed(t)")
    assert_prints(ours, theirs)


def test_new_rows_are_those_complete_for_the_models_at_hand(r, fits, tmp_path):
    new = INFERT.iloc[::2].copy()
    new.loc[new.index[0], "age"] = np.nan
    code = f"{CURVES}; d <- infert[seq(3, 248, 2), ]"
    assert_close(fb.roc(fits, newdata=new).auc["b"], r(f"{code}; c(of(b, d)$auc)"))
    assert_close(fb.roc_test(fits, newdata=new).p_value, r(f"{code}; pROC::roc.test(of(a, d), of(b, d))$p.value"))
    fits["b"].save(tmp_path / "b.json")
    assert fb.roc(fb.load(tmp_path / "b.json"), newdata=new).interval == fb.roc(fits["b"], newdata=new).interval


def test_trials_and_weights_count_as_rows():
    keys = ["spontaneous", "induced"]
    cells = INFERT.groupby(keys, as_index=False).agg(yes=("case", "sum"), n=("case", "size"))
    tallies = INFERT.groupby([*keys, "case"], as_index=False).size()

    def answers(response, data, **options):
        pair = [fb.glm(f"{response} ~ {x}", data, "binomial", **options) for x in ("spontaneous + induced", "induced")]
        return [*fb.roc(pair[0]).interval, *fb.roc(pair[0]).curve["specificity"], fb.roc_test(pair).statistic]

    expected = answers("case", INFERT)
    assert_close(answers("cbind(yes, n - yes)", cells), expected)
    assert_close(answers("I(yes / n)", cells, weights="n"), expected)
    assert_close(answers("case", tallies, weights="size"), expected)


def test_fractional_weights_give_an_area_without_an_interval():
    pair = [fb.glm(formula, INFERT, "quasibinomial", weights="age / 7") for formula in FORMULAS.values()]
    found = fb.roc(pair[0])
    assert_close(found.auc, roc_auc_score(INFERT.case, fb.fitted(pair[0]), sample_weight=INFERT.age))
    assert np.isnan(found.interval).all() and "whole numbers" in str(found)
    with pytest.raises(fb.FormulaBenchError, match="whole numbers"):
        fb.roc_test(pair)


def test_rows_are_paired_by_their_labels_and_equal_rankings_do_not_differ(fits):
    shuffled = fb.update(fits["b"], data=INFERT.sample(frac=1, random_state=1))
    assert_close(fb.roc_test(fits["a"], shuffled).p_value, fb.roc_test(fits).p_value)
    assert (
        fb.roc_test(fb.glm("case ~ spontaneous", INFERT, "binomial"), fb.lm("case ~ spontaneous", INFERT)).p_value == 1
    )


def test_what_has_no_curve_is_refused(fits, cars):
    for call, cause in [
        (lambda: fb.roc(fb.lm("mpg ~ wt", cars)), "yes-or-no response, and mpg"),
        (lambda: fb.roc(fits, newdata=INFERT[INFERT.case == 1]), "both outcomes"),
        (lambda: fb.roc(fits, newdata=INFERT.drop(columns="case")), "no column 'case'"),
        (lambda: fb.roc_test(fits["a"]), "two models"),
        (lambda: fb.roc_test(fits["a"], fb.update(fits["b"], data=INFERT[1:])), "different rows"),
        (lambda: fb.roc_test(fits["a"], fb.update(fits["b"], weights="parity")), "same response and weights"),
        (lambda: fb.cross_validate(fits, k="loo", loss="auc"), "a fold that holds both"),
        (lambda: fb.cross_validate(fb.lm("mpg ~ wt", cars), loss="auc"), "yes-or-no"),
    ]:
        with pytest.raises(fb.FormulaBenchError, match=cause):
            call()


def test_the_cross_validated_area_sets_pairs_within_their_folds(fits):
    folds, table = np.arange(len(INFERT)) % 4, pd.DataFrame()
    for k in range(4):
        held = INFERT[folds == k]
        table.loc[k, "pairs"] = held.case.sum() * (1 - held.case).sum()
        for name, fit in fits.items():
            scores = fb.predict(fb.update(fit, data=INFERT[folds != k]), held).round(10)  # so that equal rows tie
            table.loc[k, name] = roc_auc_score(held.case, scores)
    found = fb.cross_validate(fits | {"none": fb.glm("case ~ 1", INFERT, "binomial")}, folds=folds, loss="auc")
    assert_close(found["AUC"].to_numpy(), [*np.average(table[["a", "b"]], axis=0, weights=table.pairs), 0.5])
    assert_close(found["se"].to_numpy()[:2], fb.roc(fits).table["se"].to_numpy(), 0.06)  # as DeLong's, nearly
    assert f"{found['AUC'].idxmax()} has the highest AUC." in found.notes
    card = fb.compare(fits, statistics="AUC", cv=5)
    assert_close(card["cv_AUC"].to_numpy(), fb.cross_validate(fits, k=5, loss="AUC")["AUC"].to_numpy())


def test_the_plot_has_each_models_curve(fits):
    found = fb.roc(fits)
    [ax] = fb.plot(found).axes
    for line, auc, text in zip(ax.lines[:2], found.auc, ax.get_legend().get_texts(), strict=True):
        x, y = line.get_xydata().T
        assert_close(-np.diff(x) @ (y[1:] + y[:-1]) / 2, auc)
        assert f"AUC {auc:.3f}" in text.get_text()
