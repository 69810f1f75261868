"""Bindings for lme4 and lmerTest."""

from typing import Any

import numpy as np
import pandas as pd

import formulabench as fb
from formulabench.errors import one_of
from formulabench.inference.kenward_roger import KenwardRoger
from formulabench.inference.partial_tests import read_type
from formulabench.inference.random_terms import ranova
from formulabench.kinds import as_fit
from formulabench.kinds.mixed.components import Components, components_grid
from formulabench.kinds.mixed.group_effects import ByGroup, Ranef
from formulabench.models.abilities import Multilevel, needing
from formulabench.paste.delegating import delegate, standing_for, to_option
from formulabench.paste.session import Session
from formulabench.rlang.calls import binder, method, refuse
from formulabench.rlang.classes import expose
from formulabench.rlang.coercion import strings
from formulabench.rlang.conversion import from_frame, from_matrix, to_r, to_user
from formulabench.rlang.environments import Arguments, Environment
from formulabench.rlang.limits import Refusal
from formulabench.rlang.values import number
from formulabench.rlang.vectors import List, list_of
from formulabench.tables import render

bind = binder("Mixed models")
expose(Ranef, "ranef.mer")
expose(ByGroup, "coef.mer")
expose(Components, "VarCorr.merMod")

bind("fixef fixed.effects", "object")(delegate(fb.fixef))
bind("VarCorr", "x")(delegate(fb.VarCorr))
bind("isSingular", "x")(delegate(fb.isSingular))
bind("ranova rand", "model reduce.terms")(delegate(ranova))
bind("lmerControl glmerControl lmeControl glmmTMBControl", "?...")(lambda: None)  # the search here needs no tuning
refuse("gls", "fit independent errors with lm(), and a correlation within groups with lmer()")
refuse("profile", "use confint()")
refuse("getME", "use fixef(), ranef(), VarCorr() or model.matrix()")


def _mixed(model: Any) -> Multilevel:
    return needing(Multilevel, as_fit(model), "This")


bind("isREML", "x")(lambda x: _mixed(x).REML)
bind("ngrps", "object")(lambda object: pd.Series(fb.summary(_mixed(object)).ngrps))
bind("REMLcrit", "object")(lambda object: -2 * fb.logLik(_mixed(object)))


@bind("ranef random.effects", "object ?condVar ?postVar")
def ranef(object: Any) -> Any:
    """`postVar` is there for a factor with one effect. `as.data.frame` has the errors of any."""
    out = to_r(effects := fb.ranef(object))
    for table, errors in zip(out.values, effects.errors.values(), strict=True):
        if errors.shape[1] == 1:
            table.attributes = {**table.attributes, "postVar": to_r(errors.to_numpy().reshape(1, 1, -1) ** 2)}
    return out


def _at_level(level: Any, fit: Multilevel) -> dict[str, Any]:
    """nlme counts the grouping factors whose effects a prediction has."""
    if level is None or number(level) == len(fit.groupings):
        return {}
    if number(level) != 0:
        raise Refusal("level is 0 for no random effects, or the number of grouping factors for all. Use re.form =.")
    return {"re.form": np.nan}


@method("predict", "Multilevel", "object newdata level ...")
def _predict(
    session: Session, env: Environment, object: Any, dots: Arguments, newdata: Any = None, level: Any = None
) -> Any:
    if any(name and "interval".startswith(name) for name, _ in dots):
        more = {} if level is None else {"level": level}
    else:
        more = _at_level(level, object)
    given = [(None, object), (None, newdata), *dots, *((name, to_r(x)) for name, x in more.items())]
    return session.functions["predict"](given, session, env)


@method("fitted", "Multilevel", "object level")
def _fitted(object: Any, level: Any = None) -> Any:
    return fb.predict(object, type="response", re_form="NA") if _at_level(level, object) else fb.fitted(object)


@method("residuals", "Multilevel", "object type scaled")
@method("resid", "Multilevel", "object type scaled")
def _residuals(object: Any, type: str | None = None, scaled: bool = False) -> Any:
    return fb.residuals(object, type) / (fb.sigma(object) if scaled else 1)


