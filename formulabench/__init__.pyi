# The public names. `__init__.py` reads this list, and imports each when it is first used.

from .comparison.criteria import AIC as AIC, BIC as BIC, AICc as AICc
from .comparison.scorecard import best as best, compare as compare, verdict as verdict
from .comparison.statistics import add_statistic as add_statistic
from .comparison.trends import trend_analysis as trend_analysis
from .comparison.vuong import vuong as vuong
from .datasets import data as data, read_data as read_data
from .design.new_data import as_assigned as as_assigned, as_raw as as_raw
from .diagnostics.assumptions import bgtest as bgtest, bptest as bptest, ncvTest as ncvTest, resettest as resettest
from .diagnostics.binned import binned_residuals as binned_residuals
from .diagnostics.collinearity import vif as vif
from .diagnostics.discrimination import roc as roc, roc_test as roc_test
from .diagnostics.dispersion import dispersiontest as dispersiontest
from .diagnostics.durbin_watson import dwtest as dwtest
from .diagnostics.frequencies import confusion as confusion
from .diagnostics.influence import (
    cooks_distance as cooks_distance,
    covratio as covratio,
    dfbeta as dfbeta,
    dfbetas as dfbetas,
    dffits as dffits,
    hatvalues as hatvalues,
    rstandard as rstandard,
    rstudent as rstudent,
)
from .diagnostics.outliers import influence_measures as influence_measures, outliers as outliers
from .diagnostics.tidiers import augment as augment, glance as glance, tidy as tidy
from .effects.contrasts import contrast as contrast, pairs as pairs
from .effects.datagrid import datagrid as datagrid
from .effects.margins import (
    avg_comparisons as avg_comparisons,
    avg_predictions as avg_predictions,
    avg_slopes as avg_slopes,
)
from .effects.means import emmeans as emmeans, emtrends as emtrends
from .effects.tukey import TukeyHSD as TukeyHSD
from .errors import FormulaBenchError as FormulaBenchError, FormulaBenchWarning as FormulaBenchWarning
from .inference.accessors import (
    coef as coef,
    coefficients as coefficients,
    deviance as deviance,
    df_residual as df_residual,
    extractAIC as extractAIC,
    fitted as fitted,
    fitted_values as fitted_values,
    formula as formula,
    logLik as logLik,
    model_matrix as model_matrix,
    nobs as nobs,
    predict as predict,
    resid as resid,
    residuals as residuals,
    sigma as sigma,
    summary as summary,
    update as update,
    vcov as vcov,
    weights as weights,
)
from .inference.anova import anova as anova, drop_in_deviance as drop_in_deviance
from .inference.coefficients import coeftest as coeftest, confint as confint, confint_default as confint_default
from .inference.delta_method import deltaMethod as deltaMethod
from .inference.linear_hypothesis import linearHypothesis as linearHypothesis
from .inference.model_tests import lrtest as lrtest, waldtest as waldtest
from .inference.partial_tests import Anova as Anova
from .inference.sandwich import NeweyWest as NeweyWest, vcovCL as vcovCL, vcovHC as vcovHC
from .inference.single_terms import add1 as add1, drop1 as drop1
from .kinds import fit_model as fit_model
from .kinds.additive.fit import gam as gam
from .kinds.analysis_of_variance import aov as aov
from .kinds.box_cox import boxcox as boxcox
from .kinds.elastic_net.fit import cv_glmnet as cv_glmnet, glmnet as glmnet
from .kinds.gaussian_process import gp as gp
from .kinds.generalized import glm as glm
from .kinds.linear import lm as lm
from .kinds.mixed.components import VarCorr as VarCorr, fixef as fixef, isSingular as isSingular, ranef as ranef
from .kinds.mixed.generalized import glmer as glmer, glmer_nb as glmer_nb
from .kinds.mixed.linear import lmer as lmer
from .kinds.negative_binomial import glm_nb as glm_nb
from .kinds.newton.beta import betareg as betareg
from .kinds.newton.firth import logistf as logistf
from .kinds.newton.multinomial import multinom as multinom
from .kinds.newton.ordinal import nominal_test as nominal_test, polr as polr
from .kinds.newton.two_part import hurdle as hurdle, zeroinfl as zeroinfl
from .kinds.nonlinear.fit import nls as nls
from .kinds.quantile import rq as rq
from .kinds.radial_basis import rbf as rbf
from .kinds.ridge_regression import ridge as ridge
from .kinds.robust import rlm as rlm
from .kinds.statsmodels.conversion import from_statsmodels as from_statsmodels, to_statsmodels as to_statsmodels
from .kinds.trends.curves import trend as trend
from .kinds.two_stage.fit import two_stage as two_stage
from .kinds.two_stage.lists import lmList as lmList, nlsList as nlsList
from .models import Fit as Fit
from .models.families import (
    Gamma as Gamma,
    binomial as binomial,
    gaussian as gaussian,
    inverse_gaussian as inverse_gaussian,
    negative_binomial as negative_binomial,
    poisson as poisson,
    power as power,
    quasi as quasi,
    quasibinomial as quasibinomial,
    quasipoisson as quasipoisson,
    tweedie as tweedie,
)
from .paste import load_ipython_extension as load_ipython_extension, run_r as run_r
from .plots import (
    avPlots as avPlots,
    binnedplot as binnedplot,
    coefplot as coefplot,
    crPlots as crPlots,
    multiplot as multiplot,
    plot as plot,
    plot_contour as plot_contour,
    plot_fits as plot_fits,
    plot_predicted as plot_predicted,
    plot_residuals as plot_residuals,
    plot_scorecard as plot_scorecard,
    rootogram as rootogram,
    termplot as termplot,
)
from .reports import model_table as model_table, report as report
from .resampling.boot import cv_glm as cv_glm
from .resampling.cross_validation import cross_validate as cross_validate
from .rng import rnorm as rnorm, runif as runif, sample as sample, set_seed as set_seed
from .search.averaging import model_avg as model_avg
from .search.bootstrap import stability as stability
from .search.dredging import dredge as dredge
from .search.results import get_models as get_models
from .search.stepwise import step as step
from .search.subsets import regsubsets as regsubsets
from .search.templates import template as template
from .tables import (
    Table as Table,
    export as export,
    to_html as to_html,
    to_latex as to_latex,
    to_markdown as to_markdown,
    to_text as to_text,
)
from .workbench import Workbench as Workbench, load as load
