import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from references import ElasticNetProblem, assert_optimal, regression, spectra
from scipy import optimize, sparse

import shrinkage
from shrinkage import ConvergenceWarning, InputError, lasso_path
from shrinkage.design import make_design
from shrinkage.regression.lasso import methods

ROUTES = ["gram", "working set", "crowded", "row space", "conjugate gradients"]
AWKWARD = {
    "gaussian": lambda random, X: X,
    "tied": lambda random, X: np.sign(X.round()),
    "duplicated": lambda random, X: X[:, random.integers(X.shape[1], size=X.shape[1])],
    "low rank": lambda random, X: X[:, :2] @ random.normal(size=(X[:, :2].shape[1], X.shape[1])),
    "correlated": lambda random, X: X[:, :1] + 0.01 * X,
    "badly scaled": lambda random, X: X * 10 ** random.uniform(-2, 2, X.shape[1]),
    "mostly zero": lambda random, X: X * (random.random(X.shape) < 0.2),
}


@st.composite
def problems(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, p = draw(st.sampled_from([4, 12, 40])), draw(st.sampled_from([1, 6, 30, 400]))
    X = AWKWARD[draw(st.sampled_from(list(AWKWARD)))](random, random.normal(size=(n, p)))
    y = (X[:, :3].sum(axis=1) + random.normal(size=n)).round(draw(st.sampled_from([0, 9])))
    flags = ("positive", "fit_intercept", "standardize")
    options = {name: draw(st.booleans()) for name in flags}
    options["l1_ratio"] = draw(st.sampled_from([1.0, 0.9, 0.2, 0.0]))
    if draw(st.booleans()):
        options["penalty_factor"] = np.r_[0, random.uniform(0.2, 3, p - 1)]
    if draw(st.booleans()):
        options["sample_weight"] = np.r_[1, 2, random.integers(0, 4, n - 2)]
    return X, y, options


@given(problems(), st.sampled_from([np.asarray, np.asfortranarray, sparse.csc_array]))
def test_awkward_problems_meet_the_optimality_conditions(problem, stored):
    X, y, options = problem
    assert_optimal(X, y, lasso_path(stored(X), y, alphas=20, depth=1e-3, **options), **options)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@given(problems())
def test_cvxpy_never_beats_the_proved_bound(problem):
    X, y, options = problem
    model = lasso_path(X, y, alphas=[0.03], **options)[0]
    reference = ElasticNetProblem(X, y, **options)
    ours = reference.objective(0.03, model.coef, model.intercept)
    theirs = reference.objective(0.03, *reference.solve(0.03))
    assert ours - model.certificate.gap * reference.null <= theirs + 1e-10 * (1 + reference.null)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("stored", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.05},
        {"l1_ratio": 0.0, "fit_intercept": False},
        {
            "l1_ratio": 0.3,
            "positive": True,
            "standardize": True,
            "sample_weight": np.arange(60) % 3,
        },
        {"l1_ratio": 0.5, "penalty_factor": np.arange(300) % 3 + 0.5},
        {"l1_ratio": 0.5, "penalty_factor": np.arange(300) > 2},
    ],
    ids=range(6),
)
def test_every_route_reaches_the_optimum(force, route, stored, options):
    force(route)
    X, y = regression(1, 60, 300)
    assert_optimal(X, y, lasso_path(stored(X), y, alphas=30, **options), **options)


def test_matches_cvxpy_coefficient_for_coefficient():
    X, y = regression(2, 30, 12)
    options = {"l1_ratio": 0.7, "standardize": True, "sample_weight": np.linspace(0.1, 2, 30)}
    for model in lasso_path(X, y, alphas=[0.5, 0.05], **options):
        coef, intercept = ElasticNetProblem(X, y, **options).solve(model.alpha)
        assert_allclose(np.r_[model.intercept, model.coef], np.r_[intercept, coef], atol=1e-7)


def test_orthogonal_columns_are_soft_thresholded():
    X = np.sqrt(20) * np.linalg.qr(np.random.default_rng(0).normal(size=(20, 5)))[0]
    truth = np.array([3, -2, 1, 1, 0])
    path = lasso_path(X, X @ truth, alphas=[2.5, 1.0, 0.25], fit_intercept=False)
    expected = np.sign(truth) * (np.abs(truth) - path.alphas[:, None]).clip(0)
    assert_allclose(path.coefs, expected, atol=1e-12)
    assert_array_equal(path.sizes, [1, 2, 4])


