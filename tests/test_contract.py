"""What holds for every method. A new family joins by adding one line to FAMILIES."""

import inspect
import multiprocessing
import os
import pickle
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import array_api_strict
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import regression
from scipy import sparse

import shrinkage
from shrinkage import (
    InputError,
    bridge_path,
    l0_path,
    lars_path,
    lasso_path,
    least_squares,
    omp_path,
    ridge_path,
    stepwise_path,
    subset_path,
)
from shrinkage.numerics.devices import to_host


class Family(NamedTuple):
    """rescaled: the options that go with y → c·y, as a function of the options and c."""

    function: object
    options: dict
    rescaled: object = lambda options, c: options
    strictly_convex: bool = False
    tall_only: bool = False

    def fit(self, X, y=None, **options):
        shape = (len(X), len(X.columns)) if isinstance(X, dd.DataFrame) else np.shape(X)
        if self.tall_only and len(shape) == 2 and 1 < shape[0] < shape[1]:
            pytest.skip("It needs more rows than columns.")
        result = self.function(X, y, **self.options | options)
        return [result] if isinstance(result, shrinkage.Model) else list(result)


def scaled(name, power=1):
    return lambda options, c: options | {name: options[name] * c**power}


def l1_part_scaled(options, c):
    l1, l2 = c * options["l1_ratio"], 1 - options["l1_ratio"]
    return {"alphas": options["alphas"] * (l1 + l2), "l1_ratio": l1 / (l1 + l2)}


ALPHAS = np.array([1.0, 0.3, 0.1, 0.01])
BUDGETS = np.array([0.5, 2.0, 3.5])
FAMILIES = {
    "least squares": Family(least_squares, {}),
    "ridge": Family(ridge_path, {"alphas": 30 * ALPHAS}, strictly_convex=True),
    "lasso": Family(lasso_path, {"alphas": ALPHAS}, scaled("alphas")),
    "positive lasso": Family(lasso_path, {"alphas": ALPHAS, "positive": True}, scaled("alphas")),
    "elastic net": Family(lasso_path, {"alphas": ALPHAS, "l1_ratio": 0.5}, l1_part_scaled, True),
    "relaxed lasso": Family(lasso_path, {"alphas": ALPHAS, "relax": 0.7}, scaled("alphas")),
    "lasso in budgets": Family(lasso_path, {"budgets": BUDGETS}, scaled("budgets")),
    "ridge in budgets": Family(ridge_path, {"budgets": BUDGETS / 12}, scaled("budgets"), True),
    "lars": Family(lars_path, {"min_alpha": 0.01}, scaled("min_alpha")),
    "lars at penalties": Family(lars_path, {"alphas": ALPHAS}, scaled("alphas")),
    "least angle": Family(lars_path, {"method": "lar", "min_alpha": 0.01}, scaled("min_alpha")),
    "omp": Family(omp_path, {"max_size": 8}),
    "matching pursuit": Family(omp_path, {"refit": False, "max_iter": 12}),
    "forward": Family(stepwise_path, {"max_size": 8}),
    "backward": Family(stepwise_path, {"direction": "backward"}, tall_only=True),
    "best subset": Family(subset_path, {"max_size": 3}, tall_only=True),
    "heuristic subsets": Family(subset_path, {"max_size": 6, "time_limit": 0}),
    "l0": Family(l0_path, {"alphas": ALPHAS}, scaled("alphas", 2), tall_only=True),
    "heuristic l0": Family(
        l0_path, {"alphas": ALPHAS[:3], "ridge": 1e-3, "time_limit": 0}, scaled("alphas", 2)
    ),
    "bridge below 1": Family(bridge_path, {"alphas": ALPHAS}, scaled("alphas", 1.5)),
    "bridge above 1": Family(
        bridge_path, {"alphas": ALPHAS, "q": 1.5}, scaled("alphas", 0.5), True
    ),
}


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def in_blocks(X, _=None):
    """Uneven blocks across the longer side, one of them empty."""
    length = max(X.shape)
    lengths = (length // 7, 0, length // 2, length - length // 7 - length // 2)
    return da.from_array(X, (lengths, -1) if len(X) == length else (-1, lengths))


def read_only(X, _):
    X = X.copy()
    X.flags.writeable = False
    return X


def unsorted_with_duplicates(X, _):
    halves = sparse.csc_array(X[::-1] / 2)
    rows = np.repeat(len(X) - 1 - halves.indices, 2).astype(np.int64)
    return sparse.csc_array((np.repeat(halves.data, 2), rows, 2 * halves.indptr), X.shape)


KINDS = {
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "memory-mapped": memory_mapped,
    "int8": lambda X, _: X.astype(np.int8),
    "float32": lambda X, _: X.astype(np.float32),
    "big-endian": lambda X, _: X.astype(">f8"),
    "list": lambda X, _: X.tolist(),
    "csr": lambda X, _: sparse.csr_matrix(X),
    "csc": lambda X, _: sparse.csc_array(X),
    "integer coo": lambda X, _: sparse.coo_array(X.astype(int)),
    "untidy csc": unsorted_with_duplicates,
    "pandas": lambda X, _: pd.DataFrame(X).astype({0: "Int64", 1: "float32"}),
    "polars": lambda X, _: pl.DataFrame(X, orient="row"),
    "memory-mapped int8": lambda X, folder: memory_mapped(X.astype(np.int8), folder),
    "dask": lambda X, _: in_blocks(X.astype(np.int8)),
    "dask frame": lambda X, _: dd.from_pandas(pd.DataFrame(X), 3),
    "device": lambda X, _: array_api_strict.asarray(X, device=array_api_strict.Device("device1")),
}
STORAGES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "sparse": sparse.csr_array,
    "dask": in_blocks,
}


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture(params=[(40, 7), (20, 700)], ids=["tall", "wide"])
def data(request):
    return regression(0, *request.param)


