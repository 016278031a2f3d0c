"""Least-squares and ridge estimators. The arguments are those of `ridge_path`.

`copy_X`, `solver`, `gcv_mode` and `random_state` are accepted so that scikit-learn code runs
unchanged. They cannot change an exact answer, and are ignored.
"""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, check_cv

from shrinkage import inputs
from shrinkage.design import Design, is_tall_blocks, reweighted
from shrinkage.errors import InputError
from shrinkage.estimators.base import ConvergenceWarning, LinearEstimator, parameters
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.threads import parallel_map, serial_blas, thread_count
from shrinkage.regression import least_squares
from shrinkage.regression.lasso import path as lasso
from shrinkage.regression.ridge.budgets import within_budgets
from shrinkage.regression.ridge.problem import RidgeProblem
from shrinkage.results import Path
from shrinkage.results.certificate import Evidence
from shrinkage.results.path import warn_if_stopped
from shrinkage.selection.folds import Fold, make_folds

_FOLDS_WHEN_TOO_LARGE = 5


@parameters
class LinearRegression(LinearEstimator):
    """Least squares, whatever the units of the columns. `model_` has the standard errors."""

    _: KW_ONLY
    fit_intercept: bool = True
    positive: bool = False
    tol: float = 1e-9
    copy_X: bool = True
    n_jobs: int | None = None

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        designs = self._designs(X, y, sample_weight, standardize=False)
        models: list[Any]
        if inputs.flag(self.positive, "positive"):
            paths = [lasso.solve(each, alphas=0.0, positive=True, tol=self.tol) for each in designs]
            models, self.rank_ = [path[0] for path in paths], None
        else:
            models, paths = least_squares.solve(designs, tol=self.tol)
            self.rank_ = models[0].rank
        self._adopt(models, squeeze=False)
        self.model_ = self._per_target(models)
        warn_if_stopped([path.evidence for path in paths], ConvergenceWarning)
        return self


@parameters
class _RidgeOptions(LinearEstimator):
    _: KW_ONLY
    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None
    tol: float = 1e-9


@parameters
class Ridge(_RidgeOptions):
    """The exact minimum of RSS + alpha·‖b‖². `alpha` may have one value for each target.

    With a `budget` it minimises RSS subject to ‖b‖₂ ≤ budget, and `alpha_` is the equivalent alpha.
    """

    alpha: Any = 1.0
    _: KW_ONLY
    budget: float | None = None
    positive: bool = False
    max_iter: int | None = None
    solver: str = "auto"
    copy_X: bool = True
    random_state: Any = None

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        designs = self._designs(X, y, sample_weight, self.standardize)
        alphas = inputs.real_array(self.alpha, "alpha").ravel()
        if len(alphas) not in (1, len(designs)):
            raise InputError(f"Give one alpha, or one for each of the {len(designs)} targets.")
        alphas = np.resize(inputs.non_negative(alphas, "alpha"), (len(designs), 1))
        options: dict[str, Any] = {
            name: getattr(self, name) for name in ("penalty_factor", "tol", "max_iter")
        }
        if self.budget is not None:
            if self.positive:
                raise InputError("Ridge takes budget or positive, not both. Leave one out.")
            budgets, rounds = np.array([inputs.number(self.budget, "budget")]), 1
            paths = [within_budgets(design, budgets, **options) for design in designs]
            alphas = np.array([path.alphas for path in paths])
        elif inputs.flag(self.positive, "positive"):
            options |= {"l1_ratio": 0, "positive": True, "with_df": False}
            solved = [
                lasso.solve_counting_rounds(design, alphas=alpha / design.total_weight, **options)
                for design, alpha in zip(designs, alphas, strict=True)
            ]
            paths, rounds = [path for path, _ in solved], max(int(count[0]) for _, count in solved)
        else:
            problem = RidgeProblem(designs, alphas[:, 0], only_fits=True, **options)
            paths = [problem.path(target, alphas[target]) for target in range(len(designs))]
            rounds = problem.rounds
        self._adopt([path[0] for path in paths])
        self.alpha_, self.n_iter_ = self._per_target(alphas[:, 0]), max(rounds, 1)
        warn_if_stopped([path.evidence for path in paths], ConvergenceWarning)
        return self


