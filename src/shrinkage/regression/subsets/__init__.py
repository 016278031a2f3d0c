"""Searches over subsets of columns: the best of each size, and the best at a price."""

from shrinkage.regression.subsets.best_subset import subset_path
from shrinkage.regression.subsets.l0 import l0_path

__all__ = ["l0_path", "subset_path"]