@pytest.fixture(params=STORAGES)
def stored(request):
    return STORAGES[request.param]


def snapshot(X):
    return X.toarray() if sparse.issparse(X) else np.array(to_host(X), float)


def coefs(models):
    return np.array([model.coef for model in models])


def intercepts(models):
    return np.array([model.intercept for model in models])


def assert_same(models, expected, tolerance=1e-9):
    assert_allclose(coefs(models), coefs(expected), atol=tolerance, rtol=tolerance)
    assert_allclose(intercepts(models), intercepts(expected), atol=tolerance, rtol=tolerance)
    assert {model.certificate.status for model in models} == {expected[0].certificate.status}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"fit_intercept": False}], ids=str)
def test_every_kind_of_input_gives_the_same_answer(family, data, kind, options, tmp_path):
    X, y = data
    X = np.round(20 * X) * (np.abs(X) > 0.5)
    given = KINDS[kind](X, tmp_path)
    before = snapshot(given), y.copy()
    models = family.fit(given, y, **options)
    assert_array_equal(snapshot(given), before[0])
    assert_array_equal(y, before[1])
    assert_same(models, family.fit(X, y, **options))
    assert_allclose(models[-1].predict(given), models[-1].intercept + X @ models[-1].coef)


@pytest.mark.parametrize("order", "CF")
def test_float32_read_in_place_gives_the_answer_of_its_cast(family, data, order, monkeypatch):
    monkeypatch.setattr(shrinkage.inputs, "_MANY_SINGLES", 0)
    X, y = np.array(data[0] + 100, np.float32, order=order), data[1]
    models, cast = family.fit(X, y), X.astype(float)
    assert_same(models, family.fit(cast, y))
    assert_allclose(models[-1].predict(X), models[-1].predict(cast), atol=1e-10)