@method("deviance", "Multilevel", "object REML")
def _deviance(object: Any, REML: bool = True) -> float:
    return -2 * object.log_likelihood if object.REML and not REML else fb.deviance(object)


@method("Anova", "Multilevel", "mod type test.statistic vcov.")
def _wald_tests(session: Session, env: Environment, mod: Any, **given: Any) -> Any:
    """car's default is the chi-squared test, and its F test is Kenward and Roger's."""
    if to_option(given.get("test_statistic")) == "F" and "vcov" not in given:
        return KenwardRoger(mod).wald_tests(read_type(to_option(given.get("type")) or 2, 2))
    return delegate(fb.Anova)(session, env, mod=mod, **{"test_statistic": to_r("Chisq")} | given)


@bind("KRmodcomp", "largeModel smallModel")
def kr_modcomp(session: Session, env: Environment, large_model: Any, small_model: Any) -> Any:
    small, large = sorted(map(_mixed, (large_model, small_model)), key=lambda fit: fit.rank)
    fb.anova(small, large)  # which refuses models that cannot be compared
    return KenwardRoger(large if large.REML else session.built_in("update", env, large, REML=True)).against(small)


@bind("refitML", "x")
def refit_ml(session: Session, env: Environment, x: Any) -> Any:
    return session.built_in("update", env, x, REML=False) if _mixed(x).REML else x


@to_r.register(Components)
def _covariances(table: Components) -> List:
    """A matrix for each term, with R's attributes."""
    matrices = {}
    for group, covariance in table.matrices().items():
        sd = pd.Series(np.sqrt(np.diag(covariance)), covariance.index)
        more = {"stddev": to_r(sd), "correlation": from_matrix(covariance / np.outer(sd, sd))}
        matrices[group] = from_matrix(covariance).having(more)
    sigma = table["sdcor"][table["var1"].isna()].tolist() or [1.0]
    return standing_for(table, list_of(matrices.values(), matrices).having({"sc": to_r(sigma)}))


@method("as.data.frame", "VarCorr.merMod ranef.mer", "x ?...")
@method("data.frame", "VarCorr.merMod ranef.mer", "x")
def _as_frame(x: Any) -> List:
    if x.origin is None:
        raise Refusal("This needs all that ranef() or VarCorr() gave, unchanged.")
    frame = pd.DataFrame(x.origin if isinstance(x.origin, pd.DataFrame) else x.origin.to_frame()).reset_index(drop=True)
    if "grp" in frame and "condval" in frame:  # as in R, the levels are in the order of the effects
        frame["grp"] = pd.Categorical(frame["grp"], frame.drop_duplicates("grp").sort_values("condval")["grp"])
    return from_frame(frame)


@method("print", "VarCorr.merMod", "x digits comp ?...", silent=True)
def _print_components(x: Any, digits: int = 5, comp: Any = None) -> Any:
    variances = any("Variance".startswith(each) for each in strings(comp))
    print(render.text(components_grid(to_user(x), variances, digits)))
    return x


@bind("dotplot qqmath", "x ?...")
def dotplot(x: Any) -> Any:
    if not hasattr(effects := to_user(x), "errors"):
        raise Refusal("Of lattice's plots, there is only that of ranef(). Draw data with plot() or ggplot().")
    return fb.plot(effects)


@method("confint", "Multilevel", "object parm level method ?oldNames ?signames ?quiet ?nsim")
def _confint(object: Any, parm: Any = None, level: float = 0.95, method: str = "profile") -> Any:
    if one_of("method", method, ["profile", "Wald", "boot"]) == "boot":
        raise Refusal('There are no bootstrap intervals of a mixed model. Use method = "profile".')
    fixed, wanted = list(fb.fixef(object).index), to_option(parm)
    wanted = fixed if isinstance(wanted, str) and wanted == "beta_" else wanted
    by_name = wanted is None or isinstance(np.ravel(wanted)[0], str)
    if not by_name and method == "Wald":
        raise Refusal('Name the coefficients in parm, or give "beta_" for all.')
    table = fb.confint(
        object, wanted if by_name else None, level, method=method, df=np.inf if method == "Wald" else None
    )
    return from_matrix(table if by_name else table.iloc[np.ravel(wanted).astype(int) - 1])
