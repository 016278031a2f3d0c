"""A streamed table gives what the same table gives when it is read whole."""

import contextlib
import gzip
import io
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from houses import houses
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import shrinkage
from shrinkage import InputError
from shrinkage.cli import app
from shrinkage.tables import limits, methods, predictors, streaming
from shrinkage.tables.reading import Dialect, layout, pieces, read_sheet

HOUSES = houses(400)
ROWS = np.arange(400)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def streamed(piece_bytes=5000):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MOST_BYTES_READ_WHOLE", 0)
        patch.setattr(pieces, "PIECE_BYTES", piece_bytes)
        patch.setattr(pieces, "_PARQUET_PIECES", 1)
        yield patch


def saved(content, name="t.csv"):
    text = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    with open(name, "wb") as file:
        file.write(text.encode() if isinstance(text, str) else text)
    return name


def run(command):
    return CliRunner().invoke(app, command.split())


def assert_alike(found, expected, path=""):
    if isinstance(expected, dict):
        assert list(found) == list(expected), path
        for key in expected.keys() - {"gap", "kkt"}:
            assert_alike(found[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_alike(one, other, path)
    else:
        close = pytest.approx(expected, rel=1e-7) if isinstance(expected, float) else expected
        assert found == close, path


def assert_same_fit(found, expected):
    assert_alike(found.as_dict(), expected.as_dict())
    assert_allclose(found.cv.fold_errors, expected.cv.fold_errors, rtol=1e-7)
    assert_allclose(found.residuals, expected.residuals, atol=1e-6)
    assert_allclose(found.spreads, expected.spreads, rtol=1e-9)
    found.save("found.json")
    expected.save("expected.json")
    with open("found.json") as one, open("expected.json") as other:
        assert_alike(json.load(one), json.load(other))


def check(file, piece_bytes=5000, **options):
    expected = shrinkage.fit(file, "price", folds=4, **options)
    with streamed(piece_bytes) as patch:
        patch.delattr(streaming, "gathered")
        assert_same_fit(found := shrinkage.fit(file, "price", folds=4, **options), expected)
    return found


@pytest.mark.parametrize("method", methods.METHODS)
def test_every_method(method):
    patience = {"time_limit": 600} if method in ("best-subset", "l0") else {}
    check(saved(HOUSES), method=method, **patience)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w", "seed": 3},
        {"group": "street", "rule": "1se"},
        {"group": "town"},
        {"group": "street", "keep": "street", "categorical": "street"},
        {"keep": "town,age", "exclude": "noise"},
        {"degree": 2, "exclude": "street,w,sold", "method": "ridge"},
        {"degree": 2, "exclude": "street,w", "method": "least-squares"},
    ],
    ids=str,
)
def test_options(options):
    table = HOUSES.assign(w=ROWS % 4, street=ROWS // 30, noise=HOUSES.noise.mask(ROWS % 7 == 0))
    check(saved(table.assign(price=table.price.mask(ROWS % 50 == 1))), **options)


def late(values, early=None):
    """A column that shows what it is only in its last rows."""
    return pd.Series(values, dtype=object).mask(ROWS < 330, early)


def with_total(table, label="Total"):
    total = table.select_dtypes("number").sum().round(2).to_frame().T.assign(town=label)
    return pd.concat([table, total])


DAYS = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(ROWS // 15, "D"))
NOTED = HOUSES.assign(note=np.where(ROWS % 3, 'a "b",\nc', "Zürich"))
CSV = NOTED.to_csv(index=False)
MESSY = {
    "quoted line ends": CSV,
    "gzip": gzip.compress(CSV.encode()),
    "utf-16": CSV.encode("utf-16"),
    "cp1252, CRLF": NOTED.to_csv(index=False, lineterminator="\r\n").encode("cp1252"),
    "CR, BOM": HOUSES.to_csv(index=False, lineterminator="\r").encode("utf-8-sig"),
    "stray quotes": CSV.replace("Ely", '5" pipe'),
    "decimal commas": HOUSES.to_csv(sep=";", decimal=","),
    "title, blanks, notes": "Sales\n\n" + CSV.replace("\n1300,", "\n\n1300,") + "\nSource: us\n",
    "total": with_total(HOUSES),
    "unlabelled total": with_total(HOUSES, None),
    "subtotals": pd.concat(with_total(HOUSES[s : s + 150], "Sum") for s in (0, 150, 300)),
    "a level like a total": with_total(HOUSES.replace({"Ely": "Average"})),
    "late words": HOUSES.assign(x=late(np.where(ROWS % 2, "a", "b"))),
    "early numbers": HOUSES.assign(x=np.where(ROWS < 110, ROWS % 2, HOUSES.town)),
    "late day first": HOUSES.assign(x=DAYS.dt.strftime("%d/%m/%Y")),
    "late decimal mark": HOUSES.assign(x=late(["2,5"] * 400, "1,250")),
    "late gap word": HOUSES.assign(
        x=HOUSES.area.astype(object).mask(ROWS == 390, "#DIV/0!")[::-1].values
    ),
    "late third value": HOUSES.assign(has_id=late(ROWS % 3, 0), flag=late(ROWS % 2, 0)),
    "late repeat": HOUSES.assign(row=ROWS % 399, index=ROWS),
    "late word among keys": HOUSES.assign(house_id=late(["A17"] * 400, 5)),
    "text keys": HOUSES.assign(name=[f"n{row}x{row}" for row in ROWS]),
    "one value and gaps": HOUSES.assign(x=np.where(ROWS % 3, 0.1, np.nan), z=late(ROWS * np.nan)),
    "a lone value": HOUSES.assign(x=np.where(ROWS == 200, 7.3, np.nan)),
    "large offset": HOUSES.assign(age=HOUSES.age + 1e7),
    "no target at first": HOUSES.assign(price=HOUSES.price.mask(ROWS < 200)),
}


@pytest.mark.parametrize("name", MESSY)
def test_messy_files(name):
    check(saved(MESSY[name]))


def changed(column, row, cell, table=HOUSES):
    return table.assign(**{column: table[column].astype(object).mask(row == ROWS, cell)})


PLAIN = HOUSES.to_csv(index=False)
FAULTY = {
    "stray word": changed("area", 377, "ask"),
    "stray word below quoted line ends": changed("area", 377, "ask", NOTED),
    "stray word in the target": changed("price", 250, "sold"),
    "words at first": HOUSES.assign(area=HOUSES.area.astype(object).mask(ROWS < 120, "ask")),
    "infinity": changed("area", 300, "inf"),
    "doubtful total": changed("garden", 222, None, changed("town", 222, "Total")),
    "two currencies": HOUSES.assign(x=late([f"€{r}" for r in ROWS], "$4")),
    "lacking percent": HOUSES.assign(x=late(ROWS, "4%")),
    "two decimal marks": changed("area", 399, "1,5"),
    "day or month": HOUSES.assign(x=[f"0{r % 9 + 1}/11/2020" for r in ROWS]),
    "short row": PLAIN.replace("\n1300,", "\n1,2\n1300,"),
    "long row": PLAIN.replace("\n1300,", "\n1,1300,"),
    "open quote": PLAIN.replace("\n1300,", '\n"1300,'),
    "no rows": HOUSES[:0],
}


@pytest.mark.parametrize("name", FAULTY)
def test_faults_are_named_alike(name):
    with pytest.raises(InputError) as expected:
        shrinkage.fit(saved(FAULTY[name]), "price")
    with streamed(), pytest.raises(InputError) as found:
        shrinkage.fit("t.csv", "price")
    assert str(found.value) == str(expected.value)


CELLS = st.sampled_from(["a", "", '"b,\nc"', '"d""\n"', 'e"f', ' "g\nh"', "é"])


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=25), st.integers(1, 40))
def test_pieces_end_where_rows_end(tmp_path_factory, rows, size):
    text = "x,y\n" + "".join(f"{a},{b}\n" for a, b in rows)
    file = saved(text, str(tmp_path_factory.getbasetemp() / "cut.csv"))
    with streamed(size):
        grids = [piece.read(()) for piece in pieces.pieces_of(file, Dialect(), ["x", "y"])]
    found = [[(cell or "").strip() for cell in row] for grid in grids for row in grid.body.rows()]
    assert found == [[c.strip() for c in row] for row in layout.records(text.encode(), ",")][1:]
    assert [grid.skipped for grid in grids[1:]] == np.cumsum([len(g.body) for g in grids])[
        :-1
    ].tolist()


