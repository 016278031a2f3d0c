"""`fit` and `compare` on frames, against folds and encodings written out by hand."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from houses import encoded, houses
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from references import regression

import shrinkage
from shrinkage import InputError
from shrinkage.tables import limits, methods
from shrinkage.tables.comparison import Scores
from shrinkage.tables.loading import read_dataset

HOUSES = houses()
LABELS = methods.fold_labels(read_dataset(HOUSES, "price"), 4, 0)


def folds():
    return ((HOUSES[fold != LABELS], HOUSES[fold == LABELS]) for fold in range(4))


@pytest.fixture(scope="module")
def fitted():
    return shrinkage.fit(HOUSES, target="price", folds=4)


def test_the_model_is_the_lasso_on_the_encoded_table(fitted):
    X, alpha = encoded(HOUSES, HOUSES), fitted.as_dict()["alpha"]
    expected = shrinkage.lasso_path(X, HOUSES["price"], alphas=[alpha], standardize=True)[0]
    assert fitted.coefficients == pytest.approx(expected.coefficients)
    assert fitted.intercept == pytest.approx(expected.intercept)
    assert_allclose(fitted.predict(HOUSES), expected.predict(X))
    assert_allclose(fitted.spreads, X.std(ddof=0))
    assert "identifiers: 'house_id'" in repr(fitted)
    assert "constant: 'country'" in repr(fitted)


def test_all_that_is_learnt_is_learnt_inside_each_fold(fitted):
    for errors, (train, test) in zip(fitted.cv.fold_errors, folds(), strict=True):
        path = shrinkage.lasso_path(
            encoded(train, train), train["price"], alphas=fitted.cv.path.alphas, standardize=True
        )
        residuals = path.predict(encoded(test, train)) - test[["price"]].to_numpy()
        assert_allclose(errors, np.mean(residuals**2, axis=0), rtol=1e-6)


def test_folds_share_one_encoding_only_when_nothing_differs():
    complete = HOUSES.drop(columns="age")
    assert read_dataset(complete, "price").preparation(LABELS)
    common = complete.replace({"Bath": "Ely"})
    assert not read_dataset(common, "price").preparation(LABELS)
    assert read_dataset(HOUSES.replace({"Bath": "Ely"}), "price").preparation(LABELS)


def test_polars_pandas_and_a_file_agree(fitted, tmp_path):
    HOUSES.to_csv(tmp_path / "houses.csv")
    polars = pl.read_csv(tmp_path / "houses.csv", try_parse_dates=True)
    for table in (tmp_path / "houses.csv", polars):
        assert shrinkage.fit(table, "price", folds=4).coefficients == fitted.coefficients
        assert_array_equal(fitted.predict(table), fitted.predict(HOUSES))


def test_a_tall_table_of_numbers_is_not_copied_again():
    X, y = regression(0, 10_500, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y, id=range(len(y)))
    data = read_dataset(frame, "y")
    assert np.shares_memory(data.X, data.values[0])
    assert_array_equal(data.X, X)
    assert_array_equal(read_dataset(frame.assign(b=7.0), "y").X, X[:, [0, 2]])
    words = pd.DataFrame({"k": np.where(X[:, 0] > 0, "p", "q"), "y": y})
    assert_array_equal(read_dataset(words, "y").X[:, 0], X[:, 0] <= 0)


@pytest.mark.parametrize("method", methods.METHODS)
def test_every_method_finds_the_signal_and_keeps_what_it_is_told_to(method):
    result = shrinkage.fit(HOUSES, "price", method=method, keep="noise", rule="1se", folds=3)
    assert result.coefficients["area"] == pytest.approx(2, abs=0.2)
    assert "noise" in result.coefficients
    assert result.r_squared > 0.95
    assert result.certificate.status != "stopped"
    assert result.as_dict()["one_se"]["coefficients"] == result.coefficients


def test_a_kept_column_is_unpenalised():
    result = shrinkage.fit(HOUSES, "price", keep=["town", "noise"])
    X = encoded(HOUSES, HOUSES)[["town=Bath", "town=None", "town=York", "noise"]]
    expected = shrinkage.least_squares(X, HOUSES["price"])
    assert result.cv.path[0].coefficients == pytest.approx(expected.coefficients, rel=1e-6)


def test_least_squares_drops_a_reference_level():
    result = shrinkage.fit(HOUSES, "price", method="least squares")
    X = encoded(HOUSES, HOUSES).drop(columns="town=Ely")
    expected = np.linalg.lstsq(np.c_[np.ones(len(X)), X], HOUSES["price"])[0]
    assert_allclose([result.intercept, *result.coefficients.values()], expected, rtol=1e-6)
    assert result.certificate.unique


def test_weights_act_as_repeated_rows_and_groups_share_a_fold():
    frame = HOUSES.assign(times=np.arange(len(HOUSES)) % 3, street=np.arange(len(HOUSES)) // 8)
    weighted = shrinkage.fit(frame, "price", weights="times", group="street")
    repeated = frame.loc[frame.index.repeat(frame["times"])]
    plain = shrinkage.fit(repeated, "price", exclude="times", group="street")
    assert weighted.coefficients == pytest.approx(plain.coefficients)
    assert_allclose(weighted.cv.fold_errors, plain.cv.fold_errors, rtol=1e-6)
    labels = methods.fold_labels(read_dataset(frame, "price", group="street"), 5, 1)
    assert pd.Series(labels).groupby(frame["street"]).nunique().max() == 1


def test_degree_two_finds_squares_and_interactions():
    a, b, k = np.random.default_rng(0).normal(size=(3, 200))
    frame = pd.DataFrame({"a": a, "b": b, "k": np.where(k > 0, "u", "v")})
    frame["y"] = 3 * a * b - 2 * a**2 + 4 * b * (k <= 0)
    result = shrinkage.fit(frame, "y", degree=2, method="stepwise")
    assert result.cv.path.names == ("a", "b", "k=v", "a^2", "a * b", "a * k=v", "b^2", "b * k=v")
    assert result.coefficients == pytest.approx({"a^2": -2, "a * b": 3, "b * k=v": 4})
    assert_allclose(result.predict(frame), frame["y"], atol=1e-9)


@given(st.integers(0, 1000), st.sampled_from([1, 2]))
def test_sparse_and_dense_encodings_are_the_products_of_their_named_factors(seed, degree):
    frame = houses(30, seed)
    data = read_dataset(frame, "price", degree=degree)
    rows = np.random.default_rng(seed).permutation(30)[:20]
    base = encoded(frame, frame.iloc[rows]).reindex(columns=data.names, fill_value=0.0)
    factors = (name.split(" * ") if "^" not in name else [name[:-2]] * 2 for name in data.names)
    expected = np.transpose([base[names].prod(axis=1) for names in factors])
    learnt = data.only(rows).encoding
    for sparse in (False, True):
        X = type(learnt)(learnt.columns, learnt.features, learnt.terms, sparse).matrix(data.values)
        assert_allclose(X.toarray() if sparse else X, expected, rtol=1e-12)


def test_many_levels_are_encoded_sparsely():
    random = np.random.default_rng(0)
    shop = random.integers(0, 400, 3000)
    frame = pd.DataFrame({"shop": shop, "y": 5.0 * (shop == 7) + random.normal(0, 0.1, 3000)})
    assert read_dataset(frame, "y", categorical="shop").X.nnz == 3000
    result = shrinkage.fit(frame, "y", categorical="shop", folds=3)
    assert result.coefficients["shop=7"] == pytest.approx(5, abs=0.5)
    assert result.predict(frame[shop == 7]) == pytest.approx(5, abs=0.5)


def test_a_column_named_like_a_term_loses_no_coefficient():
    frame = HOUSES.rename(columns={"area": "town=York", "noise": "^.*$"})
    assert len(set(read_dataset(frame, "price").names)) == 10


def test_counters_are_identifiers_only_by_name():
    frame = HOUSES.assign(day=range(120), row=range(120), name=[f"no. {i}x" for i in range(120)])
    data = read_dataset(frame, "price")
    assert "day" in data.names
    assert "Left out as identifiers: 'house_id', 'row', 'name'." in data.notes
    assert "row" in read_dataset(frame, "price", keep="row").names


def test_a_constant_target_and_a_tiny_table():
    result = shrinkage.fit(HOUSES.assign(price=7.0).head(3), "price")
    assert (result.coefficients, result.intercept, result.r_squared) == ({}, 7, None)
    assert result.predict(HOUSES[["country"]]).tolist() == [7] * 120


def test_results_pickle_without_the_table():
    small, large = (shrinkage.fit(houses(rows), "price") for rows in (2500, 25_000))
    assert len(pickle.dumps(large)) < 1.2 * len(pickle.dumps(small))
    assert_array_equal(pickle.loads(pickle.dumps(small)).predict(HOUSES), small.predict(HOUSES))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "prise"}, "Did you mean 'price'"),
        ({"target": "town"}, "not numeric.*text"),
        ({"target": "sold"}, "not numeric.*dates"),
        ({"exclude": ["aera"]}, "Did you mean 'area'"),
        ({"keep": "area", "exclude": "area"}, "cannot be kept"),
        ({"weights": "noise"}, "column 'noise'.*no weight"),
        ({"weights": np.ones(120)}, "name of a column"),
        ({"group": "age"}, "no group"),
        ({"group": "garden", "folds": 3}, "at least 3 groups"),
        ({"method": "laso"}, "Did you mean 'lasso'"),
        ({"method": "ridge", "l1_ratio": 0.3}, "no option of ridge"),
        ({"rule": "max"}, "'min', '1se'"),
        ({"degree": 3}, "1 or 2"),
        ({"folds": 1}, "at least 2"),
        ({"exclude": "area,age,town,garden,sold,noise"}, "no column to predict"),
    ],
)
def test_mistakes_name_the_remedy(options, message):
    with pytest.raises(InputError, match=message):
        shrinkage.fit(HOUSES, **{"target": "price"} | options)


def test_limits_refuse_before_any_matrix_is_built(monkeypatch):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 1501)))
    with pytest.raises(InputError, match="1,127,250 terms, past the limit of 1,000,000"):
        shrinkage.fit(wide, "0", degree=2)
    monkeypatch.setattr(limits, "room", lambda: 1000)
    with pytest.raises(InputError, match="120 rows and 10 terms needs"):
        shrinkage.fit(HOUSES, "price")


@pytest.mark.filterwarnings("ignore:.*training never saw")
def test_compare_tunes_each_method_inside_the_same_outer_folds():
    result = shrinkage.compare(HOUSES, target="price", folds=4)
    assert len(result.methods) == 7
    for (place, method), (fold, (train, test)) in itertools.product(
        enumerate(result.methods), enumerate(folds())
    ):
        if fold in (0, LABELS[5]):
            alone = shrinkage.fit(train, "price", method=method, folds=5)
            error = np.mean((alone.predict(test) - test["price"]) ** 2)
            assert result.fold_errors[place, fold] == pytest.approx(error, rel=1e-5), method
    differences = result.fold_errors - result.fold_errors[result.methods.index(result.best)]
    assert_allclose(result.paired_std_error, differences.std(axis=1, ddof=1) / 2)
    final = shrinkage.fit(HOUSES, "price", method=result.recommended, folds=4)
    assert result.fit.coefficients == final.coefficients


def test_the_smallest_model_that_is_not_clearly_worse_is_recommended():
    hardness = np.array([10.0, 50, 90, 30])
    excess = np.array([[0, 0, 0, 0], [2, -1, 1, -1], [1, 1.1, 0.9, 1]])
    sizes = np.array([20.0, 5, 2])
    scores = Scores(("ridge", "lasso", "omp"), hardness + excess, np.ones(4), sizes, np.ones(3))
    assert (scores.best, scores.recommended) == ("ridge", "lasso")
    excess[2] = [-1, -1, 9000, -1]
    ruined = Scores(scores.methods, hardness + excess, np.ones(4), sizes, np.ones(3))
    assert ruined.excess[2] < ruined.paired_std_error[2]
    assert ruined.recommended == "lasso"


@pytest.mark.parametrize(
    ("file", "target", "exclude", "rows", "r_squared"),
    [
        ("hitters.csv", "Salary", (), 263, 0.35),
        ("ames.csv", "Sale_Price", (), 2930, 0.8),
        ("meats.csv", "fat", ("water", "protein"), 215, 0.93),
        ("riboflavin.csv.gz", "y", (), 71, 0.65),
    ],
)
def test_real_tables_need_only_their_target(data_folder, file, target, exclude, rows, r_squared):
    result = shrinkage.fit(data_folder / file, target, exclude=exclude)
    assert (result.as_dict()["rows"], result.certificate.status) == (rows, "optimal")
    assert result.r_squared > r_squared
    assert ("Mas_Vnr_Type=None" in result.cv.path.names) == (file == "ames.csv")


def test_the_default_elastic_net_does_not_depend_on_the_units_of_the_target():
    pounds, pence = (
        shrinkage.fit(HOUSES.assign(price=HOUSES["price"] * unit), "price", method="elastic-net")
        for unit in (1, 100)
    )
    assert_allclose(pence.predict(HOUSES), 100 * pounds.predict(HOUSES))


def test_a_key_need_not_be_all_numbers():
    keys = [*map(str, range(119)), "A17"]
    assert "customer id" not in read_dataset(HOUSES.assign(**{"customer id": keys}), "price").names


def test_levels_that_differ_only_in_spelling_are_pointed_out():
    frame = houses()
    assert not any("spell" in note for note in shrinkage.fit(frame, "price").notes)
    frame.loc[:3, "town"] = ["york", "York.", "york", "York."]
    [note] = [note for note in shrinkage.fit(frame, "price").notes if "spell" in note]
    assert all(repr(word) in note for word in ("town", "York", "york", "York."))
