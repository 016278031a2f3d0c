"""Choosing a step of a path by resampling."""

from shrinkage.selection.cross_validation import cross_validate
from shrinkage.selection.result import CrossValidation

__all__ = ["CrossValidation", "cross_validate"]