def test_valid_utf8_is_never_taken_for_another_encoding():
    assert read_sheet(saved("x,y\n" + "€330,1\n" * 70)).columns["x"][0] == "€330"


def test_parquet():
    frame = pl.read_csv(saved(HOUSES), try_parse_dates=True).cast({"town": pl.Categorical})
    frame.write_parquet("t[1].parquet", row_group_size=70)
    check("t[1].parquet")


def test_levels_that_only_look_like_keys_in_each_piece(monkeypatch):
    monkeypatch.setattr(predictors, "_FEWEST_PLAIN_KEYS", 10)
    table = HOUSES.assign(
        x=[f"k{r % 100}z{r % 100}" for r in ROWS], key=[f"k{r}z{r}" for r in ROWS]
    )
    assert "'key'" in " ".join(check(saved(table), method="ridge").notes)


def test_many_levels_stay_sparse():
    table = houses(1500).assign(street=[f"s{row % 280}x{row % 280}" for row in range(1500)])
    table.loc[7, "street"] = "Lone Lane"
    check(saved(table.assign(w=1 + table.index % 2)), piece_bytes=40_000, weights="w")


@pytest.fixture
def parts(tmp_path):
    (tmp_path / "parts").mkdir()
    saved(HOUSES[:0], "parts/part-0.csv")
    saved(with_total(HOUSES[:100]), "parts/part-2.csv")
    saved(
        HOUSES[100:250].iloc[:, ::-1].to_csv(index=False, sep=";", decimal=","), "parts/part-3.csv"
    )
    pl.read_csv(saved(HOUSES[250:]), try_parse_dates=True).write_parquet("parts/part-10.parquet")
    saved("", "parts/_SUCCESS")
    saved("About these files", "parts/README.txt")
    return "parts"


