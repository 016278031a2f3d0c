"""The command line, as a user runs it."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
import time

import pandas as pd
import pytest
from houses import houses
from numpy.testing import assert_array_equal
from references import regression
from typer.testing import CliRunner

import shrinkage
from shrinkage.cli import app, console
from shrinkage.tables.methods import METHODS

HOUSES = houses()
FIT = "fit houses.csv --target price"


def run(command, stdin=None, **runner):
    return CliRunner(**runner).invoke(app, command.split(), input=stdin)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HOUSES.to_csv("houses.csv", index=False)
    return tmp_path


def test_json_is_the_cross_validated_lasso():
    X, y = regression(0, 30, 4)
    pd.DataFrame(X, columns=list("abcd")).assign(y=y).to_csv("t.csv", index=False)
    found = json.loads(run("fit t.csv --target y --json").stdout)
    cv = shrinkage.cross_validate(shrinkage.lasso_path, X, y, standardize=True)
    assert found["coefficients"] == pytest.approx(
        {"abcd"[j]: cv.best.coef[j] for j in cv.best.support}
    )
    assert found["intercept"] == pytest.approx(cv.best.intercept)
    assert found["cv_error"] == pytest.approx(cv.mean_error.min())
    assert found["one_se"]["alpha"] == pytest.approx(cv.one_se.alpha)
    assert found["certificate"]["status"] == "optimal"
    described = [found[key] for key in ("method", "target", "rows", "columns", "folds", "notes")]
    assert described == ["lasso", "y", 30, 4, 10, []]


def test_every_option_reaches_the_fit():
    frame = HOUSES.assign(w=1 + HOUSES.index % 3, street=HOUSES.index // 6, rooms=HOUSES.index % 4)
    frame.to_csv("t.csv", index=False)
    options = {
        "method": "elastic-net", "exclude": "noise,sold", "keep": "garden", "categorical": "rooms",
        "weights": "w", "group": "street", "degree": 2, "folds": 4, "rule": "1se", "seed": 3,
        "l1_ratio": 0.9,
    }  # fmt: skip
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    found = json.loads(run(f"fit t.csv --target price --json {flags}").stdout)
    assert found == shrinkage.fit(frame, "price", **options).as_dict()


def test_from_a_table_to_a_model_a_report_and_predictions(folder):
    result = run(f"{FIT} --save model.json --report report.html")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "What predicts price" in (folder / "report.html").read_text("utf-8")
    printed = run("predict model.json houses.csv").stdout
    header, *found = printed.splitlines()
    assert header == "prediction"
    assert_array_equal(list(map(float, found)), shrinkage.fit(HOUSES, "price").predict(HOUSES))
    run("predict model.json houses.csv --out out.csv")
    assert (folder / "out.csv").read_text() == printed


def test_predict_reads_files_as_people_save_them(folder):
    run(f"{FIT} --save model.json")
    body = HOUSES.to_csv(index=False, sep=";", decimal=",", na_rep="#DIV/0!", lineterminator="\r\n")
    total = f"Total;{HOUSES['area'].sum():.1f};;;;;;;".replace(".", ",")
    messy = f"Houses\r\n\r\n{body}\r\n{total}".encode("utf-16")
    result = run("predict model.json -", messy)
    assert result.stdout == run("predict model.json houses.csv").stdout
    assert "Left out as totals of other rows: row 125." in result.stderr


def test_a_row_of_gaps_is_still_predicted():
    pd.DataFrame({"a": range(9), "b": [0, 3, 1] * 3}).eval("y = a + b").to_csv("t.csv", index=False)
    run("fit t.csv --target y --method ols --save both.json")
    run("fit t.csv --target y --exclude b --save one.json")
    assert len(run("predict both.json -", "a,b\n1,2\nNA,NA\n3,4\n").stdout.splitlines()) == 4
    assert len(run("predict one.json -", "a\n1\n\n3\n\n").stdout.splitlines()) == 4


def test_copied_columns_stay_text_and_an_unseen_level_warns_once():
    run(f"{FIT} --save model.json")
    keys = ["=1+1", "@a", "-3", "007", "\x1b[2J", "a,b"]
    HOUSES.head(6).assign(town="Leeds", **{"+key": keys}).to_csv("new.csv", index=False)
    result = run("predict model.json new.csv --copy +key")
    copied = [row[0] for row in csv.reader(io.StringIO(result.stdout))]
    assert copied == ["'+key", "'=1+1", "'@a", "-3", "007", r"\x1b[2J", "a,b"]
    assert result.stderr.count("\n") == result.stderr.count("Leeds") == 1


def test_standard_input_may_be_gzipped(folder):
    piped = run("fit - --target price", gzip.compress((folder / "houses.csv").read_bytes()))
    assert piped.stdout == run(FIT).stdout != ""


def test_compare():
    command = "compare houses.csv --target price --methods ridge,stepwise --folds 3"
    found = json.loads(run(f"{command} --json").stdout)
    expected = shrinkage.compare(HOUSES, "price", methods=["ridge", "stepwise"], folds=3)
    assert [each["cv_error"] for each in found["methods"].values()] == expected.mean_error.tolist()
    assert f"Recommended: {found['recommended']}" in run(command).stdout


def test_demo():
    result = run("demo")
    assert result.exit_code == 0
    for expected in ("bmi", "442 rows", "mean squared", "optimal"):
        assert expected in result.stdout


def test_help_lists_the_verbs_and_every_method():
    assert "predict" in run("").stdout
    listed = "".join(run("fit --help").stdout.split())
    assert all(name in listed for name in METHODS)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit houses.csv --target prise", "Did you mean 'price'?"),
        ("fit absent.csv --target price", "No such file"),
        (f"{FIT} --scheduler=", "must be an address"),
        ("fit houses.csv", "--target"),
        ("fti houses.csv", "fit"),
        (f"{FIT} --fold 3", "--folds"),
        (f"{FIT} --folds many", "--folds"),
        (f"{FIT} --seed -1", "seed"),
        (f"{FIT} --decimal x", "decimal mark"),
        (f"{FIT} --save ./houses.csv", "is an input"),
        (f"{FIT} --report link.csv", "is an input"),
        (f"{FIT} --save a --report ./a", "its own name"),
        (f"{FIT} --save absent/model.json", "no folder"),
        ("compare houses.csv --target price --report houses.csv", "is an input"),
        ("predict houses.csv houses.csv", "no saved model"),
        ("predict absent.json houses.csv", "No such file"),
        ("predict model.json houses.csv --out houses.csv", "is an input"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(folder, command, message):
    os.link("houses.csv", "link.csv")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    result = run(command)
    assert result.exit_code
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert message in result.stderr
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_terminal_that_knows_only_ascii():
    HOUSES.rename(columns={"area": "größe"}).to_csv("houses.csv", index=False)
    assert r"gr\xf6\xdfe" in run(FIT, charset="ascii").stdout


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_names_stay_text(monkeypatch, stream):
    frame = HOUSES.rename(columns={"area": "[bold]a[/x]", "age": "\x1b[2Jb"})
    monkeypatch.setattr(sys, "stdout", stream())
    console.show(shrinkage.fit(frame, "price"), as_json=False)
    assert "[bold]a[/x]" in sys.stdout.getvalue()
    assert "\x1b[2J" not in sys.stdout.getvalue()


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_progress_shows_on_a_terminal_only(monkeypatch, stream):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(console, "_SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setenv("TERM", "xterm")
    with console.progress("Fitting") as advance:
        shrinkage.fit(HOUSES, "price", progress=advance)
        time.sleep(0.05)
    assert ("100%" in sys.stderr.getvalue()) == (stream is Terminal)


def test_the_program_loads_neither_pandas_nor_scikit_learn(folder):
    def imports(command, **options):
        line = [sys.executable, "-X", "importtime", "-m", "shrinkage", *command.split()]
        log = subprocess.run(line, capture_output=True, text=True, check=True, **options).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()}

    with open("houses.csv") as table:
        loaded = imports("fit - --target price --save model.json", stdin=table)
    assert "polars" in loaded
    assert not {"pandas", "sklearn", "matplotlib"} & loaded
    assert not {"pandas", "sklearn", "numba"} & imports("predict model.json houses.csv")
