"""Duality gaps and KKT checks. They judge coefficients, and know nothing of how they were found."""

from shrinkage.numerics.arrays import EPS, Flags, Floats

# A computed zⱼᵀr is known to ROUNDING·‖zⱼ‖ times the length of the terms that r was summed from.
ROUNDING = 8 * EPS
KKT_TOLERANCE = 1e-6


def is_proved(gap: Floats, kkt: Floats, tol: float) -> Flags:
    return (gap <= tol) & (kkt <= max(tol, KKT_TOLERANCE))