@pytest.mark.parametrize("mode", [contextlib.nullcontext, streamed])
def test_a_folder_is_one_table(parts, mode):
    expected = shrinkage.fit(saved(HOUSES), "price")
    with mode():
        found = shrinkage.fit(parts, "price")
        with pytest.warns(UserWarning, match="part-2.csv: Left out as totals"):
            assert_allclose(found.predict(parts), expected.predict(HOUSES))
    assert found.notes == (
        "part-2.csv: Left out as totals of other rows: row 102.",
        *expected.notes,
    )
    assert_allclose(found.cv.fold_errors, expected.cv.fold_errors, rtol=1e-7)


def test_folders_name_partitions(tmp_path):
    for town, rows in HOUSES.groupby("town"):
        (tmp_path / f"all/town={town}").mkdir(parents=True)
        saved(rows.drop(columns="town"), f"all/town={town}/0.csv")
    expected = shrinkage.fit(HOUSES, "price", method="ols").coefficients
    assert shrinkage.fit("all", "price", method="ols").coefficients == pytest.approx(expected)


@pytest.mark.parametrize(
    "content",
    [
        HOUSES.drop(columns="age"),
        changed("age", 9, "old"),
        "",
        b"PAR1\0",
        gzip.compress(b"a,b")[:-9],
    ],
    ids=["column", "cell", "empty", "parquet", "gzip"],
)
def test_a_bad_file_is_named(parts, content):
    saved(content, "parts/part-7.csv")
    with pytest.raises(InputError, match=r"part-7\.csv"):
        shrinkage.fit(parts, "price")


def test_no_output_replaces_a_file_of_the_folder(parts):
    assert "is an input" in run("fit parts --target price --save parts/part-2.csv").stderr