def test_far_more_columns_than_rows_down_to_a_tiny_penalty():
    X, y = regression(3, 25, 3000)
    path = lasso_path(X, y, alphas=np.geomspace(1, 1e-12, 13), fit_intercept=False)
    least_l1 = optimize.linprog(np.ones(6000), A_eq=np.c_[X, -X], b_eq=y).fun
    assert {c.status for c in path.certificates} == {"optimal"}
    assert path.sizes.max() == 25
    assert np.abs(path[-1].coef).sum() == pytest.approx(least_l1, rel=1e-7)


def test_elastic_net_support_far_larger_than_n():
    X, y = regression(4, 30, 4000)
    path = lasso_path(X, y, l1_ratio=0.002, alphas=25)
    assert path.sizes.max() > 1500
    assert_optimal(X, y, path, l1_ratio=0.002)


def test_thousands_of_active_sparse_columns():
    random = np.random.default_rng(5)
    X = sparse.random_array((8000, 12_000), density=2e-3, rng=random, format="csc")
    y = X @ random.normal(size=12_000) + random.normal(size=8000)
    path = lasso_path(X, y, alphas=12, depth=0.1)
    assert path.sizes[-1] > 3000
    assert_optimal(X, y, path)


def test_iteration_that_stalls_hands_over_to_the_factor(force, monkeypatch):
    force("conjugate gradients")
    monkeypatch.setattr(methods, "_MOST_PRODUCTS", 3)
    X, y = regression(6, 40, 200, correlation=5)
    assert_optimal(X, y, lasso_path(X, y, alphas=20))


def test_a_tall_working_set_grows_into_the_whole_gram(force):
    force("working set")
    X, y = regression(7, 700, 300)
    assert_optimal(X, y, lasso_path(X, y))


def test_nearly_collinear_columns_are_refined_against_the_rows():
    random = np.random.default_rng(8)
    t = np.linspace(0, 1, 80)
    X, y = t[:, None] ** np.arange(1, 9), np.sin(9 * t) + 0.05 * random.normal(size=80)
    path = lasso_path(X, y, alphas=np.geomspace(1e-2, 1e-18, 17))
    assert {c.status for c in path.certificates} == {"optimal"}
    assert np.abs(path[-1].coef).sum() > 1e4
    assert path[-1].rss == pytest.approx(shrinkage.least_squares(X, y).rss, rel=1e-8)


def test_what_rounding_hides_is_not_called_optimal():
    random = np.random.default_rng(9)
    common, difference = random.normal(size=(2, 50))
    X = np.column_stack([common, common + 1e-11 * difference, random.normal(size=50)])
    with pytest.warns(ConvergenceWarning):
        model = lasso_path(X, difference, alphas=[0.1], penalty_factor=[0, 0, 1])[0]
    null_rss = len(X) * difference.var()
    assert model.certificate.status == "stopped"
    assert model.certificate.gap >= model.rss / null_rss - 1e-6  # The optimum is nearly zero.


@pytest.mark.parametrize("route", ["gram", "working set", "conjugate gradients"])
def test_max_iter_stops_with_one_warning_and_an_honest_gap(force, route):
    X, y = regression(10, 60, 500, noise=3)
    alphas, problem = [0.3, 0.02], ElasticNetProblem(X, y)
    exact = lasso_path(X, y, alphas=alphas)
    force(route)
    with pytest.warns(ConvergenceWarning) as caught:
        rough = lasso_path(X, y, alphas=alphas, max_iter=1)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert rough[-1].certificate.status == "stopped"
    for found, best in zip(rough, exact, strict=True):
        objectives = [problem.objective(m.alpha, m.coef, m.intercept) for m in (found, best)]
        assert objectives[0] - objectives[1] <= found.certificate.gap * problem.null


def test_no_penalty_with_positive_is_non_negative_least_squares():
    for n, p in [(40, 8), (15, 40)]:
        X, y = regression(11, n, p)
        model = lasso_path(X, y, alphas=[0.0], positive=True, fit_intercept=False)[0]
        assert model.certificate.status == "optimal"
        assert model.rss == pytest.approx(optimize.nnls(X, y)[1] ** 2, abs=1e-10)


def test_ties_go_to_the_lowest_of_many_duplicates():
    X, y = regression(12, 30, 40)
    path = lasso_path(np.tile(X, 60) * np.repeat([1, -1] * 30, 40), y)
    assert_allclose(path.coefs[:, :40], lasso_path(X, y, alphas=path.alphas).coefs, atol=1e-9)
    assert not path.coefs[:, 40:].any()
    assert {c.unique for c in path.certificates[1:]} == {False}


def test_thousands_of_identical_sparse_columns():
    random = np.random.default_rng(15)
    X = sparse.random_array((100, 20_000), density=4e-3, rng=random, format="csc")
    y = random.normal(size=100)
    path = lasso_path(X, y, alphas=8, depth=0.1, standardize=True)
    assert_optimal(X.toarray(), y, path, standardize=True)
    assert path.sizes.max() < 100
    assert path[-1].certificate.unique is False