def test_untidy_sparse_input_is_not_tidied_in_place(family):
    X, y = regression(0, 20, 4)
    given = unsorted_with_duplicates(X, None)
    before = given.indices.copy(), given.data.copy()
    family.fit(given, y)
    assert_array_equal((given.indices, given.data), before)


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"fit_intercept": False}], ids=str)
def test_moments_stand_in_for_rows(family, options):
    X, y = regression(0, 60, 7)
    merged = sum(shrinkage.moments(X[rows], y[rows]) for rows in np.split(np.arange(60), [1, 25]))
    assert_same(family.fit(merged, **options), family.fit(X, y, **options))


def test_sparse_input_is_never_made_dense(family):
    random = np.random.default_rng(0)
    X = sparse.random_array((300, 100_000), density=1e-2, rng=random, format="csr")
    y = random.normal(size=300)
    family.fit(X[:, :2000], y, standardize=True)
    tracemalloc.start()
    family.function(X, y, standardize=True, **family.options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 300 * 100_000 / 2


def test_frame_names_are_kept_and_matched(family):
    X, y = regression(0, 30, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = family.fit(frame, y)[-1]
    assert model.names == ("a", "b", "c")
    assert_allclose(model.predict(frame[["c", "a", "b"]].assign(note="text")), model.predict(X))
    with pytest.raises(InputError, match="'b'"):
        model.predict(frame[["a", "c"]])


@pytest.mark.parametrize("c", [1e-8, 1e-3, 1e6])
def test_rescaling_y_rescales_the_answer(family, data, c):
    X, y = data
    models = family.fit(X, c * y, **family.rescaled(family.options, c))
    assert_allclose(coefs(models) / c, coefs(family.fit(X, y)), atol=1e-7)


def test_column_units_do_not_change_a_standardised_fit(family, stored):
    X, y = regression(0, 40, 7)
    units = 10.0 ** np.linspace(-12, 12, 7)
    models = family.fit(stored(X * units), y, standardize=True)
    assert_allclose(coefs(models) * units, coefs(family.fit(X, y, standardize=True)), atol=1e-9)


def test_large_offsets_move_only_the_intercept(family, data, stored):
    X, y = (np.round(array * 2**20) / 2**20 for array in data)  # So that adding 1e8 is exact.
    offsets = 1e8 * (np.arange(X.shape[1]) % 3 == 0)
    models, expected = family.fit(stored(X + offsets), y + 1e8), family.fit(X, y)
    assert_allclose(coefs(models), coefs(expected), atol=1e-7)
    assert_allclose(
        intercepts(models), intercepts(expected) + 1e8 - coefs(models) @ offsets, atol=1e-4
    )


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"fit_intercept": False}], ids=str)
def test_integer_weights_equal_repeated_rows(family, data, stored, options):
    X, y = data
    weights = np.arange(len(y)) % 4
    models = family.fit(stored(X), y, sample_weight=weights, **options)
    expected = family.fit(X.repeat(weights, axis=0), y.repeat(weights), **options)
    assert_same(models, expected)
    assert_allclose([m.rss for m in models], [m.rss for m in expected], rtol=1e-7, atol=1e-18)


def test_row_order_does_not_matter_and_calls_repeat(family, data, stored):
    X, y = data
    order = np.random.default_rng(1).permutation(len(y))
    assert_same(family.fit(stored(X[order]), y[order]), family.fit(X, y))
    assert_array_equal(coefs(family.fit(stored(X), y)), coefs(family.fit(stored(X), y)))


def test_rss_is_that_of_the_predictions(family, data, stored):
    X, y = data
    for model in family.fit(stored(X), y):
        assert model.rss == pytest.approx(np.square(y - model.predict(X)).sum(), 1e-7, abs=1e-20)


@pytest.mark.parametrize("standardize", [False, True])
def test_constant_and_zero_columns_change_nothing(family, data, stored, standardize):
    X, y = data
    nearly = np.where(np.arange(len(y)) % 2, 0.3, 0.1 + 0.2)
    padded = np.column_stack([X, np.full(len(y), 0.1), np.zeros(len(y)), nearly])
    found = coefs(family.fit(stored(padded), y, standardize=standardize))
    assert not found[:, -3:].any()
    assert_allclose(found[:, :-3], coefs(family.fit(X, y, standardize=standardize)), atol=1e-9)


