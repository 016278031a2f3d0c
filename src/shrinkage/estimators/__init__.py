"""Thin scikit-learn faces on the path functions."""

from shrinkage.estimators.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
from shrinkage.estimators.ridge import LinearRegression, Ridge, RidgeCV

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"]
