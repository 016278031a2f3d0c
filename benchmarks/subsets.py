"""Subsets, greedy paths, exact paths and the bridge, each beside its fastest peer."""

import itertools

import numpy as np
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import shrinkage
from benchmarks import peers
from benchmarks.problems import Problem, chained
from benchmarks.timing import milliseconds, warm

_HEADER = ["Task", "Our ms", "Peer", "Its ms", "Speed-up", "Check"]


def _unit(values):
    centred = values - values.mean(axis=0)
    return np.asfortranarray(centred / np.linalg.norm(centred, axis=0))


def _planted(rows, columns, seed):
    """Ten equally spaced unit coefficients, at a signal-to-noise ratio of 2. All of unit length."""
    random = np.random.default_rng(seed)
    X = chained(random, rows, columns, 0.5)
    clean = X[:, _truth(columns)].sum(axis=1)
    y = clean + random.normal(scale=clean.std() / np.sqrt(2), size=rows)
    return Problem(_unit(X), _unit(y), np.empty(0))


def _truth(columns):
    return np.linspace(0, columns - 1, 10).round().astype(int)


def _diabetes64():
    """The ten columns, their squares (but for sex, which has two values) and their products."""
    X, y = load_diabetes(return_X_y=True)
    pairs = [
        pair for pair in itertools.combinations_with_replacement(range(10), 2) if pair != (1, 1)
    ]
    products = np.column_stack([X[:, i] * X[:, j] for i, j in pairs])
    return Problem(_unit(np.hstack([X, products])), _unit(y), np.empty(0))


def _row(task, ours, rivals, check):
    peer = min(rivals, key=rivals.get)
    speed_up = f"{rivals[peer] / ours:,.1f}×"
    return [task, milliseconds(ours), peer, milliseconds(rivals[peer]), speed_up, check]


def _same_rss(ours, theirs):
    count = min(len(ours), len(theirs))
    return f"RSS within {np.abs(ours[:count] - theirs[:count]).max() / ours[0]:.0e}"


def _statuses(path):
    return ", ".join(sorted({certificate.status for certificate in path.certificates}))


def best_subsets(names, seed):
    """Best subsets and ℓ0"""
    yield _HEADER
    for task, problem, size in (
        ("Proved, all sizes, 500×40", _planted(500, 40, seed), 40),
        ("Proved, diabetes64, sizes to 8", _diabetes64(), 8),
    ):
        ours, path = warm(shrinkage.subset_path, *problem[:2], max_size=size)
        seconds, rss = peers.selection(problem, "exhaustive", size)
        yield _row(task, ours, {"leaps": seconds}, f"{_statuses(path)}; {_same_rss(path.rss, rss)}")
    ours, path = warm(shrinkage.subset_path, *_planted(500, 60, seed)[:2])
    yield ["Proved, all sizes, 500×60", milliseconds(ours), "", "", "", _statuses(path)]
    for columns in (1000, 10_000):
        yield _l0_row(_planted(1000, columns, seed))
    yield _heuristic_row(_planted(1000, 10_000, seed))


def _l0_row(problem):
    from el0ps.datafit import Leastsquares
    from el0ps.penalty import BigmL2norm
    from el0ps.solver import BnbSolver

    X, y, _ = problem
    options = {"alphas": [0.012 / len(y)], "ridge": 0.1 / len(y), "fit_intercept": False}
    ours, path = warm(shrinkage.l0_path, X, y, **options)
    # el0ps starts at the truth, and gets a box around it.
    start, truth = np.zeros(X.shape[1]), _truth(X.shape[1])
    start[truth] = np.linalg.solve(X[:, truth].T @ X[:, truth] + 0.2 * np.eye(10), y @ X[:, truth])
    penalty = BigmL2norm(1.5 * np.abs(start).max(), 0.1)
    seconds, result = warm(
        lambda: BnbSolver().solve(Leastsquares(y), penalty, X, 0.012, start.copy())
    )
    own, its = (
        np.square(y - X @ coef).sum() / 2 + 0.012 * np.count_nonzero(coef) + 0.1 * coef @ coef
        for coef in (path.coefs[0], result.x)
    )
    check = f"{_statuses(path)}; our objective less its: {own - its:.0e}"
    return _row(f"Proved ℓ0 with ridge, {problem.shape}", ours, {"el0ps": seconds}, check)


def _heuristic_row(problem):
    import abess
    import fastsparsegams

    X, y, _ = problem
    ours, path = warm(shrinkage.subset_path, X, y, max_size=50, time_limit=0)
    by_l0learn, fit = warm(fastsparsegams.fit, X, y, max_support_size=50)
    by_abess, _ = warm(abess.LinearRegression(support_size=range(51)).fit, X, y)
    supports = [column.nonzero()[0] for column in fit.coeffs[0].T.toarray()]
    supports += [
        abess.LinearRegression(support_size=k).fit(X, y).coef_.nonzero()[0] for k in range(1, 51)
    ]
    shares = [
        path.rss[len(support)] / shrinkage.least_squares(X[:, support], y).rss
        for support in supports
        if 0 < len(support) <= 50
    ]
    check = f"our RSS is {min(shares):.3f} to {max(shares):.3f} of theirs"
    rivals = {"L0Learn": by_l0learn, "abess": by_abess}
    return _row(f"Heuristic, {problem.shape}, sizes to 50", ours, rivals, check)


