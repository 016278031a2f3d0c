import gzip
import json

import numpy as np
import pytest
from references import regression
from typer.testing import CliRunner

import shrinkage
from shrinkage.cli import app

X, Y = regression(0, 30, 4)
LINES = ["a,b,c,d,y", *(",".join(map(repr, row)) for row in np.c_[X, Y].tolist())]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture
def fit(tmp_path):
    def run(content, *options, name="table.csv", target="y"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(app, ["fit", str(tmp_path / name), "--target", target, *options])

    return run


def test_json_is_the_cross_validated_lasso(fit):
    found = json.loads(fit(CLEAN, "--json").stdout)
    cv = shrinkage.cross_validate(shrinkage.lasso_path, X, Y, standardize=True)
    assert found["coefficients"] == pytest.approx(
        {"abcd"[j]: cv.best.coef[j] for j in cv.best.support}
    )
    assert found["intercept"] == pytest.approx(cv.best.intercept)
    assert found["cv_error"] == pytest.approx(cv.mean_error.min())
    assert found["one_se"]["alpha"] == pytest.approx(cv.one_se.alpha)
    assert found["certificate"]["status"] == "optimal"


def test_demo():
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0
    for expected in ("bmi", "442 rows", "mean squared", "optimal"):
        assert expected in result.stdout


def test_gzip(fit):
    assert fit(gzip.compress(CLEAN.encode()), name="table.csv.gz").stdout == fit(CLEAN).stdout


def test_a_missing_file(tmp_path):
    result = CliRunner().invoke(app, ["fit", str(tmp_path / "absent.csv"), "--target", "y"])
    assert result.exit_code == 1
    assert "No such file" in result.stderr


def test_a_terminal_that_knows_only_ascii(tmp_path):
    (tmp_path / "table.csv").write_text(CLEAN.replace("a", "größe", 1), "utf-8")
    arguments = ["fit", str(tmp_path / "table.csv"), "--target", "y"]
    assert r"gr\xf6\xdfe" in CliRunner(charset="ascii").invoke(app, arguments).stdout


def test_names_stay_text(fit):
    output = fit(CLEAN.replace("a,b", "[bold]a[/x],\x1b[2Jb", 1)).stdout
    assert "[bold]a[/x]" in output
    assert "\x1b" not in output
