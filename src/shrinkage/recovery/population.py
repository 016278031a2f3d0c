"""What new rows would look like, as far as a signed support cares.

A sample's own a = C₂₁C₁₁⁻¹s is too spread out: with many columns its largest entry is mostly
sampling error. So a, and the correlations in C₁₁, are shrunk by as much as that error explains.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from shrinkage import inputs
from shrinkage.design import Design, Moments, make_design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Flags, Floats, ratio
from shrinkage.recovery.noise import GradientNoise
from shrinkage.recovery.support import Support

# The chance, over all columns together, of taking sampling error for structure.
_FALSE_ALARM = 1e-3
_LEAST_SPARE_ROWS = 5
_ASYMMETRY = 1e-8


class Population(NamedTuple):
    """root: R with RᵀR = C₁₁. leverage, errors: a, and its standard errors.
    proved: the columns whose |aⱼ| ≥ 1 beyond sampling error, as flags.
    noise, noise_scale: draws from N(0, C₂₂ − C₂₁C₁₁⁻¹C₁₂) are their product.
    """

    root: Floats
    leverage: Floats
    errors: Floats
    proved: Flags
    noise: GradientNoise
    noise_scale: float


def design_of_covariance(covariance: Any, pilot: Design | None, standardize: Any) -> Design:
    """A design whose C is the given matrix, with the pilot's names."""
    names = None if pilot is None else pilot.setup.names
    matrix, own_names = inputs.matrix(covariance, names)
    size = matrix.shape[1] if pilot is None else pilot.n_columns
    if inputs.is_sparse(matrix) or matrix.shape != (size, size) or not size:
        raise InputError(
            f"covariance has shape {matrix.shape}, but X has {size} columns. Give a dense matrix "
            "with a row and a column for each."
        )
    inputs.require_finite(matrix, "covariance")
    lengths = np.sqrt(np.abs(matrix.diagonal()))
    correlations = matrix / np.outer(*[np.where(lengths > 0, lengths, 1)] * 2)
    slack = _ASYMMETRY * len(matrix)
    if np.abs(correlations - correlations.T).max() > _ASYMMETRY or (
        np.linalg.eigvalsh(correlations)[0] < -slack
    ):
        raise InputError(
            "covariance must be symmetric and positive semi-definite. Check its entries, and that "
            "its rows and columns are in the order of X."
        )
    zeros = np.zeros(len(matrix) + 1)
    moments = Moments(1.0, len(zeros), zeros, zeros, np.pad(matrix, (0, 1)), own_names or names)
    return make_design(moments, None, True, standardize)


def known(support: Support) -> Population:
    leverage = support.line().leverage
    return Population(
        support.triangle, leverage, np.zeros(len(leverage)), np.abs(leverage) >= 1,
        GradientNoise(support), 1.0,
    )  # fmt: skip


def estimated(support: Support) -> Population:
    """For Gaussian rows aⱼ is a contrast in the regression of column j on the support."""
    design, rows = support.design, support.design.n_observations
    spare = rows - design.setup.fit_intercept - len(support.columns)
    if spare < _LEAST_SPARE_ROWS:
        raise InputError(
            f"{rows} rows are too few to estimate a covariance around {len(support.columns)} true "
            "columns. Use more rows, or pass covariance=."
        )
    noise, leverage = GradientNoise(support), support.line().leverage
    errors = noise.spreads * math.sqrt(support.signs @ support.direction / spare)
    reach = -stdtrit(spare, _FALSE_ALARM / 2 / design.n_columns)
    proved = np.abs(leverage) - reach * errors >= 1

    noisy = np.flatnonzero(errors)
    norms = design.norms[noisy]
    shrunk, spread = _shrunk(leverage[noisy] / norms, errors[noisy] / norms, reach)
    kept = proved[noisy]
    leverage[noisy] = np.where(kept, leverage[noisy], shrunk * norms)
    errors[noisy] = np.where(kept, errors[noisy], spread * norms)
    root = _shrunk_root(support.triangle, rows)
    return Population(root, leverage, errors, proved, noise, math.sqrt(rows / spare))


def _shrunk(values: Floats, errors: Floats, reach: float) -> tuple[Floats, Floats]:
    """James and Stein's estimate about the mean, and its errors.

    A value more than `reach` deviations out is no part of the crowd, and stays as it is.
    """
    if len(values) <= 3:
        return values, errors
    offsets, noise = values - values.mean(), np.square(errors)
    real = max(offsets @ offsets / (len(values) - 3) - noise.mean(), 0)
    trust = np.where(np.square(offsets) > reach**2 * (real + noise), 1, real / (real + noise))
    return values - (1 - trust) * offsets, errors * np.sqrt(trust)


def _shrunk_root(triangle: Floats, rows: int) -> Floats:
    """The factor of C₁₁ with its correlations shrunk, on Fisher's scale."""
    lengths = np.linalg.norm(triangle, axis=0)
    if len(lengths) < 4:
        return triangle
    sample = ratio(triangle.T @ triangle, np.outer(lengths, lengths))
    pairs = np.triu_indices(len(sample), 1)
    fisher = np.arctanh(sample[pairs].clip(-1 + 1e-15, 1 - 1e-15))
    reach = -ndtri(_FALSE_ALARM / 2 / len(fisher))
    target = np.eye(len(sample))
    errors = np.full(len(fisher), 1 / math.sqrt(rows - 3))
    target[pairs] = target.T[pairs] = np.tanh(_shrunk(fisher, errors, reach)[0])
    # Shrinking entry by entry can break a covariance, so go only as far as keeps it as sound.
    soundness = max(np.linalg.eigvalsh(sample)[0], 1e-10)
    for share in (1, 0.5, 0.25):
        blend = sample + share * (target - sample)
        if np.linalg.eigvalsh(blend)[0] >= soundness:
            return np.linalg.cholesky(blend).T * lengths
    return triangle
