"""The lasso and the elastic net."""

from shrinkage.regression.lasso.path import lasso_path

__all__ = ["lasso_path"]
