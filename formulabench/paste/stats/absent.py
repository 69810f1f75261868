"""Functions that courses use and a script lacks, each with what to use in its place."""

from formulabench.rlang.calls import PLOT, refuse

refuse("pcr plsr", "use cv.glmnet() with alpha = 0, or lm() on the components that prcomp() gives", draws=True)
refuse("validationplot", "use plot() of cv.glmnet()", writes=(PLOT,))
refuse("boxTidwell", "estimate the powers with nls(), as in y ~ a + b * x^k")
refuse("dummy.coef", "use emmeans() for the means, and contrast() for the effects")
refuse("bootMer", "use confint() for profile intervals, or simulate() and update()", draws=True)
refuse("leveragePlots mmps marginalModelPlots ceresPlots", "use avPlots() or crPlots()", writes=(PLOT,))
refuse("tab_model tbl_regression", "use modelsummary() or tidy()")
refuse("dcast", "use pivot_wider()")
refuse("princomp", "use prcomp()")
refuse("data.table as.data.table fread", "use data.frame() or read.csv(), with subset() or dplyr's verbs")
refuse("histogram densityplot levelplot", "use ggplot(), coplot() or image()", draws=True)
refuse("train trainControl", "use cross_validate() or cv.glm()", draws=True)
refuse("coxph survreg survfit Surv", "use statsmodels' PHReg or SurvfuncRight in Python")
refuse("arima arima.sim auto.arima", "use statsmodels' ARIMA in Python, or lm() with NeweyWest()", draws=True)
refuse("plm felm feols", "use lm() with factor() for the fixed effects, and vcovCL()")
refuse("ivreg", "use statsmodels' IV2SLS in Python")
refuse("rpart tree randomForest gbm knn lda qda", "fit scikit-learn's estimator with fit_model() in Python", draws=True)
refuse("skim", "use summary(), or summarise() by groups")
