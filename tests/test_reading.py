"""Files as people save them give the clean file's values, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from shrinkage import InputError
from shrinkage.tables import limits
from shrinkage.tables.loading import read_dataset
from shrinkage.tables.reading import cells, dates, read_matrix

RANDOM = np.random.default_rng(0)
N = 12
HEADER = ["name", "größe", "kind", "when", "y"]
SIZES = (3000 * RANDOM.normal(size=N)).round(2).tolist()
KINDS = ["None", "Zürich", "a, b"] * (N // 3)
DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(11 * i) for i in range(N)]
Y = RANDOM.normal(5, 1, N).round(2).tolist()
ROWS = [[f"unit {i}", *row] for i, row in enumerate(zip(SIZES, KINDS, DAYS, Y, strict=True))]
TOTAL = ["Total", round(sum(SIZES), 2), "", "", round(sum(Y), 2)]


def text(rows=ROWS, header=HEADER, sep=",", number=repr, day="%Y-%m-%d", **options):
    def cell(value):
        if isinstance(value, datetime.date):
            return value.strftime(day)
        return number(value) if isinstance(value, float) else value

    out = io.StringIO()
    writer = csv.writer(out, delimiter=sep, lineterminator="\n", **options)
    writer.writerows([list(map(cell, row)) for row in [*[header] * bool(header), *rows]])
    return out.getvalue()


def german(value, thousands=""):
    return f"{value:,}".translate({ord(","): thousands, ord("."): ","})


def with_cell(row, column, value):
    rows = [list(each) for each in ROWS]
    rows[row][column] = value
    return rows


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yy"}) as book:
        for name, (corner, rows) in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(corner + place, corner, row)
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet(out)
    return out.getvalue()


CLEAN = text()
LINES = CLEAN.splitlines()


@pytest.fixture
def file(tmp_path):
    def write(content):
        name = tmp_path / "table [1].csv"
        name.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": text(sep="\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": text(sep="|"),
    "quotes": text(quoting=csv.QUOTE_ALL),
    "spaces": text(sep=";").replace(";", " ; "),
    "spaces before quotes": text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "an inch mark": CLEAN.replace("unit 3", '3" unit'),
    "decimal commas": text(sep=";", number=german),
    "quoted decimal commas": text(number=german),
    "thousands commas": text(number="{:,}".format),
    "thousands points": text(sep=";", number=lambda v: german(v, ".")),
    "thousands spaces": text(sep=";", number=lambda v: german(v, "\u202f")),
    "accounts": text(number=lambda v: f"(${-v:,})" if v < 0 else f"${v:,}"),
    "typographic minus": text(number=lambda v: repr(v).replace("-", "−")),
    "blank rows": "\n" + "\n\n".join(LINES) + "\n,,,,\n  \n",
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "a title": "Results of the trial, 2024\n\n" + CLEAN,
    "export details": "Report,y,,,\nDate,2024-05-01,,,\n,,,,\n" + CLEAN,
    "group names": "Unit,Predictors,,,Outcome\n" + CLEAN,
    "units": text([["", "cm", "", "", "kg"], *ROWS]),
    "a separator line": "sep=;\n" + text(sep=";"),
    "a total": text([*ROWS, TOTAL]),
    "a total on top": text([TOTAL, *ROWS]),
    "a total in another language": text([*ROWS, ["Yhteensä", *TOTAL[1:]]]),
    "a stale total": text([*ROWS, ["TOTAL:", 1.0, "", "", 2.0]]),
    "a total and a mean": text([*ROWS, TOTAL, ["Average", sum(SIZES) / N, "", "", sum(Y) / N]]),
    "statistics": text([*ROWS, ["Mean", sum(SIZES) / N, "", "", sum(Y) / N], ["SD", 9, "", "", 1]]),
    "subtotals": text(
        [*ROWS[:5], ["North total", sum(SIZES[:5]), "", "", sum(Y[:5])], *ROWS[5:],
         ["South total", sum(SIZES[5:]), "", "", sum(Y[5:])], ["Grand Total", *TOTAL[1:]]]
    ),
    "a footnote": text([*ROWS, TOTAL]) + "\nSource: the survey\n",
    "day first": text(day="%d/%m/%Y"),
    "month first": text(day="%m/%d/%y"),
    "month names": text(day="%b %d, %Y"),
    "times": text(day="%Y-%m-%dT02:00:00+02:00"),
    "row labels": text(header=["", *HEADER[1:]]),
    "upper case": text(header=[*HEADER[:-1], "Y "]),
    "parquet": parquet(),
    "xlsx": workbook(data=(0, [HEADER, *ROWS])),
    "xlsx with more": workbook(about=(0, [["Notes"]]), data=(2, [["Title"], HEADER, *ROWS, TOTAL])),
}  # fmt: skip


def assert_clean(data):
    levels = [[kind == level for level in sorted(set(KINDS))] for kind in KINDS]
    days = [(day - datetime.date(1970, 1, 1)).days for day in DAYS]
    assert data.names == ("größe", "kind=None", "kind=Zürich", "kind=a, b", "when")
    assert_array_equal(data.X, np.c_[SIZES, levels, days])
    assert_array_equal(data.y, Y)


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them(file, form):
    data = read_dataset(file(SAME[form]), "y")
    assert_clean(data)
    assert ("total" in form) <= any("totals" in note for note in data.notes)


def test_frames():
    frame = pd.DataFrame(ROWS, columns=HEADER)
    typed = frame.astype({"kind": "category", "größe": "Float64", "when": "datetime64[s]"})
    zoned = typed.assign(when=typed["when"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    polars = pl.DataFrame(ROWS, HEADER, orient="row")
    for each in (frame, typed, zoned, frame.astype(str), polars, polars.lazy()):
        assert_clean(read_dataset(each, "y"))


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "#DIV/0!", " NaN ", "None", "-"])
def test_gaps_in_numbers_are_filled_and_flagged(file, gap):
    data = read_dataset(file(text(with_cell(2, 1, gap))), "y")
    assert data.names[:2] == ("größe", "größe (missing)")
    assert_allclose(data.X[2, :2], [np.delete(SIZES, 2).mean(), 1])


LONG = "a,y\n" + "".join(f"{i % 7}.5,{i % 5}\n" for i in range(3000))
REFUSED = [
    (text(with_cell(3, 1, "oops")), "row 5, column 'größe': 'oops' is not a number"),
    (text(with_cell(3, 1, "all")), "row 5, column 'größe': 'all' is not a number"),
    (LONG + "approx 3,1\n", "row 3002, column 'a': 'approx 3' is not a number"),
    (LONG + '"3,5",1\n', "row 3002.*decimal mark"),
    (text(with_cell(3, 4, "high")), "row 5, column 'y': 'high'"),
    (text(with_cell(3, 1, "inf")), "row 5.*not a finite number"),
    (text(with_cell(3, 1, "5%")), "lacks the %"),
    (text(with_cell(3, 3, "2024-02-30")), "row 5.*not a date"),
    (text([[r[0], f"{r[1]} kg", *r[2:]] for r in ROWS]), "kg' is not a number"),
    (text([*ROWS[:5], ["Total", 1.0, "", "", 2.0], *ROWS[5:]]), "row 7.*total of other rows"),
    ("a;y\n1.234;1\n987;2\n12.500;4\n", "row 2.*'1.234'.*--decimal"),
    ("a,y\n01/02/2024,1\n03/02/2024,2\n05/06/2024,4\n", "row 2.*--dates"),
    (CLEAN + "x,1,234.5,None,2024-01-01,5\n", "row 14, has 6 cells"),
    (LONG + "1,234.5,1\n", "row 3002, has 3 cells"),
    (CLEAN + "x,1\n", "row 14, has fewer cells"),
    (LONG + "7\n1,1\n", "row 3002, has fewer cells"),
    (CLEAN.replace("unit 10", '"unit 10').replace('"a, b"', "a"), "row 12.*quote"),
    (text(header=["name", "kind", *HEADER[2:]]), "several columns named 'kind'"),
    (text(header=["name", "", *HEADER[2:]]), "Column 2 .* has no name"),
    (text(header=[*HEADER[:-1], "yy"]), "Did you mean 'yy'"),
    (text(header=["name", "größe", "y", "when", "z"]), "target 'y' is not numeric.*text"),
    (CLEAN.encode("utf-16-le"), "UTF-8"),
    ("", "is empty"),
    (LINES[0], "at least three rows"),
    (gzip.compress(CLEAN.encode())[:-20], "Cannot read"),
    (parquet()[:-30], "damaged Parquet"),
    (SAME["xlsx"][:-100], "not a workbook"),
    (workbook(a=(0, [HEADER, *ROWS]), b=(0, [HEADER, *ROWS])), "--sheet"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=range(len(REFUSED)))
def test_what_is_ambiguous_is_refused_by_name(file, content, message):
    with pytest.raises(InputError, match=message):
        read_dataset(file(content), "y")


def test_options_settle_what_is_in_doubt(file):
    def first(content, **options):
        return read_dataset(file(content), "y", **options).X[0, 0]

    numbers = "a;y\n1.234;1\n987;2\n12.500;4\n"
    assert (first(numbers, decimal="."), first(numbers, decimal=",")) == (1.234, 1234)
    assert first(numbers.replace(";4", ";4,5")) == 1234
    days = "a,y\n01/02/1970,1\n03/02/1970,2\n05/06/1970,4\n"
    assert (first(days, dates="dmy"), first(days, dates="mdy")) == (31, 1)
    sheets = {
        name: (0, [["a", "y"], [value, 1], [2, 2], [3, 1]]) for name, value in (("p", 7), ("q", 8))
    }
    assert first(workbook(**sheets), sheet="q") == 8


def test_levels_that_look_like_something_else(file):
    content = text(
        [[k, z, y] for k, z, y in zip(["Total", "NA"] * 6, ["01", "1", "4+"] * 4, Y, strict=True)],
        ["k", "z", "y"],
    )
    data = read_dataset(file(content), "y", categorical="k,z")
    assert data.names == ("k=Total", "z=01", "z=1", "z=4+")
    grades = text(
        [[k, y] for k, y in zip(["Good", "Poor", "Average"] * 4, Y, strict=True)], ["k", "y"]
    )
    assert len(read_dataset(file(grades), "y").y) == N


def test_a_row_that_is_a_sum_by_chance_is_an_observation():
    frame = pd.DataFrame({"a": [1, -1, 1, -1, 1, -1, 1, 1], "y": [2, -3, 1, -1, 3, -2, 2, 2]})
    assert len(read_dataset(frame, "y").y) == 8


def test_a_company_called_total_is_an_observation(file):
    assert len(read_dataset(file(text(with_cell(4, 0, "Total"))), "y").y) == N


@pytest.mark.parametrize("months", ["1970-01,1970-04,1970-07", "Jan 1970,1970 April,1970Q3"])
def test_months_and_quarters_stand_for_their_first_day(months):
    frame = pd.DataFrame({"a": months.split(","), "y": [1, 2, 4]})
    assert read_dataset(frame, "y").X[:, 0].tolist() == [0, 90, 181]


def test_a_header_that_starts_like_compressed_data(file):
    assert read_dataset(file("x^2,y\n1,2\n4,3\n9,5\n"), "y").X[:, 0].tolist() == [1, 4, 9]


def test_a_file_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(limits, "room", lambda: 1000)
    for content in (LONG, gzip.compress(LONG.encode())):
        with pytest.raises(InputError, match="the limit"):
            read_dataset(file(content), "y")


@given(st.floats(-1e12, 1e12), st.sampled_from(["", ".", " ", "'"]))
def test_any_number_survives_either_notation(value, thousands):
    assert cells.number(f"{value:,}", ".") == (value, "")
    assert cells.number(german(value, thousands), ",") == (value, "")


@given(
    st.datetimes(datetime.datetime(1000, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d.%m.%Y %I:%M:%S %p", "%d %B %Y, %H:%M:%S"]),
)
def test_any_date_survives(moment, form):
    expected = (moment.replace(microsecond=0) - datetime.datetime(1970, 1, 1)).total_seconds()
    assert dates.is_date(moment.strftime(form))
    found = dates.days(pl.Series([moment.strftime(form)]))["dmy"][0]
    assert found * 86400 == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "rows", "columns"),
    [
        ("1.5,2,3\n4,,6\n", None, None),
        ("Title\n\n1,5;2;3\n4;n/a;6\n", None, None),
        ("a,b,c\n1.5,2,3\n4,NA,6\n", None, ["a", "b", "c"]),
        ("0,1,2\n1.5,2,3\n4,,6\n", None, ["0", "1", "2"]),
        ("a,b,c,site,remark\n1.5,2,3,p,good\n4,,6,q,poor\n", ["p", "q"], ["a", "b", "c"]),
        ("p,1.5,2,3\nq,4,,6\n", ["p", "q"], None),
        (",a,b,c\n0,1.5,2,3\n1,4,,6\n", ["0", "1"], ["a", "b", "c"]),
        ("site,2001,2002,2003\np,1.5,2,3\nq,4,,6\n", ["p", "q"], ["2001", "2002", "2003"]),
        ("k,a,b,c,Total\np,1.5,2,3,6.5\nq,4,,6,10\nTotal,5.5,2,9,16.5\n", ["p", "q"], list("abc")),
    ],
)
def test_matrices_with_and_without_names(file, content, rows, columns):
    matrix = read_matrix(file(content))
    assert_array_equal(matrix.values, [[1.5, 2, 3], [4, np.nan, 6]])
    assert (matrix.row_names, matrix.column_names) == (rows, columns)