def test_a_file_that_changes_is_refused():
    with streamed(), pytest.raises(InputError, match="changed while it was read"):
        shrinkage.fit(saved(HOUSES), "price", progress=lambda *_: saved(HOUSES[::-1]))


def test_verbs_that_need_rows_gather_them_or_refuse(parts, monkeypatch):
    options = {"methods": "lasso,ols", "folds": 3}
    expected = shrinkage.compare(HOUSES, "price", **options)
    assert_allclose(shrinkage.compare(parts, "price", **options).fold_errors, expected.fold_errors)
    monkeypatch.setattr(limits, "room", lambda: 1000)
    for verb in ("compare", "trust"):
        assert "Only fit and predict" in run(f"{verb} {saved(HOUSES)} --target price").stderr


def test_a_tall_table_in_memory_is_encoded_once(monkeypatch):
    table = houses(1000)
    expected = shrinkage.fit(table, "price", folds=3)
    monkeypatch.setattr(methods, "_FEWEST_ROWS_SUMMED", 0)
    monkeypatch.setattr(methods.Dataset, "prepare", lambda *_: pytest.fail("encoded again"))
    assert_same_fit(shrinkage.fit(table, "price", folds=3), expected)


@pytest.fixture
def model():
    shrinkage.fit(HOUSES, "price").save("model.json")


def test_predictions_and_warnings_are_the_same(model):
    saved(
        with_total(
            changed("area", 300, None, changed("town", 350, "Hull", changed("town", 2, "Rye")))
        )
    )
    expected = run("predict model.json t.csv --copy house_id,town")
    with streamed():
        found = run("predict model.json t.csv --copy house_id,town")
    assert found.stderr == expected.stderr and "'Hull', 'Rye'" in found.stderr
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(r.stdout)) for r in (found, expected)))


def test_a_prediction_that_fails_writes_nothing(model, tmp_path):
    saved(changed("area", 377, "ask"))
    saved("old", "out.csv")
    with streamed():
        for more in ("", "--out out.csv"):
            result = run(f"predict model.json t.csv {more}")
            assert result.exit_code == 1 and not result.stdout and "row 379" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "old" and len(list(tmp_path.iterdir())) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot catch SIGTERM.")
def test_a_terminated_prediction_leaves_no_file_and_streaming_needs_no_dask(model, parts, tmp_path):
    code = """
import os, signal, sys
sys.modules["dask"] = sys.modules["distributed"] = None
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
from shrinkage.cli import app
app("predict model.json parts --out out.csv".split())
"""
    before = set(tmp_path.iterdir())
    assert subprocess.run([sys.executable, "-c", code]).returncode == 143
    assert set(tmp_path.iterdir()) == before


def test_a_cluster_gives_the_same_results(model, parts):
    distributed = pytest.importorskip("distributed")
    expected = shrinkage.fit(saved(gzip.compress(PLAIN.encode())), "price")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # The scheduler's usual port may be taken.
        cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, streamed():
        address = cluster.scheduler_address
        assert_same_fit(shrinkage.fit("t.csv", "price", scheduler=address), expected)
        assert cluster.scheduler.n_tasks >= 8
        victim, ticks = cluster.workers[0].pid, itertools.count()
        found = shrinkage.fit(
            "t.csv", "price", scheduler=address,
            progress=lambda *_: next(ticks) == 7 and os.kill(victim, signal.SIGTERM),
        )  # fmt: skip
        assert_same_fit(found, expected)
        remote = run(f"predict model.json parts --scheduler {address}")
        assert remote.stdout == run("predict model.json parts").stdout
        saved(PLAIN.replace("\n1300,", "\n1,1300,"), "parts/part-7.csv")
        with pytest.raises(InputError, match=r"part-7\.csv, row 302"):
            shrinkage.fit(parts, "price", scheduler=address)


def test_an_unreachable_scheduler_gives_one_line(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("shrinkage.tables.workers._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
    result = run(f"fit {saved(HOUSES)} --target price --scheduler tcp://127.0.0.1:{port}")
    assert result.exit_code == 1 and result.stderr.count("\n") == 1
    assert "No Dask scheduler answers" in result.stderr