def test_the_default_grid_starts_where_the_first_column_enters():
    X, y = regression(13, 50, 8)
    for options in [{}, {"l1_ratio": 0.4}, {"positive": True}, {"penalty_factor": np.arange(8)}]:
        top = lasso_path(X, y, **options).alphas[0]
        sizes = lasso_path(X, y, alphas=[top, top * (1 - 1e-6)], **options).sizes
        assert_array_equal(sizes - ("penalty_factor" in options), [0, 1])


def test_a_default_grid_that_rare_columns_stretch_ends_once_the_fit_saturates():
    random = np.random.default_rng(16)
    X = sparse.random_array((1500, 6000), density=2e-3, rng=random, format="csc")
    X = X @ sparse.diags_array(np.r_[1e-6, np.ones(5999)])
    y = random.normal(size=1500)
    path = lasso_path(X, y)
    assert len(path) < 100
    assert path.alphas[-1] < path.alphas[0] / 100
    assert path.sizes[-1] > 1000
    assert {c.status for c in path.certificates} == {"optimal"}


def test_a_given_grid_keeps_its_order():
    X, y = regression(14, 30, 5)
    alphas = [0.1, 0.0, 1.0, 0.1, 0.5]
    path = lasso_path(X, y, alphas=alphas)
    assert_array_equal(path.alphas, alphas)
    assert_allclose(path.coefs, [lasso_path(X, y, alphas=alpha)[0].coef for alpha in alphas])


@pytest.mark.parametrize("option", [{"l1_ratio": 1.5}, {"positive": 1}, {"depth": 0}], ids=str)
def test_options_are_checked(option):
    with pytest.raises(InputError, match=next(iter(option))):
        lasso_path(*regression(0, 5, 2), **option)


def test_threads_that_share_an_elastic_net_agree_with_one(monkeypatch):
    X, y = regression(0, 400, 700)
    alone = lasso_path(X, y, l1_ratio=0.2, alphas=30, depth=1e-3)
    monkeypatch.setattr(methods, "thread_count", lambda _: 3)
    shared = lasso_path(X, y, l1_ratio=0.2, alphas=30, depth=1e-3)
    assert_optimal(X, y, shared, l1_ratio=0.2)
    assert_allclose(shared.coefs, alone.coefs, atol=1e-8)


@pytest.mark.parametrize("alphas", [30, [1e-3]])
def test_near_copies_do_not_swell_the_working_set(alphas):
    X, y = spectra(0, 60, 20_000)
    assert_optimal(X, y, lasso_path(X, y, alphas=alphas))
    tracemalloc.start()
    lasso_path(X, y, alphas=alphas)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes


@pytest.mark.parametrize("kind", ["gaussian", "duplicated", "correlated", "badly scaled"])
@pytest.mark.parametrize("seed", range(3))
def test_cutting_and_sampling_columns_changes_no_answer(force, kind, seed):
    random = np.random.default_rng(seed)
    X = AWKWARD[kind](random, random.normal(size=(30, 400)))
    y = X[:, :3].sum(axis=1) + random.normal(size=30)
    force("gram")
    whole = lasso_path(X, y, alphas=40)
    force("crowded")
    cut = lasso_path(X, y, alphas=40)
    assert_allclose(cut.coefs, whole.coefs, atol=1e-6 * np.abs(whole.coefs).max())
    assert_array_equal(cut.evidence.unique[1:], whole.evidence.unique[1:])


@pytest.mark.parametrize("options", [{"fit_intercept": False}, {"standardize": True}])
def test_indicators_are_iterated_on_their_sparse_gram_matrix(force, monkeypatch, options):
    random = np.random.default_rng(0)
    levels = [np.eye(k)[random.integers(k, size=2000)] for k in (40, 12)]
    X = np.hstack([*levels, 50 + random.normal(size=(2000, 1))])
    y = X @ random.normal(size=53) + random.normal(size=2000)
    options = options | {"l1_ratio": 0.9, "sample_weight": np.arange(2000) % 3}
    force("conjugate gradients")
    monkeypatch.setattr("shrinkage.design.sparse._CALLS_BEFORE_A_GRAM", 0)
    assert_optimal(X, y, lasso_path(sparse.csc_array(X), y, alphas=20, **options), **options)
    design = make_design(sparse.csc_array(X), y, True, True, options["sample_weight"])
    vectors = random.normal(size=(53, 3))
    product = design.gram_operator(design.columns, 8)(vectors)
    assert_allclose(product, design.gram() @ vectors, atol=1e-10)