def exact_paths(names, seed):
    """Every knot, to a penalty of zero"""
    import spams

    yield _HEADER
    tall, wide = _planted(5000, 500, seed), _planted(500, 5000, seed)
    for problem in (_diabetes64(), tall, wide):
        ours, path = warm(shrinkage.lars_path, *problem[:2], method="lar")
        seconds, rss = peers.selection(problem, "lar", 0)
        yield _row(f"LAR, {problem.shape}", ours, {"R lars": seconds}, _same_rss(path.rss, rss))
    for problem in (tall, wide):
        X, y = (
            problem.X,
            1e6 * problem.y,
        )  # In these units scikit-learn's tolerance does not end it.
        ours, path = warm(shrinkage.lars_path, X, y, fit_intercept=False)
        task, check = f"Lasso, {problem.shape}", f"{len(path)} knots, {_statuses(path)}"
        to_the_end = {"lambda1": 0.0, "return_reg_path": True, "max_length_path": 2 * len(path)}
        seconds = warm(spams.lasso, np.asfortranarray(y[:, None]), X, **to_the_end)[0]
        yield _row(task, ours, {"spams": seconds}, check)
        seconds, (alphas, _, _) = min(
            (
                warm(linear_model.lars_path, X, y, Gram=gram, method="lasso", max_iter=10**6)
                for gram in (None, "auto")
            ),
            key=lambda run: run[0],
        )
        yield _row(task, ours, {"scikit-learn": seconds}, f"it finds {len(alphas)} knots")


def greedy_paths(names, seed):
    """Matching pursuit, stepwise regression and the bridge"""
    yield _HEADER
    wide, random = _planted(1000, 10_000, seed), np.random.default_rng(seed)
    yield _pursuit_row("OMP, 1,000×10,000, 100 columns", wide.X, wide.y[:, None], 100)
    atoms, targets = _planted(256, 1024, seed).X, random.normal(scale=0.05, size=(256, 2000))
    for target in targets.T:
        target += atoms[:, random.choice(1024, 16, replace=False)] @ random.normal(size=16)
    yield _pursuit_row("OMP, 256×1,024, 2,000 targets, 16 columns", atoms, targets, 16)
    problem = _planted(2000, 500, seed)
    for direction in ("forward", "backward"):
        ours, path = warm(shrinkage.stepwise_path, *problem[:2], direction=direction)
        seconds, rss = peers.selection(problem, direction, 500)
        task = f"{direction.capitalize()} stepwise, {problem.shape}"
        yield _row(task, ours, {"leaps": seconds}, _same_rss(path.rss, rss))
    yield _bridge_row(wide)


def _pursuit_row(task, X, targets, size):
    import spams

    targets, options = np.asfortranarray(targets), {"n_nonzero_coefs": size, "fit_intercept": False}
    ours, fitted = warm(shrinkage.OrthogonalMatchingPursuit(**options).fit, X, targets)
    seconds, theirs = warm(linear_model.OrthogonalMatchingPursuit(**options).fit, X, targets)
    rivals = {"spams": warm(spams.omp, targets, X, L=size)[0], "scikit-learn": seconds}
    check = f"within {np.abs(fitted.coef_ - theirs.coef_).max():.0e} of scikit-learn"
    return _row(task, ours, rivals, check)


def _bridge_row(problem):
    from skglm.datafits import Quadratic
    from skglm.penalties import L0_5
    from skglm.solvers import AndersonCD

    X, y = (np.sqrt(len(problem.y)) * part for part in problem[:2])
    alphas = shrinkage.bridge_path(X, y, alphas=1).alphas[0] * np.geomspace(1, 0.02, 20)
    ours, path = warm(shrinkage.bridge_path, X, y, alphas=alphas, fit_intercept=False)
    solver = AndersonCD(fit_intercept=False, ws_strategy="fixpoint")
    seconds, (_, coefs, *_) = warm(solver.path, X, y, Quadratic(), L0_5(alphas[0]), alphas)
    objectives = [
        np.square(y[:, None] - X @ each).mean(axis=0) / 2
        + alphas * np.sqrt(np.abs(each)).sum(axis=0)
        for each in (path.coefs.T, coefs)
    ]
    shares = objectives[0] / objectives[1]
    check = f"our objective is {shares.min():.4f} to {shares.max():.4f} of its"
    return _row(f"Bridge, q = ½, {problem.shape}, 20 penalties", ours, {"skglm": seconds}, check)


SECTIONS = [best_subsets, exact_paths, greedy_paths]
