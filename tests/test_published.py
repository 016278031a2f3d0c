"""Published answers, on data found through SHRINKAGE_DATA."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from references import assert_optimal

from shrinkage import (
    cross_validate,
    lars_path,
    lasso_path,
    least_squares,
    ridge_path,
    stepwise_path,
    subset_path,
)

# The degree, and the digits that a centred, scaled QR gets right in the worst coefficient.
NIST = {
    "norris": (1, 13.3),
    "pontius": (2, 13.2),
    "longley": (1, 13.9),
    "filip": (10, 7.2),
    "wampler1": (5, 9.3),
    "wampler2": (5, 13.4),
    "wampler3": (5, 9.2),
    "wampler4": (5, 8.5),
    "wampler5": (5, 6.5),
    "noint1": (1, 15),
    "noint2": (1, 15),
}


@pytest.mark.parametrize("name", NIST)
@pytest.mark.parametrize("order", "CF")
def test_nist_certified_values(read, name, order):
    degree, digits = NIST[name]
    table = read(f"nist_{name}.csv")
    columns = table.drop(columns="y").to_numpy(float)
    X = np.hstack([columns**power for power in range(1, degree + 1)]).copy(order)
    model = least_squares(X, table.y, fit_intercept="noint" not in name)
    certified = read("nist_certified.csv").query(
        "dataset == @name and parameter.str.startswith('B')"
    )
    wanted = slice(-len(certified), None)
    assert (model.rank, model.certificate.status) == (X.shape[1], "optimal")
    assert_allclose(
        np.r_[model.intercept, model.coef][wanted], certified.estimate, 10 ** (1 - digits)
    )
    errors = np.r_[model.intercept_std_error, model.std_errors][wanted]
    assert_allclose(
        errors, certified.std_error, rtol=1e-6, atol=1e-8 * (not certified.std_error.any())
    )


def test_prostate(read):
    """The Elements of Statistical Learning, Tables 3.2 and 3.3."""
    table = read("prostate.csv")
    X = table.drop(columns=["id", "lpsa", "train"])
    X, y, train = (X - X.mean()) / X.std(), table.lpsa, table.train == "T"
    expected = read("expected_coefficients.csv").query("dataset == 'prostate'")
    mean = y[train].mean()
    plain = least_squares(X[train], y[train])
    lasso = lasso_path(X[train], y[train], alphas=[0.209045], standardize=True)[0]
    ridge = ridge_path(X[train], y[train] - mean, alphas=[24.176], fit_intercept=False)[0]
    for name, model, shift, test_error in [
        ("ols", plain, 0, 0.521),
        ("lasso_s0.375", lasso, 0, 0.479),
        ("ridge_book", ridge, mean, 0.492),
    ]:
        values = expected[expected.model == name].set_index("term").value
        found = np.r_[model.intercept + shift, model.coef]
        assert_allclose(found, values[["(Intercept)", *X.columns]], atol=1e-5)
        errors = y[~train] - shift - model.predict(X[~train])
        assert np.mean(errors**2) == pytest.approx(test_error, abs=5e-4)
    z_scores = [27.60, 5.37, 2.75, -1.40, 2.06, 2.47, -1.87, -0.15, 1.74]
    assert_allclose(np.r_[plain.intercept_t_value, plain.t_values], z_scores, atol=5e-3)


@pytest.mark.parametrize("row", range(12))
def test_glmnet_on_hitters(read, row):
    table = read("hitters.csv").dropna().drop(columns="Player")
    y, fit = table.pop("Salary"), read("expected_glmnet_hitters.csv").iloc[row]
    X = pd.get_dummies(table, prefix_sep="", drop_first=True)[fit.index[5:]]
    factors = np.r_[0, [1, 2, 3] * 6] if fit.pf else np.ones(19)
    options = {"penalty_factor": factors / factors.mean(), "standardize": bool(fit.standardize)}
    l1, l2 = fit["lambda"] * fit.alpha, fit["lambda"] * (1 - fit.alpha) / y.std(ddof=0)
    paths = [lasso_path(X, y, alphas=[l1 + l2], l1_ratio=l1 / (l1 + l2), **options)]
    if not l1:
        paths.append(ridge_path(X, y, alphas=[len(y) * l2], **options))
    for path in paths:
        assert_allclose(np.r_[path.intercepts, path.coefs[0]], fit.iloc[4:], rtol=1e-5, atol=1e-7)


def test_the_knots_of_the_diabetes_path(read):
    X, knots = read("diabetes.csv"), read("expected_diabetes_lasso_path.csv")
    y = X.pop("y")
    path = lasso_path(X, y, alphas=knots["lambda"].fillna(0) / len(y))
    assert_allclose(path.coefs, knots[X.columns], atol=1e-7)


def test_meats_has_eleven_columns_at_the_usual_end_and_its_best_fit_further_down(read):
    table = read("meats.csv")
    X, y = table.filter(like="x_").to_numpy(), table.fat.to_numpy()
    usual = lasso_path(X, y, standardize=True)
    assert usual.sizes[-1] == 11
    assert_optimal(X, y, usual, standardize=True)
    cv = cross_validate(lasso_path, X, y, standardize=True)
    assert cv.best.alpha < usual.alphas[-1] / 3
    assert cv.mean_error.min() < 0.75 * cv.mean_error[:100].min()
    assert not cv.at_edge


def test_riboflavin(read):
    X = read("riboflavin.csv.gz")
    y = X.pop("y").to_numpy()
    path = lasso_path(X, y, standardize=True, depth=1e-5)
    assert_optimal(X.to_numpy(), y, path, standardize=True)


def test_least_angle_regression_on_diabetes(read):
    """Efron, Hastie, Johnstone and Tibshirani (2004), who count columns from 1."""
    X, knots = read("diabetes.csv"), read("expected_diabetes_lasso_path.csv")
    y = X.pop("y")
    lar, lasso = lars_path(X, y, method="lar"), lars_path(X, y)
    assert [j + 1 for (j,) in lar.entering[:-1]] == [3, 9, 4, 7, 2, 10, 5, 8, 6, 1]
    assert lar.criterion("cp").argmin() == 7
    assert_allclose(lasso.alphas * len(y), knots["lambda"].fillna(0), 1e-9)
    assert_allclose(lasso.coefs, knots[X.columns], atol=1e-7)
    assert (lasso.leaving[10], lasso.entering[11]) == ((6,), (6,))
    assert lasso.budgets[-1] == pytest.approx(3460.005, abs=1e-3)
    expected = {"bmi": 456.529, "map": 113.637, "hdl": -35.036, "ltg": 394.798}
    for model in (lasso.at(budget=1000), lasso_path(X, y, budgets=1000)[0]):
        assert model.coefficients == pytest.approx(expected, abs=1e-3)


def test_the_quadratic_diabetes_model(read):
    X = read("diabetes64.csv.gz")
    y = X.pop("y").to_numpy()
    lar, lasso = lars_path(X, y, method="lar"), lars_path(X, y)
    assert (len(lar) - 1, len(lasso) - 1) == (64, 104)
    assert lar.budgets[-1] == pytest.approx(59_668, abs=1)
    assert_optimal(X.to_numpy(), y, list(lasso)[:-1])


def test_the_three_searches_on_hitters(read):
    """An Introduction to Statistical Learning, section 6.5.1."""
    table = read("hitters.csv").dropna().drop(columns="Player")
    y, X = table.pop("Salary"), pd.get_dummies(table, prefix_sep="", drop_first=True)
    best = subset_path(X, y)
    paths = {"exhaustive": best} | {
        way: stepwise_path(X, y, direction=way) for way in ("forward", "backward")
    }
    expected = read("expected_coefficients.csv").query("dataset == 'hitters'")
    assert expected.model.nunique() == 3 * 19
    for name, rows in expected.groupby("model"):
        search, size = name.rsplit("_", 1)
        model = paths[search].at(size=int(size))
        found = model.coefficients | {"(Intercept)": model.intercept, "rss": model.rss}
        assert found == pytest.approx(dict(zip(rows.term, rows.value, strict=True)), 1e-8)
    assert [path.rss[7] for path in paths.values()] == pytest.approx(
        [25906547.5, 25954217.1, 25933487.4], abs=0.1
    )
    assert [best.best(name).size for name in ("bic", "cp", "adjusted_r2")] == [6, 10, 11]
    assert {certificate.status for certificate in best.certificates} == {"optimal"}


def test_the_best_two_of_prostate(read):
    table = read("prostate.csv")
    X, train = table.drop(columns=["id", "lpsa", "train"]), table.train == "T"
    X = (X - X.mean()) / X.std()
    model = subset_path(X[train], table.lpsa[train]).at(size=2)
    assert model.coefficients == pytest.approx({"lcavol": 0.740, "lweight": 0.316}, abs=5e-4)
    assert np.mean((table.lpsa - model.predict(X))[~train] ** 2) == pytest.approx(0.492, abs=5e-4)


def test_heuristic_subsets_of_meats_only_improve(read):
    table = read("meats.csv")
    X, y = table.filter(like="x_"), table.fat
    rss = subset_path(X, y, time_limit=0).rss
    assert (np.diff(rss) < 1e-8 * rss[0]).all()
    assert (rss <= stepwise_path(X, y).rss * (1 + 1e-8)).all()


def test_the_exact_path_of_meats_is_proved_to_its_end(read):
    table = read("meats.csv")
    cv = cross_validate(lars_path, table.filter(like="x_"), table.fat, standardize=True)
    assert cv.path.sizes[-1] == 100 and cv.path.gaps.max() <= 1e-9
