"""Whether the lasso could have picked the right columns: conditions, odds and resampling."""

from shrinkage.recovery.certification import certify
from shrinkage.recovery.conditions import alpha_window, irrepresentable
from shrinkage.recovery.planner import rows_needed
from shrinkage.recovery.primal_dual import witness
from shrinkage.recovery.probability import recovery_probability
from shrinkage.recovery.stability import stability_selection

__all__ = [
    "alpha_window",
    "certify",
    "irrepresentable",
    "recovery_probability",
    "rows_needed",
    "stability_selection",
    "witness",
]
