"""Greedy selection: matching pursuit, and stepwise regression in both directions."""

from shrinkage.regression.greedy.omp import omp_path
from shrinkage.regression.greedy.stepwise import stepwise_path

__all__ = ["omp_path", "stepwise_path"]
