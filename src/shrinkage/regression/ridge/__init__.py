"""Ridge regression, whose limit at a penalty of zero is least squares."""

from shrinkage.regression.ridge.path import ridge_path

__all__ = ["ridge_path"]
