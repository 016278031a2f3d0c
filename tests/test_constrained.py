"""Budgets, basis pursuit and the relaxed lasso."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import regression
from scipy import sparse

import shrinkage
from shrinkage import InputError, basis_pursuit, lasso_path, least_squares, ridge_path

TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


@pytest.fixture(params=[(40, 8), (15, 40)], ids=["tall", "wide"])
def data(request):
    return regression(0, *request.param)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(("function", "order"), [(lasso_path, 1), (ridge_path, 2)])
def test_budgets_match_cvxpy_and_their_equivalent_penalties(data, function, order, free):
    X, y = data
    factors = np.resize([1, 2, 0.5], X.shape[1]) * (np.arange(X.shape[1]) >= free)
    budgets = [0.7, 0.0, 1.5, 1000.0]
    path = function(X, y, budgets=budgets, penalty_factor=factors)
    for budget, model in zip(budgets, path, strict=True):
        coef, intercept = cp.Variable(X.shape[1]), cp.Variable()
        norm = cp.norm(cp.multiply(factors ** (1 / order), coef), order)
        rss = cp.Problem(cp.Minimize(cp.sum_squares(y - intercept - X @ coef)), [norm <= budget])
        assert model.rss == pytest.approx(rss.solve(**TIGHT), 1e-6, 1e-7)
        assert model.rss == pytest.approx(np.square(y - model.predict(X)).sum(), 1e-9, 1e-12)
        assert model.certificate.status == "optimal"
        assert_allclose(path.at(budget=budget).coef, model.coef)
        spent = np.linalg.norm(factors ** (1 / order) * model.coef, order)
        assert spent == pytest.approx(budget, 1e-11) if model.alpha else spent < budget
        if 0 < model.alpha < np.inf:
            same = function(X, y, alphas=[model.alpha], penalty_factor=factors)
            assert_allclose(same.coefs[0], model.coef, atol=1e-9)
    assert path.alphas[-1] == 0


def test_ridge_budgets_by_iteration(force):
    X, y = regression(0, 60, 20)
    expected = ridge_path(X, y, budgets=[0.1, 1, 2, 100])
    force("iterative ridge")
    found = ridge_path(X, y, budgets=[0.1, 1, 2, 100])
    assert_allclose(found.coefs, expected.coefs, atol=1e-6)
    assert_allclose(found.alphas, expected.alphas, 1e-6, 1e-6)


@pytest.mark.parametrize(("name", "order"), [("Lasso", 1), ("Ridge", 2)])
def test_estimators_take_a_budget(data, name, order):
    fitted = getattr(shrinkage, name)(budget=1.2).fit(*data)
    assert np.linalg.norm(fitted.coef_, order) == pytest.approx(1.2, 1e-11)
    assert_allclose(
        getattr(shrinkage, name)(fitted.alpha_).fit(*data).coef_, fitted.coef_, atol=1e-9
    )


def test_budgets_refuse_what_they_cannot_mean(data):
    with pytest.raises(InputError, match="ℓ1 norm alone"):
        lasso_path(*data, budgets=[1], l1_ratio=0.5)
    with pytest.raises(InputError, match="never interpolates"):
        lasso_path(*data, budgets=[1, 2]).at(budget=1.5)
    with pytest.raises(InputError, match="no budgets"):
        lasso_path(*data).at(budget=1)


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
@pytest.mark.parametrize("seed", range(10))
def test_basis_pursuit_recovers_a_sparse_signal_exactly(stored, seed):
    random = np.random.default_rng(seed)
    X, coef = random.normal(size=(60, 250 * (1 + seed % 2 * 3))), np.zeros(250 * (1 + seed % 2 * 3))
    coef[random.choice(len(coef), 7, replace=False)] = random.normal(size=7)
    model = basis_pursuit(stored(X), X @ coef, fit_intercept=False)
    assert_allclose(model.coef, coef, atol=1e-11)
    assert (model.size, model.certificate.status) == (7, "optimal")


@pytest.mark.parametrize("share", [0, 1e-7, 0.01, 0.5, 2])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"penalty_factor": [0, 2] + [1] * 58}])
def test_basis_pursuit_matches_cvxpy(share, options):
    X, y = regression(1, 15, 60, correlation=0)
    delta, factors = (
        share * np.linalg.norm(y - y.mean()),
        options.get("penalty_factor", np.ones(60)),
    )
    coef, intercept = cp.Variable(60, nonneg=options.get("positive", False)), cp.Variable()
    residual = y - intercept - X @ coef
    within = cp.norm(residual) <= delta if delta else residual == 0
    least = cp.Problem(cp.Minimize(factors @ cp.abs(coef)), [within]).solve("CLARABEL")
    model = basis_pursuit(X, y, delta=delta, **options)
    assert factors @ np.abs(model.coef) == pytest.approx(least, 1e-6, 1e-7)
    assert np.linalg.norm(y - model.predict(X)) <= delta + 1e-11
    assert model.certificate.status == "optimal"


def test_an_unreachable_delta_gives_the_least_reachable_one():
    X, y = regression(0, 40, 8)
    fit = least_squares(X, y)
    with pytest.raises(
        InputError, match=f"least reachable delta is {np.sqrt(fit.rss):.12g}"[:-3]
    ) as error:
        basis_pursuit(X, y)
    quoted = float(str(error.value).split(" is ")[-1].split(":")[0])
    model = basis_pursuit(X, y, delta=quoted)
    assert_allclose(model.coef, fit.coef, atol=1e-5)
    assert model.certificate.status == "optimal"


@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("share", [0.4, 1])
def test_relaxing_blends_the_lasso_with_least_squares_on_its_support(data, share, l1_ratio):
    X, y = data
    plain = lasso_path(X, y, alphas=20, l1_ratio=l1_ratio)
    relaxed = lasso_path(X, y, alphas=20, l1_ratio=l1_ratio, relax=share)
    for lasso, model in zip(plain, relaxed, strict=True):
        centred = (X - X.mean(axis=0))[:, lasso.support]
        refit = y.mean() + centred @ np.linalg.lstsq(centred, y - y.mean(), 1e-10)[0]
        assert_allclose(model.predict(X), share * refit + (1 - share) * lasso.predict(X), atol=1e-9)
        assert model.rss == pytest.approx(np.square(y - model.predict(X)).sum(), 1e-7, 1e-15)
        assert (model.size, model.certificate.status) == (lasso.size, "optimal")


def test_lasso_cv_chooses_how_far_to_relax():
    X, y = regression(0, 60, 100)
    plain, relaxed = shrinkage.LassoCV().fit(X, y), shrinkage.LassoCV(relax=True).fit(X, y)
    assert relaxed.relax_ > 0 and np.count_nonzero(relaxed.coef_) < np.count_nonzero(plain.coef_)
    assert_allclose(relaxed.mse_path_[0, :100], plain.mse_path_[:100])
    same = lasso_path(X, y, alphas=[relaxed.alpha_], relax=relaxed.relax_)
    assert_allclose(relaxed.coef_, same.coefs[0], atol=1e-9)
