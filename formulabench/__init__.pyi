# The public names. `__init__.py` reads this list, and imports each when it is first used.

from .comparison import (
    AIC as AIC,
    BIC as BIC,
    AICc as AICc,
    add_statistic as add_statistic,
    anova as anova,
    best as best,
    compare as compare,
    cross_validate as cross_validate,
    cv_glm as cv_glm,
    drop_in_deviance as drop_in_deviance,
    trend as trend,
    trend_analysis as trend_analysis,
    verdict as verdict,
)
from .datasets import data as data, read_data as read_data
from .diagnostics import (
    Anova as Anova,
    add1 as add1,
    augment as augment,
    bgtest as bgtest,
    bptest as bptest,
    coeftest as coeftest,
    confint as confint,
    confint_default as confint_default,
    cooks_distance as cooks_distance,
    covratio as covratio,
    dfbeta as dfbeta,
    dfbetas as dfbetas,
    dffits as dffits,
    drop1 as drop1,
    dwtest as dwtest,
    glance as glance,
    hatvalues as hatvalues,
    influence_measures as influence_measures,
    linearHypothesis as linearHypothesis,
    outliers as outliers,
    resettest as resettest,
    rstandard as rstandard,
    rstudent as rstudent,
    tidy as tidy,
    vcovCL as vcovCL,
    vcovHC as vcovHC,
    vif as vif,
)
from .errors import FormulaBenchError as FormulaBenchError, FormulaBenchWarning as FormulaBenchWarning
from .models import (
    Fit as Fit,
    Gamma as Gamma,
    binomial as binomial,
    coef as coef,
    coefficients as coefficients,
    deviance as deviance,
    df_residual as df_residual,
    extractAIC as extractAIC,
    fitted as fitted,
    fitted_values as fitted_values,
    formula as formula,
    from_statsmodels as from_statsmodels,
    gaussian as gaussian,
    glm as glm,
    glm_nb as glm_nb,
    inverse_gaussian as inverse_gaussian,
    lm as lm,
    logLik as logLik,
    model_matrix as model_matrix,
    negative_binomial as negative_binomial,
    nobs as nobs,
    poisson as poisson,
    power as power,
    predict as predict,
    quasi as quasi,
    quasibinomial as quasibinomial,
    quasipoisson as quasipoisson,
    resid as resid,
    residuals as residuals,
    sigma as sigma,
    summary as summary,
    to_statsmodels as to_statsmodels,
    tweedie as tweedie,
    update as update,
    vcov as vcov,
    weights as weights,
)
from .models.boxcox import boxcox as boxcox
from .models.kinds import gp as gp, ridge as ridge, rlm as rlm, rq as rq
from .paste import load_ipython_extension as load_ipython_extension, run_r as run_r
from .plots import (
    coefplot as coefplot,
    multiplot as multiplot,
    plot as plot,
    plot_fits as plot_fits,
    plot_predicted as plot_predicted,
    plot_residuals as plot_residuals,
    plot_scorecard as plot_scorecard,
)
from .reports import model_table as model_table, report as report
from .rng import rnorm as rnorm, runif as runif, sample as sample, set_seed as set_seed
from .search import (
    dredge as dredge,
    get_models as get_models,
    model_avg as model_avg,
    regsubsets as regsubsets,
    stability as stability,
    step as step,
    template as template,
)
from .storage import load as load
from .tables import (
    Table as Table,
    export as export,
    to_html as to_html,
    to_latex as to_latex,
    to_markdown as to_markdown,
    to_text as to_text,
)
from .workbench import Workbench as Workbench