def assert_uniqueness(model, family):
    proved = model.certificate.status == "optimal"
    assert model.certificate.unique is (family.strictly_convex if proved else None)


def test_duplicate_columns(family, data, stored):
    X, y = data
    plain = family.fit(X, y)[-1]
    copied = plain.support[0]
    model = family.fit(stored(np.column_stack([X, X[:, copied]])), y)[-1]
    assert_uniqueness(model, family)
    if family.strictly_convex or family.function is least_squares:
        assert model.coef[-1] == pytest.approx(model.coef[copied])
    else:  # The tie goes to the lowest column.
        assert_allclose(model.coef, np.r_[plain.coef, 0], atol=1e-9)
        assert model.coef[-1] == 0


def test_dependent_columns_fit_no_worse(family, stored):
    X, y = regression(0, 40, 7)
    model = family.fit(stored(np.column_stack([X, (X[:, 0] + X[:, 2]) / 2])), y)[-1]
    assert_uniqueness(model, family)
    if model.certificate.status == "optimal" and not family.strictly_convex:
        assert model.rss == pytest.approx(family.fit(X, y)[-1].rss)


def test_constant_y(family, data, stored):
    X, y = data
    for model in family.fit(stored(X), np.full(len(y), 0.7)):
        assert (model.size, model.intercept, model.rss, model.certificate.gap) == (0, 0.7, 0, 0)


def test_one_row(family, stored):
    for model in family.fit(stored(np.array([[1.0, 2.0, 3.0]])), [5.0]):
        assert (model.size, model.intercept) == (0, 5)


def test_one_column_fits_like_one_beside_zeros(family, stored):
    X, y = regression(0, 20, 1)
    beside_zeros = coefs(family.fit(np.column_stack([X, 0 * X]), y))
    assert_allclose(coefs(family.fit(stored(X), y)), beside_zeros[:, :1])
    slope = min(np.polyfit(X[:, 0], y, 1)[0], family.options.get("budgets", [np.inf])[-1])
    assert beside_zeros[-1, 0] == pytest.approx(slope, rel=0.05)


def test_no_penalty_is_least_squares(family, data, stored):
    if "alphas" not in family.options or {"positive", "ridge"} & set(family.options):
        pytest.skip("It has no penalty to remove, or a constraint remains.")
    X, y = data
    model = family.fit(stored(X), y, alphas=[1.0, 0.0])[-1]
    expected = np.linalg.lstsq(X - X.mean(0), y - y.mean(), 1e-10)[0]
    assert_allclose(model.predict(X), y.mean() + (X - X.mean(0)) @ expected, atol=1e-9)
    if family.function is not lars_path:  # Its limit has the least ℓ1 norm instead.
        assert_allclose(model.coef, expected, atol=1e-9)
    assert model.certificate.status == "optimal"
    assert model.certificate.unique is (len(X) > X.shape[1])


