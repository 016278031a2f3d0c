"""Truncated SVD and Robust PCA."""

from shrinkage.lowrank.result import Decomposition, LowRank, StagedCertificate
from shrinkage.lowrank.robust import robust_pca
from shrinkage.lowrank.truncated import low_rank

__all__ = ["Decomposition", "LowRank", "StagedCertificate", "low_rank", "robust_pca"]
