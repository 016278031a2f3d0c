"""The relaxed lasso: a blend of each step with least squares on its support."""

import numpy as np

from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats, column_dots, ratio
from shrinkage.regression.assembly import make_path
from shrinkage.regression.lasso.methods import MOST_FACTORED
from shrinkage.regression.support_fits import fit_supports, rounding_of_loss
from shrinkage.results import Path
from shrinkage.results.base import Deferred
from shrinkage.results.certificate import NOT_UNIQUE, STOPPED, Evidence


def relaxed(design: Design, path: Path, share: float, tol: float) -> Path:
    """`share` of least squares and the rest of `path`. The certificate is the worse stage's."""
    columns, sizes = path.columns, path.sizes
    if len(columns) > MOST_FACTORED:
        raise InputError(
            f"relax can refit {MOST_FACTORED} columns, and this path uses {len(columns)}. "
            "Use larger alphas."
        )
    coefs = ratio(path.values, design.multipliers[columns])
    assert path.alphas is not None
    plain = path.alphas == 0  # These are least squares already.
    fits = fit_supports(design, columns, (coefs != 0) & ~plain[:, None])
    fits.coefs[plain], fits.loss[plain] = coefs[plain], path.rss[plain] / design.total_weight
    # The refit's residual is orthogonal to the support, so RSS is quadratic in the share.
    excess = np.maximum(path.rss / design.total_weight - fits.loss, 0)
    loss = fits.loss + (1 - share) ** 2 * excess

    status, gap, kkt, unique = path.evidence
    refit_gap = ratio(rounding_of_loss(design, columns, fits), design.null_loss)
    if (doubtful := (refit_gap > tol) & ~plain).any():
        refit_gap[doubtful] = _measured_gaps(design, path, fits.coefs[doubtful])
    refit_gap[plain] = 0.0
    evidence = Evidence(
        np.where(refit_gap > tol, STOPPED, status).astype(np.int8),
        np.maximum(gap, refit_gap),
        kkt,
        np.where(fits.independent, unique, NOT_UNIQUE).astype(np.int8),
    )
    most = design.max_rank

    def df() -> Floats | None:
        return None if path.df is None else share * sizes.clip(max=most) + (1 - share) * path.df

    return make_path(
        design, f"relaxed {path.method}", path.alphas, columns,
        share * fits.coefs + (1 - share) * coefs, loss, evidence,
        deferred_df=Deferred(df), budgets=path.budgets,
    )  # fmt: skip


def _measured_gaps(design: Design, path: Path, coefs: Floats) -> Floats:
    """How much of each refit's residual its own columns could still explain."""
    residuals, gaps = design.residuals(path.columns, coefs.T), np.empty(len(coefs))
    reduced, count = design.triangular(path.columns, residuals), len(path.columns)
    for step, coef in enumerate(coefs):
        block = reduced[:, :count][:, coef != 0] / design.norms[path.columns[coef != 0]]
        inside = block @ np.linalg.lstsq(block, reduced[:, count + step, None])[0]
        gaps[step] = column_dots(inside, inside)[0] / design.null_loss
    return gaps
