"""`trust`, in Python and on the command line. benchmarks/recovery.py runs more seeds."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import shrinkage
from benchmarks.recovery_designs import duplicated_signal, gaussian, leading, zhao_yu
from shrinkage.cli import app
from shrinkage.report.recovery_geometry import plot_constraints


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def trust(X, y, **options):
    return shrinkage.trust(frame(X, y), target="y", **options)


def judged(result, verdict):
    return {name for name, each in result.variables.items() if each.verdict == verdict}


@pytest.mark.parametrize("seed", range(5))
def test_zhao_and_yus_third_column_is_a_stand_in(seed):
    result = trust(*zhao_yu(seed))
    assert judged(result, "stable") == {"x0", "x1"}
    if "x2" in result.variables:
        assert result.variables["x2"].verdict == "stand-in"
        assert set(result.variables["x2"].imitates) == {"x0", "x1"}
    assert not result.lasso_trusted and result.recommended_method == "best-subset"
    assert "cannot be trusted on this design: x2" in str(result)
    assert trust(*zhao_yu(seed, (-2, 3, 0))).lasso_trusted


def test_the_recommended_method_finds_what_the_lasso_cannot():
    table = frame(*zhao_yu(0))
    method = shrinkage.trust(table, target="y").recommended_method
    assert set(shrinkage.fit(table, target="y", method=method, rule="1se").coefficients) == {
        "x0",
        "x1",
    }


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_stable_and_signals_are(seed):
    assert not judged(trust(*gaussian(seed, 100, np.zeros(1000)), samples=30), "stable")
    result = trust(*gaussian(seed, 200, leading(1000, np.ones(5))), samples=30)
    assert judged(result, "stable") == {"x0", "x1", "x2", "x3", "x4"} and result.lasso_trusted


@pytest.mark.parametrize("blur", [0, 0.1])
def test_a_duplicated_signal_is_interchangeable(blur):
    for seed in range(3):
        result = trust(*duplicated_signal(seed, blur))
        pair = {"x0", "x49"}
        assert judged(result, "interchangeable") == pair & result.variables.keys() != set()
        for name in judged(result, "interchangeable"):
            assert set(result.variables[name].near_duplicates) == pair - {name}
        assert judged(result, "stable") == {"x1", "x2"}


def test_similar_columns_that_are_both_needed_are_stable():
    X, y = gaussian(0, 500, np.array([5, -5]), correlation=0.98)
    assert judged(trust(X, y), "stable") == {"x0", "x1"}


def test_many_true_columns_are_all_stable():
    result = trust(*gaussian(0, 600, leading(200, np.ones(40))), samples=20)
    assert judged(result, "stable") >= {f"x{j}" for j in range(40)}
    crowded = trust(*gaussian(0, 100, leading(150, np.ones(25)), sigma=0.1), samples=10)
    assert crowded.best_subset == tuple(f"x{j}" for j in range(25))


def test_it_judges_the_model_of_fit_whatever_the_frame():
    X, y = gaussian(1, 120, leading(4, [1, 1]))
    table = frame(X * [1e6, 1e-6, 1, 1], y).assign(kind=list("abc") * 40, w=[1, 2] * 60)
    table.loc[table.kind == "c", "y"] += 3
    table.loc[:5, "x0"] = np.nan
    result = shrinkage.trust(table, target="y", weights="w", seed=3)
    coefficients = {name: each.coefficient for name, each in result.variables.items()}
    assert coefficients == shrinkage.fit(table, target="y", weights="w", seed=3).coefficients
    assert judged(result, "stable") - {"x0 (missing)"} == {"x0", "x1", "kind=c"}
    polars = pl.DataFrame(table.to_dict("list"))
    assert str(shrinkage.trust(polars, target="y", weights="w", seed=3)) == str(result)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


@pytest.mark.parametrize("rows", [4, 7, 30])
def test_tiny_tables_exact_fits_and_constant_targets(rows):
    X, _ = gaussian(2, rows, np.zeros(3))
    assert trust(X, np.ones(rows)).variables == {}
    assert trust(X[:, :1], 2 * X[:, 0]).best_subset == ("x0",)
    assert judged(trust(X, 2 * X[:, 0]), "stable") <= {"x0"}


def test_the_command_line(tmp_path):
    file, page = tmp_path / "table.csv", tmp_path / "page.html"
    table = frame(*zhao_yu(0)).rename(columns={"x2": "<i>$a^$"})
    table.to_csv(file, index=False)

    def run(*options):
        return CliRunner().invoke(app, ["trust", str(file), "--target", "y", *map(str, options)])

    found = json.loads(run("--json", "--report", page).stdout)
    verdicts = {name: each["verdict"] for name, each in found["variables"].items()}
    assert verdicts == {"x0": "stable", "x1": "stable", "<i>$a^$": "stand-in"}
    assert found["irrepresentable_value"] == pytest.approx(4 / 3, abs=0.05)
    assert "&lt;i&gt;" in page.read_text("utf-8") and "<i>" not in page.read_text("utf-8")
    assert "stand-in" in run().stdout
    for mistake in (["--report", file], ["--samples", 1], ["--exclude", "x9"]):
        assert run(*mistake).exit_code == 1 and len(run(*mistake).stderr.splitlines()) == 1


def test_real_tables(read):
    genes = shrinkage.trust(read("riboflavin.csv.gz"), target="y")
    assert not judged(genes, "stable") and "too few" in str(genes)
    spectra = shrinkage.trust(read("meats.csv"), target="fat", exclude=["water", "protein"])
    assert judged(spectra, "interchangeable") == spectra.variables.keys()
    assert not spectra.lasso_trusted


def axes(count=1):
    return Figure().subplots(1, count)


def test_every_result_draws_its_evidence():
    X, y = zhao_yu(0, (-2, 3, 0))
    signs = [-1, 1, 0]
    window = shrinkage.alpha_window(X, y, signs)
    for path in (None, shrinkage.lasso_path(X, y)):
        shade = window.plot(axes(), path=path).patches[-1].get_bbox()
        assert (shade.x0, shade.x1) == pytest.approx(window)
    stability = shrinkage.stability_selection(shrinkage.lasso_path, X, y, alpha=0.5)
    for result, longest in (
        (stability, 1),
        (trust(X, y), 1),
        (shrinkage.irrepresentable(X, [1, 1, 0]), 4 / 3),
        (shrinkage.witness(X, y, signs, 0.5), 0),
    ):
        assert result.plot(ax=axes()).patches[0].get_width() == pytest.approx(longest, abs=0.1)
    for result in (shrinkage.recovery_probability(X, signs, 1), shrinkage.rows_needed(X, signs, 1)):
        assert 0.9 < result.plot(axes()).lines[0].get_ydata().max() <= 1


def test_the_contours_touch_each_region_at_the_solvers_answer():
    X, y = gaussian(1, 200, np.array([2.0, 1.5]), correlation=0.3)

    def touching(budget):
        panels = plot_constraints(X, y, budget=budget, axes=axes(5))
        return [ax.lines[-1].get_xydata()[0] for ax in panels]

    subset = shrinkage.subset_path(X, y).at(size=1).coef
    lasso = shrinkage.lasso_path(X, y, alphas=[1.0]).coefs[0]
    ridge = shrinkage.ridge_path(X, y, alphas=[100.0]).coefs[0]
    net = shrinkage.lasso_path(X, y, alphas=[1.0], l1_ratio=0.5).coefs[0]
    net_budget = np.sqrt(1 + 2 * np.abs(net).sum() + net @ net) - 1
    assert touching(1)[0] == pytest.approx(subset)
    assert touching(np.abs(lasso).sum())[2] == pytest.approx(lasso, abs=2e-3)
    assert touching(net_budget)[3] == pytest.approx(net, abs=2e-3)
    assert touching(np.linalg.norm(ridge))[4] == pytest.approx(ridge, abs=2e-3)
    assert touching(100)[1] == pytest.approx(shrinkage.least_squares(X, y).coef)
