"""Lasso and elastic-net estimators. The arguments are those of `lasso_path`.

`precompute`, `copy_X`, `warm_start`, `selection`, `random_state` and `verbose` are accepted so that
scikit-learn code runs unchanged. They cannot change an exact answer, and are ignored.
"""

import itertools
from dataclasses import KW_ONLY, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import check_cv

from shrinkage import inputs
from shrinkage.design import Design
from shrinkage.errors import InputError
from shrinkage.estimators.base import ConvergenceWarning, LinearEstimator, parameters
from shrinkage.numerics.arrays import Floats
from shrinkage.numerics.threads import serial_blas
from shrinkage.regression.lasso.path import lasso_path, solve_counting_rounds
from shrinkage.results import Model
from shrinkage.results.path import warn_if_stopped
from shrinkage.selection.cross_validation import make_fitter, run
from shrinkage.selection.folds import make_folds
from shrinkage.selection.resampling import Call, FoldFitter, Resampler

_USUAL_SHARES = [0.0, 0.25, 0.5, 0.75, 1.0]


@parameters
class _Penalised(LinearEstimator):
    _: KW_ONLY
    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None
    positive: bool = False
    relax: Any = 0.0
    tol: float = 1e-9
    max_iter: int | None = None
    precompute: Any = "auto"
    copy_X: bool = True
    selection: str = "cyclic"
    random_state: Any = None

    def _options(self, l1_ratio: float) -> dict[str, Any]:
        shared = ("penalty_factor", "positive", "relax", "tol", "max_iter")
        return {name: getattr(self, name) for name in shared} | {"l1_ratio": l1_ratio}

    def _adopt_with_gaps(self, models: list[Model], designs: list[Design]) -> None:
        self._adopt(models)
        gaps = [m.certificate.gap * d.null_loss / 2 for m, d in zip(models, designs, strict=True)]
        self.dual_gap_ = self._per_target(np.array(gaps))

    @property
    def sparse_coef_(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(self.coef_)


@parameters
class _AtOnePenalty(_Penalised):
    alpha: float = 1.0
    warm_start: bool = field(default=False, kw_only=True)

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options = self._options(self.l1_ratio) | {"with_df": False}
        if self.budget is None:
            options["alphas"] = inputs.number(self.alpha, "alpha")
        else:
            options["budgets"] = inputs.number(self.budget, "budget")
        designs = self._designs(X, y, sample_weight, self.standardize)
        paths, rounds = zip(*(solve_counting_rounds(d, **options) for d in designs), strict=True)
        self._adopt_with_gaps([path[0] for path in paths], designs)
        self.alpha_ = self._per_target(np.concatenate([path.alphas for path in paths]))
        self.n_iter_ = self._per_target([max(int(count[0]), 1) for count in rounds])
        warn_if_stopped([path.evidence for path in paths], ConvergenceWarning)
        return self


@parameters
class Lasso(_AtOnePenalty):
    """The exact minimum of RSS/2n + alpha·‖b‖₁. The proof is in `certificate_`.

    With a `budget` it minimises RSS subject to ‖b‖₁ ≤ budget, and `alpha_` is the equivalent alpha.
    """

    l1_ratio: ClassVar[float] = 1.0
    budget: float | None = field(default=None, kw_only=True)


@parameters
class ElasticNet(_AtOnePenalty):
    """The exact minimum of RSS/2n + alpha·(l1_ratio·‖b‖₁ + (1 − l1_ratio)·‖b‖²/2)."""

    budget: ClassVar[None] = None
    l1_ratio: float = field(default=0.5, kw_only=True)


@parameters
class _CrossValidated(_Penalised):
    multi_output: ClassVar[bool] = False

    _: KW_ONLY
    alphas: Any = 100
    eps: float | None = None
    cv: Any = None
    n_jobs: int | None = None
    verbose: Any = False

    def _fold_fitter(self, X: Any, y: Any, sample_weight: Any) -> FoldFitter:
        splitter, threads = check_cv(self.cv), inputs.jobs(self.n_jobs)
        if inputs.is_dask(X):
            self._note_blocks(X, y)
            setup = {"fit_intercept": self.fit_intercept, "standardize": self.standardize}
            call = Call(lasso_path, sample_weight, setup, {})
            return make_fitter(call, X, y, splitter, 0, None, threads)
        [design] = self._designs(X, y, sample_weight, self.standardize)
        return Resampler(lasso_path, design, make_folds(splitter, design, 0, None), threads)

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        grid, ratios = inputs.penalties(self.alphas), np.ravel(self.l1_ratio).tolist()
        if not ratios:
            raise InputError("l1_ratio is empty. Give at least one value from 0 to 1.")
        search = {
            "alphas": grid if isinstance(grid, int) else np.sort(grid)[::-1],
            "depth": self.eps,
        }
        resampler = self._fold_fitter(X, y, sample_weight)
        shares = _USUAL_SHARES if self.relax is True else np.ravel(self.relax).tolist()
        if not shares:
            raise InputError("relax is empty. Give True, or at least one value from 0 to 1.")
        settings = list(itertools.product(ratios, shares))
        results = [
            run(resampler, self._options(ratio) | search | {"relax": share})
            for ratio, share in settings
        ]

        # scikit-learn gives every fold the same weight.
        errors = [result.fold_errors.mean(axis=0) for result in results]
        winner = int(np.argmin([each.min() for each in errors]))
        model = results[winner].path[errors[winner].argmin()]
        self._adopt_with_gaps([model], [resampler.design])
        self.alpha_, self.cv_result_ = model.alpha, results[winner]
        self.l1_ratio_, self.relax_ = settings[winner]
        alphas: list[Any] = [result.path.alphas for result in results]
        self.alphas_ = self._per_target(_stacked(alphas if isinstance(grid, int) else alphas[:1]))
        self.mse_path_ = self._per_target(_stacked([result.fold_errors.T for result in results]))
        self.n_iter_ = len(alphas[winner])
        warn_if_stopped(resampler.evidence, ConvergenceWarning)
        return self


@parameters
class LassoCV(_CrossValidated):
    """The lasso at the alpha with the least cross-validated error. `cv_result_` has the curve.

    `relax` is a share of least squares, or several to choose from, or True for five from 0 to 1.
    """

    l1_ratio: ClassVar[float] = 1.0


@parameters
class ElasticNetCV(_CrossValidated):
    """The elastic net at the alpha, and one of the `l1_ratio`s, with the least error."""

    l1_ratio: Any = field(default=0.5, kw_only=True)


def _stacked(arrays: list[Floats]) -> Floats:
    """Grids that were extended less far are filled out with NaN."""
    out = np.full((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), np.nan)
    for row, array in zip(out, arrays, strict=True):
        row[: len(array)] = array
    return out