@pytest.mark.parametrize(("bad", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_non_finite_values_are_located(family, stored, bad, name):
    X, y = regression(0, 10, 4)
    spoilt_X, spoilt_y = X.copy(), y.copy()
    spoilt_X[3, 2] = spoilt_y[6] = bad
    with pytest.raises(InputError, match=f"X has {name} at row 3, column 2"):
        family.fit(stored(spoilt_X), y)
    with pytest.raises(InputError, match=f"y has {name} at row 6"):
        family.fit(stored(X), spoilt_y)
    with pytest.raises(InputError, match=f"sample_weight has {name} at row 6"):
        family.fit(stored(X), y, sample_weight=np.where(np.isfinite(spoilt_y), 1, bad))


X5, Y5 = regression(0, 5, 2)
BAD_INPUTS = [
    ({"y": Y5[:4]}, "5 rows"),
    ({"y": None}, "y is missing"),
    ({"y": X5}, r"shape \(5, 2\)"),
    ({"y": list("abcde")}, "real numbers"),
    ({"y": 1e200 * Y5}, "units"),
    ({"X": Y5}, "two dimensions"),
    ({"X": X5[:, :0]}, "at least one row and one column"),
    ({"X": X5 + 1j}, "real numbers"),
    ({"X": X5 * [1, 1e200]}, "x1 .* units"),
    ({"X": X5 * [1e-200, 1]}, "x0 .* units"),
    ({"X": np.ma.masked_greater(X5, 0)}, "masked"),
    ({"X": pd.DataFrame({"a": Y5, "town": list("12345")})}, "'town'"),
    ({"X": pl.DataFrame({"a": Y5, "b": [1, None, 3, 4, 5]})}, "row 1, column 'b'"),
    ({"X": pd.DataFrame({"a": Y5, "b": pd.array([1, None, 3, 4, 5])})}, "row 1, column 'b'"),
    ({"sample_weight": [1, 1, -1, 1, 1]}, "position 2"),
    ({"sample_weight": np.zeros(5)}, "zero"),
    ({"sample_weight": [1, 2]}, "5 rows"),
    ({"fit_intercept": "no"}, "True or False"),
]
BAD_OPTIONS = [
    ({"alphas": [1, -1]}, "position 1"),
    ({"alphas": [np.nan]}, "NaN"),
    ({"alphas": []}, "alphas"),
    ({"alphas": 0}, "at least 1"),
    ({"penalty_factor": [1]}, "2 columns"),
    ({"penalty_factor": [1, -2]}, "position 1"),
    ({"tol": -1}, "tol"),
    ({"max_iter": 0}, "max_iter"),
    ({"time_limit": -1}, "time_limit"),
    ({"max_size": 1.5}, "max_size"),
    ({"keep": [2]}, "no column"),
    ({"budgets": [np.inf]}, "budgets"),
]


EXCLUSIVE = [("budgets", "alphas"), ("refit", "keep")]


def test_bad_input_gets_a_clear_error(family):
    takes = inspect.signature(family.function).parameters
    takes = set(takes) - {rival for own, rival in EXCLUSIVE if own in family.options}
    options = [(change, message) for change, message in BAD_OPTIONS if set(change) <= takes]
    for change, message in BAD_INPUTS + options:
        with pytest.raises(InputError, match=message):
            family.fit(**{"X": X5, "y": Y5} | change)


def test_results_are_immutable_and_pickle_without_the_data(family):
    X, y = regression(0, 5000, 3)
    saved = pickle.dumps(family.function(X, y, **family.options))
    result = pickle.loads(saved)
    assert len(saved) < y.nbytes / 4
    assert repr(result) == repr(family.function(X, y, **family.options))
    with pytest.raises(AttributeError):
        result.rss = 0
    for array in vars(result).values():
        assert not (isinstance(array, np.ndarray) and array.flags.writeable)


def test_calls_from_several_threads(family):
    X, y = regression(0, 200, 6000)
    expected = family.fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        for models in pool.map(lambda _: family.fit(X, y), range(6)):
            assert_same(models, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_from_a_forked_child(family):
    X, y = regression(0, 200, 6000)
    expected = family.fit(X, y)
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    context.Process(target=lambda: answers.put(family.fit(X, y)), daemon=True).start()
    assert_same(answers.get(timeout=120), expected)


def test_ctrl_c_ends_a_fit_and_leaves_the_next_one_sound(family):
    X, y = regression(0, 200, 6000)
    expected = family.fit(X, y)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    give_up = time.monotonic() + 120
    with pytest.raises(KeyboardInterrupt):
        while time.monotonic() < give_up:
            family.fit(X, y)
    assert_same(family.fit(X, y), expected)
