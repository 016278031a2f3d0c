import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import regression
from scipy import sparse

import shrinkage
from shrinkage import InputError

matplotlib.use("Agg")
X, Y = regression(0, 40, 5)
HOSTILE = ["<script>", "$x^$", "\x1b[31mred", "_d", "e"]


@pytest.fixture(scope="module")
def path():
    return shrinkage.lasso_path(X, Y)


def test_views_of_a_path_agree(path):
    assert path.coefs.shape == (100, 5)
    assert path.sparse_coefs.format == "csr"
    assert_array_equal(path.sparse_coefs.toarray(), path.coefs)
    assert_array_equal(path.sizes, [len(model.support) for model in path])
    assert_allclose(path.predict(X), np.transpose([model.predict(X) for model in path]))
    assert path[-1].alpha == path.alphas[99]
    with pytest.raises(IndexError):
        path[100]


def test_at_is_exact_or_raises(path):
    assert_array_equal(path.at(alpha=path.alphas[40]).coef, path.coefs[40])
    assert path.at(size=2).rss == path.rss[path.sizes == 2].min()
    for wrong, message in [
        ({"alpha": path.alphas[40] * 1.001}, "never interpolates"),
        ({"size": 6}, "nearest size is 5"),
        ({}, "exactly one"),
    ]:
        with pytest.raises(InputError, match=message):
            path.at(**wrong)


def test_predict_checks_its_input(path):
    with pytest.raises(InputError, match="4 columns"):
        path[50].predict(X[:, :4])
    with pytest.raises(InputError, match="NaN at row 0"):
        path[50].predict(X * np.nan)


@pytest.mark.parametrize("stored", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("step", [1, 99])
def test_sparse_predictions_match_and_find_nan_in_any_column(path, stored, step):
    model = path[step]
    assert_allclose(model.predict(stored(X)), X @ model.coef + model.intercept)
    whole = X.round().astype(np.int8)
    assert_allclose(model.predict(stored(whole)), whole @ model.coef + model.intercept)
    for column in range(X.shape[1]):
        spoilt = X.copy()
        spoilt[3, column] = np.inf
        with pytest.raises(InputError, match=f"infinity at row 3, column {column}"):
            model.predict(stored(spoilt))


@pytest.mark.parametrize("pick", [lambda cv: cv, lambda cv: cv.path, lambda cv: cv.path[-1]])
def test_results_print_and_plot_with_names_as_text(pick):
    result = pick(
        shrinkage.cross_validate(shrinkage.lasso_path, pd.DataFrame(X, columns=HOSTILE), Y)
    )
    assert len(repr(result).splitlines()) < 15
    assert "\x1b" not in repr(result)
    assert "<table>" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    axes = result.plot()
    axes.figure.canvas.draw()
    assert len(axes.lines) + len(axes.patches) >= 3
    matplotlib.pyplot.close(axes.figure)