@parameters
class RidgeCV(_RidgeOptions):
    """Ridge at the alpha with the least exact leave-one-out error, or the best score over `cv`.

    By default the alphas follow the spectrum of X. With more than 5000 rows and 5000 columns,
    five shuffled folds replace leave-one-out.
    """

    alphas: Any = None
    _: KW_ONLY
    cv: Any = None
    scoring: Any = None
    alpha_per_target: bool = False
    store_cv_results: bool = False
    gcv_mode: str | None = None

    @serial_blas
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        by_rows = self.cv is not None or self.scoring is not None or self.store_cv_results
        if by_rows and is_tall_blocks(X):
            raise InputError(
                "On tall Dask data RidgeCV takes no cv, scoring or store_cv_results. Leave them "
                "out for leave-one-out, or use cross_validate(ridge_path, X, y)."
            )
        designs = self._designs(X, y, sample_weight, self.standardize)
        problem = RidgeProblem(designs, self.alphas, self.penalty_factor, self.tol)
        evidence: list[Evidence] = []
        if self.cv is None and problem.spectrum is not None:
            scores = self._leave_one_out_scores(problem, designs)
        elif self.store_cv_results:
            raise InputError(
                "store_cv_results needs leave-one-out: cv=None, and at most 5000 rows or columns."
            )
        else:
            scores, evidence = self._fold_scores(problem.alphas, designs)
        if np.isnan(scores).all():
            raise InputError(
                f"No alpha could be scored on n_samples={designs[0].n_observations}: some row "
                "cannot be predicted from the others. Use more rows, or other folds through cv=."
            )
        if not self.alpha_per_target:
            scores = scores.mean(axis=0, keepdims=True)
        best = np.nanargmax(scores, axis=1)
        chosen = np.resize(problem.alphas[best], (len(designs), 1))
        paths = [problem.path(target, alpha) for target, alpha in enumerate(chosen)]
        self._adopt([path[0] for path in paths])
        self.alphas_, self.alpha_ = problem.alphas, self._per_target(problem.alphas[best])
        self.best_score_ = self._per_target(np.nanmax(scores, axis=1))
        warn_if_stopped(evidence + [path.evidence for path in paths], ConvergenceWarning)
        return self

    def _leave_one_out_scores(self, problem: RidgeProblem, designs: list[Design]) -> Floats:
        """Scores of shape (targets, alphas), where higher is better."""
        errors, residuals = problem.leave_one_out(self.store_cv_results or self.scoring is not None)
        if residuals is None:
            return -errors
        rows, stored = designs[0].rows, np.square(residuals)
        if self.scoring is not None:
            stored = np.column_stack([design.y for design in designs])[:, :, None] - residuals
        if self.store_cv_results:
            self.cv_results_ = stored[:, 0] if self._flat_y else stored
        if self.scoring is None or np.isnan(errors).any():
            return -errors
        return np.array([self._score(d, rows, stored[rows, t]) for t, d in enumerate(designs)])

    def _fold_scores(self, alphas: Floats, designs: list[Design]) -> tuple[Floats, list[Evidence]]:
        design, weights = designs[0], designs[0].row_weights
        shuffled = KFold(_FOLDS_WHEN_TOO_LARGE, shuffle=True, random_state=0)
        folds = make_folds(check_cv(shuffled if self.cv is None else self.cv), design, 0, None)

        def score(fold: Fold) -> tuple[list[Floats], list[Path]]:
            trained = reweighted(design, fold.training_weights(weights), design.setup)
            others = [trained.with_response(each.y) for each in designs[1:]]
            problem = RidgeProblem(
                [trained, *others], alphas, self.penalty_factor, self.tol, only_fits=True
            )
            paths = [problem.path(target, alphas) for target in range(len(designs))]
            held_out = design.X[fold.test]
            pairs = zip(designs, paths, strict=True)
            return [self._score(d, fold.test, path.predict(held_out)) for d, path in pairs], paths

        scores, paths = zip(*parallel_map(score, folds, thread_count()), strict=True)
        return np.mean(scores, axis=0), [path.evidence for fold in paths for path in fold]

    def _score(self, design: Design, rows: Indices, predictions: Floats) -> Floats:
        """The score of each column of predictions."""
        default = "neg_mean_squared_error" if self.cv is None else "r2"
        scorer = get_scorer(self.scoring or default)
        weights = {} if design.weights is None else {"sample_weight": design.weights[rows]}
        return np.array(
            [scorer(_Echo(), each, design.y[rows], **weights) for each in predictions.T]
        )


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions
