"""The lasso, ridge and elastic net, as in R's glmnet."""
