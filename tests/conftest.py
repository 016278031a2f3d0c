import os
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

from shrinkage.regression.lasso import engine, methods
from shrinkage.regression.ridge import problem

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    """Other people's data, which the project does not ship."""
    if "SHRINKAGE_DATA" not in os.environ:
        pytest.skip("Set SHRINKAGE_DATA to the folder of reference data.")
    return Path(os.environ["SHRINKAGE_DATA"])


@pytest.fixture(scope="session")
def read(data_folder):
    return lambda name: pd.read_csv(data_folder / name)


@pytest.fixture
def force(monkeypatch):
    """Make small problems take a route that is otherwise chosen by cost, for large ones."""

    def choose(route):
        if route == "iterative ridge":
            monkeypatch.setattr(problem, "MOST_FACTORED", 0)
            return
        monkeypatch.setattr(engine, "gram_is_cheaper", lambda *_: route == "gram")
        if route == "crowded":
            for name, value in {"_MOST_IDLE": 0, "_CROWD": 0, "_LEAST_ADDED": 4}.items():
                monkeypatch.setattr(engine, name, value)
        if route in ("row space", "conjugate gradients"):
            monkeypatch.setattr(methods, "ALWAYS_FACTORED", 0)
            monkeypatch.setattr(methods.Methods, "_factor_seconds", lambda *_: 1e3)
            by_rows = methods.Methods._row_seconds
            monkeypatch.setattr(
                methods.Methods,
                "_row_seconds",
                by_rows if route == "row space" else lambda *_: float("inf"),
            )
            products = 1e12 if route == "row space" else 1.0
            monkeypatch.setattr(methods.Methods, "_expected_products", lambda *_: products)

    return choose
