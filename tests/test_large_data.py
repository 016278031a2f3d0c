"""Dask blocks and memory-mapped files: the in-memory answers, in few passes and little memory."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import regression
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import shrinkage
from shrinkage import InputError, cross_validate, lasso_path, least_squares, omp_path, ridge_path
from shrinkage.selection import folds

X, Y = regression(0, 300, 8)
UNEVEN = (40, 0, 1, 159, 100, 0)
LABELS = np.random.default_rng(0).integers(0, 5, 300)
PATHS = ["lasso", "ridge", "lars", "omp", "stepwise", "subset", "l0", "bridge"]


class Counted:
    """A Dask array, and how many times its blocks have been read."""

    def __init__(self, values, chunks):
        self._read = []
        meta = np.empty((0, 0), values.dtype)
        self.array = da.from_array(values, chunks, name=False).map_blocks(self._see, meta=meta)

    def _see(self, block):
        self._read.append(block.shape)
        return block

    def __dask_tokenize__(self):
        return id(self)

    @property
    def passes(self):
        return len(self._read) / self.array.npartitions


def tall(X=X, y=Y):
    """y is cut from the same blocks as X."""
    counted = Counted(np.column_stack([X, y]), (UNEVEN, -1))
    return counted, counted.array[:, :-1], counted.array[:, -1]


def genotypes(n, p):
    random = np.random.default_rng(0)
    X = random.binomial(2, random.uniform(0.05, 0.5, p), (n, p)).astype(np.int8)
    return X, X[:, :: p // 10] @ random.normal(size=10) + random.normal(size=n)


WIDE_X, WIDE_Y = genotypes(80, 12_000)


def assert_same_path(found, expected, tolerance=1e-8):
    assert_allclose(found.coefs, expected.coefs, atol=tolerance)
    assert_allclose(found.intercepts, expected.intercepts, atol=tolerance)
    assert_allclose(found.rss, expected.rss, rtol=1e-7, atol=1e-12)
    assert_array_equal(found.evidence.status, expected.evidence.status)
    assert_array_equal(found.evidence.unique, expected.evidence.unique)


def assert_same_cv(found, expected):
    assert_same_path(found.path, expected.path)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-8)
    assert_allclose(found.fold_weights, expected.fold_weights)


@pytest.mark.parametrize("name", PATHS)
def test_every_method_and_all_folds_share_one_pass(name):
    function, (counted, blocks, y) = getattr(shrinkage, f"{name}_path"), tall()
    found = cross_validate(function, blocks, y, folds=LABELS, standardize=True)
    assert counted.passes == 1
    assert_same_cv(found, cross_validate(function, X, Y, folds=LABELS, standardize=True))


@pytest.mark.parametrize("function", [least_squares, shrinkage.basis_pursuit])
def test_single_models_take_one_pass(function):
    options = {} if function is least_squares else {"delta": np.linalg.norm(Y - Y.mean()) * 0.8}
    counted, blocks, y = tall()
    found, expected = function(blocks, y, **options), function(X, Y, **options)
    assert counted.passes == 1
    assert_allclose(found.coef, expected.coef, atol=1e-10)
    assert repr(found).split("certificate")[0] == repr(expected).split("certificate")[0]


def test_ill_conditioned_columns_get_one_more_pass_and_their_digits():
    powers = np.vander(np.linspace(1, 3, 300), 9, increasing=True)[:, 1:]
    counted, blocks, y = tall(powers, 1 + powers.sum(axis=1))
    model = least_squares(blocks, y)
    assert (counted.passes, model.rank, model.certificate.status) == (2, 8, "optimal")
    assert_allclose([model.intercept, *model.coef], 1, atol=1e-6)


def test_all_folds_share_the_refinement_pass():
    near = np.column_stack([X, X[:, 0] + 1e-7 * np.sin(np.arange(300))])
    y = near[:, -1] + X[:, 1] + 1e-5 * Y
    counted, *blocks = tall(near, y)
    options = {"folds": LABELS, "alphas": [0.1, 1e-13, 0]}
    found, expected = (cross_validate(lasso_path, *data, **options) for data in (blocks, (near, y)))
    assert counted.passes == 2
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-6)
    assert_allclose(found.path.predict(near), expected.path.predict(near), atol=1e-8)


def test_data_that_change_between_passes_are_refused():
    twins, random = np.column_stack([X, X[:, 0]]), np.random.default_rng(0)
    y = da.from_array(Y, 100).map_blocks(lambda y: y + random.normal(size=len(y)), dtype=float)
    with pytest.raises(InputError, match="second read"):
        least_squares(da.from_array(twins, (100, -1)), y)


@pytest.mark.parametrize(
    "options",
    [
        {"standardize": True, "sample_weight": np.arange(300) % 3 * (np.arange(300) > 50)},
        {"fit_intercept": False},
        {"penalty_factor": [0, 1, 2, 0, 1, 1, 5, 1], "standardize": True},
    ],
)
def test_leave_one_out_by_a_second_read(options):
    counted, blocks, y = tall(X + 5)
    found, expected = ridge_path(blocks, y, **options), ridge_path(X + 5, Y, **options)
    assert counted.passes == 2
    assert_allclose(found.loo_error, expected.loo_error, rtol=1e-9)
    assert ridge_path(shrinkage.moments(blocks, y, factor=True)).loo_error is None


@pytest.mark.parametrize(
    "options",
    [
        {"folds": 7, "seed": 3},
        {"folds": 3, "groups": LABELS},
        {"folds": KFold(4)},
        {"folds": GroupKFold(3), "groups": LABELS},
        {"folds": np.array(list("edcba"))[LABELS]},
        {"folds": da.from_array(LABELS - 2.5, 70), "sample_weight": da.from_array(LABELS, 110)},
    ],
)
def test_folds_are_the_in_memory_ones(options, monkeypatch):
    monkeypatch.setattr(folds, "_RUN", 64)
    found = cross_validate(lasso_path, da.from_array(X, (UNEVEN, 3)), Y, **options)
    assert_same_cv(found, cross_validate(lasso_path, X, Y, **options))


def test_frames_with_empty_partitions_keep_their_names():
    table = pd.DataFrame(X, columns=list("abcdefgh")).assign(y=Y, fold=LABELS)
    kept = (table.index < 50) | (table.index > 130)
    frame = dd.from_pandas(table.assign(kept=kept), 8)
    frame, table, names = frame[frame.kept], table[kept], list("abcdefgh")
    found = cross_validate(lasso_path, frame[names], frame.y, folds=frame.fold)
    assert_same_cv(found, cross_validate(lasso_path, table[names], table.y, folds=table.fold))
    assert found.best.names == tuple(names)
    assert_allclose(found.path.predict(frame).compute(), found.path.predict(table))
    assert cross_validate(lasso_path, frame[names], frame.y).fold_weights.sum() == len(table)
    assert_same_path(lasso_path(frame[names], frame.y.repartition(npartitions=3)), found.path)


def test_offsets_that_drift_and_a_far_first_row():
    drifting = np.round(X * 2**20) / 2**20
    drifting[:, 0] += 1e8 + 1e3 * (np.arange(300) > 200)
    drifting[41, 1], weights = 1e9, np.where(np.arange(300) == 41, 1e-20, 1)
    found = least_squares(*tall(drifting)[1:], sample_weight=weights)
    assert_allclose(found.coef, least_squares(drifting, Y, sample_weight=weights).coef, atol=1e-9)


def test_sparse_blocks_and_a_function_of_the_users_own():
    blocks = da.from_array(X, (100, -1)).map_blocks(sparse.csr_array)

    def own(X, y, **options):
        return lasso_path(X, y, positive=True, **options)

    assert_same_cv(cross_validate(own, blocks, Y), cross_validate(own, X, Y))


def test_a_bad_block_is_named():
    spoilt = X.copy()
    spoilt[205, 3] = np.nan
    with pytest.raises(InputError, match=r"Block 4 of X \(rows 200 to 299\).* row 205, column 3"):
        cross_validate(lasso_path, *tall(spoilt)[1:])
    with pytest.raises(InputError, match=r"Block 2 of X \(columns 200 to 299\).* column 205"):
        lasso_path(da.from_array(spoilt.T, (-1, 100)), Y[:8])
    frame = dd.from_pandas(pd.DataFrame(spoilt).assign(y=Y), 3)
    with pytest.raises(InputError, match=r"Block 2 of X: .* row 5, column '3'.* within the block"):
        lasso_path(frame.drop(columns="y"), frame.y)
    with pytest.raises(InputError, match=r"Block \d of X: It has 100 rows, but y's has"):
        lasso_path(frame.drop(columns="y").fillna(0), da.from_array(Y, ((90, 110, 100),)))
    short = da.from_array(X, (100, -1)).map_blocks(lambda block: block[:, 1:], dtype=float)
    with pytest.raises(InputError, match=r"Block \d of X.*shape \(100, 7\)"):
        lasso_path(short, Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: lasso_path(X, y[:-1]), "300 rows"),
        (lambda X, y: lasso_path(X, X), "one column"),
        (lambda X, y: lasso_path(X * 1e200, y), "units"),
        (lambda X, y: lasso_path(X, y, sample_weight=0 * y), "zero"),
        (lambda X, y: lasso_path(X[X[:, 0] > 99], y[X[:, 0] > 99]), "empty"),
        (lambda X, y: cross_validate(lasso_path, X, y, folds=ShuffleSplit(3)), "tested in one"),
        (lambda X, y: cross_validate(lasso_path, X, y, folds=0 * LABELS), "two folds"),
        (lambda X, y: cross_validate(lasso_path, X, y, prepare=print), "in memory"),
        (lambda X, y: shrinkage.stability_selection(lasso_path, X, y), "in memory"),
        (lambda X, y: shrinkage.RidgeCV(cv=3).fit(X, y), "leave-one-out"),
    ],
)
def test_what_blocks_cannot_do_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(*tall()[1:])


ESTIMATORS = """Lasso LassoCV ElasticNetCV LinearRegression Ridge RidgeCV Lars LassoLars Bridge
L0Regression BestSubset Stepwise OrthogonalMatchingPursuit"""


@pytest.mark.parametrize("name", ESTIMATORS.split())
def test_estimators_fit_blocks_and_predict_lazily(name):
    counted, blocks, y = tall()
    found, expected = (getattr(shrinkage, name)().fit(*data) for data in ((blocks, y), (X, Y)))
    predictions = found.predict(blocks)
    assert counted.passes == 1 + (name == "RidgeCV")
    assert_allclose(predictions.compute(), expected.predict(X), atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"standardize": True, "l1_ratio": 0.5},
        {"positive": True, "fit_intercept": False, "sample_weight": np.arange(80) % 3},
        {"penalty_factor": (np.arange(12_000) > 1) * (1 + np.arange(12_000) % 2)},
        {"alphas": [0.01]},
    ],
    ids=lambda options: ",".join(options),
)
def test_one_pass_checks_many_penalties(options):
    counted = Counted(WIDE_X, (50, 2500))
    assert_same_path(
        lasso_path(counted.array, WIDE_Y, **options), lasso_path(WIDE_X, WIDE_Y, **options)
    )
    assert counted.passes <= 15 + 2 * ("penalty_factor" in options)


def test_wide_twins_and_penalties_near_rounding():
    twins = np.column_stack([WIDE_X[:20, :900], WIDE_X[:20, :900]])
    alphas = [0.5, 0.05, 1e-5, 1e-9]
    found = lasso_path(da.from_array(twins, (-1, 500)), WIDE_Y[:20], alphas=alphas)
    assert_same_path(found, lasso_path(twins, WIDE_Y[:20], alphas=alphas))


@pytest.mark.parametrize("function", [omp_path, shrinkage.stepwise_path])
def test_greedy_searches_take_several_steps_a_pass(function):
    counted = Counted(WIDE_X, (-1, 2500))
    found = function(counted.array, WIDE_Y, max_size=16)
    assert_same_path(found, function(WIDE_X, WIDE_Y, max_size=16))
    assert counted.passes <= 14


@pytest.mark.parametrize("name", ["Ridge", "RidgeCV", "LinearRegression", "Stepwise"])
def test_estimators_fit_wide_blocks(name):
    X, estimator = WIDE_X[:, :1500], getattr(shrinkage, name)
    blocks = da.from_array(X, (-1, 400))
    found, expected = estimator().fit(blocks, WIDE_Y), estimator().fit(X, WIDE_Y)
    assert_allclose(found.coef_, expected.coef_, atol=1e-8)
    assert_allclose(found.predict(blocks).compute(), expected.predict(X), atol=1e-8)


@pytest.mark.parametrize(("name", "degree", "digits"), [("longley", 1, 11), ("filip", 10, 6)])
def test_nist_certified_values_from_blocks(read, name, degree, digits):
    table, certified = read(f"nist_{name}.csv"), read("nist_certified.csv")
    columns = table.drop(columns="y").to_numpy(float)
    X = np.hstack([columns**power for power in range(1, degree + 1)])
    model = least_squares(da.from_array(X, (7, -1)), table.y)
    wanted = certified[(certified.dataset == name) & certified.parameter.str.startswith("B")]
    assert_allclose([model.intercept, *model.coef], wanted.estimate, 10.0**-digits)
    assert (model.rank, model.certificate.status) == (X.shape[1], "optimal")


def test_wide_blocks_cross_validate():
    options = {"folds": 3, "alphas": 10, "depth": 0.2}
    found = cross_validate(lasso_path, da.from_array(WIDE_X, (-1, 5000)), WIDE_Y, **options)
    assert_same_cv(found, cross_validate(lasso_path, WIDE_X, WIDE_Y, **options))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(400, 40_000), (200_000, 80)], ids=["wide", "tall"])
def test_mapped_int8_stays_int8(shape, order, tmp_path):
    X = np.random.default_rng(0).integers(0, 3, shape, np.int8)
    y = X[:, :5] @ np.arange(5.0) + np.sin(np.arange(len(X)))
    np.save(tmp_path / "X.npy", np.asarray(X, order=order))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = shrinkage.Lasso(0.1).fit(X, y).predict(X)
    tracemalloc.start()
    found = shrinkage.Lasso(0.1).fit(mapped, y).predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, expected, atol=1e-9)
    assert peak < 8 * X.size / 3
