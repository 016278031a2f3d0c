"""Saved models, and predictions from them."""

import copy
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from houses import houses
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage
from shrinkage import InputError
from shrinkage.tables.model import PredictionWarning

# Written by the first release. It must open for ever, so never write it again.
FIXTURE = Path(__file__).parent / "fixtures" / "model-version-1.json"
DOCUMENT = json.loads(FIXTURE.read_text("utf-8"))
HOUSES = houses()


@pytest.fixture(scope="module")
def fitted():
    return shrinkage.fit(HOUSES, "price", exclude="noise")


def by_the_manual(document, row):
    """The prediction as the format's documentation defines it."""
    columns = {column["name"]: column for column in document["columns"]}

    def value(factor):
        column, cell = columns[factor["column"]], row[factor["column"]]
        cell = None if pd.isna(cell) else cell
        if factor["take"] == "missing":
            return cell is None
        if factor["take"] == "level":
            share = column["shares"][column["levels"].index(factor["level"])]
            return cell == factor["level"] if cell in column["levels"] else share
        if cell is None:
            return column["fill"]
        return cell.timestamp() / 86400 if column["kind"] == "date" else cell

    terms = (t["coefficient"] * np.prod(list(map(value, t["factors"]))) for t in document["terms"])
    return document["intercept"] + sum(terms)


def test_the_first_format_still_opens():
    rows = houses(12, seed=1)
    rows.loc[1, "town"], rows.loc[2, "town"], rows.loc[3, "sold"] = "Leeds", None, pd.NaT
    with pytest.warns(PredictionWarning):
        found = shrinkage.load(FIXTURE).predict(rows)
    assert_allclose(found, [by_the_manual(DOCUMENT, row) for _, row in rows.iterrows()])
    factors = [factor for term in DOCUMENT["terms"] for factor in term["factors"]]
    assert {factor["take"] for factor in factors} == {"value", "missing", "level"}
    assert len(factors) > len(DOCUMENT["terms"])


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"method": "omp", "max_size": 0}])
def test_a_model_reloads_to_identical_predictions(tmp_path, options):
    result = shrinkage.fit(HOUSES, "price", folds=3, **options)
    result.save(tmp_path / "model.json")
    model = shrinkage.load(tmp_path / "model.json")
    assert_array_equal(model.predict(HOUSES), result.predict(HOUSES))
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "model.json").read_bytes()


def test_columns_match_by_name_and_only_those_in_use_are_needed(fitted):
    assert fitted.model.columns == ["area", "age", "town", "garden", "sold"]
    shuffled = HOUSES[fitted.model.columns[::-1]].rename(columns=str.upper).assign(other="x")
    assert_array_equal(fitted.predict(shuffled[::-1]), fitted.predict(HOUSES)[::-1])
    with pytest.raises(InputError, match="no column 'area', which the model needs"):
        fitted.predict(HOUSES.drop(columns="area"))


def test_an_unseen_level_gets_the_average_effect_and_one_warning(fitted):
    row = HOUSES.iloc[[1]]
    average = np.mean([fitted.predict(row.assign(town=town)) for town in HOUSES["town"]])
    with pytest.warns(PredictionWarning, match="'town'.*'Leeds'") as caught:
        found = fitted.predict(pd.concat([row.assign(town="Leeds")] * 3))
    assert len(caught) == 1
    assert_allclose(found, average)


def test_a_frame_keeps_every_row(fitted):
    rows = HOUSES.head(3).reindex([0, 99, 1, 98]).assign(note=["a", None, "Total", None])
    with pytest.warns(PredictionWarning, match="'area' has 2 missing values"):
        found = fitted.predict(rows)
    assert_allclose(found[::2], fitted.predict(HOUSES)[:2])
    assert len(fitted.predict(HOUSES.head(0))) == 0


def test_levels_that_are_codes_match_however_they_are_typed(tmp_path):
    (tmp_path / "t.csv").write_text("zip,y\n" + "007,1\n010,5\nX1,9\n" * 5)
    result = shrinkage.fit(tmp_path / "t.csv", "y", categorical="zip", method="ols")
    (tmp_path / "new.csv").write_text("zip\n010\n007\n")
    for table in (tmp_path / "new.csv", pd.DataFrame({"zip": [10.0, 7.0]})):
        assert_allclose(result.predict(table), [5, 1])


def test_a_failed_write_leaves_the_old_model(fitted, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        fitted.save(tmp_path / "model.json")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_no_output_overwrites_the_table(tmp_path):
    HOUSES.to_csv(tmp_path / "houses.csv")
    result = shrinkage.fit(tmp_path / "houses.csv", "price")
    for write in (result.save, result.report):
        with pytest.raises(InputError, match="is an input"):
            write(tmp_path / "houses.csv")
    result.save(tmp_path / "model.json")
    assert str(tmp_path) not in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(DOCUMENT)[:-40], "damaged"),
        ("[" * 100_000, "damaged"),
        ("a,b\n1,2\n", "no saved model"),
        ('{"intercept": 1}', "no saved model"),
        (json.dumps(DOCUMENT | {"format_version": 2}), "newer.*Upgrade"),
        (json.dumps(DOCUMENT | {"intercept": float("nan")}), "damaged: 'intercept'"),
        (json.dumps(DOCUMENT | {"columns": DOCUMENT["columns"][1:]}), "damaged: the factors"),
    ],
    ids=range(7),
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match=message):
        shrinkage.load(tmp_path / "model.json")


@given(st.data())
def test_any_field_of_the_wrong_type_is_refused(tmp_path_factory, data):
    document = copy.deepcopy(DOCUMENT)
    holder, key = document, data.draw(st.sampled_from(["terms", "columns", "format_version"]))
    while isinstance(holder[key], dict | list) and data.draw(st.integers(0, 4)):
        holder = holder[key]
        key = data.draw(
            st.sampled_from(list(holder) if type(holder) is dict else range(len(holder)))
        )
    wrong = [value for value in ([[]], {"a": 1}, "?", 1.5) if type(value) is not type(holder[key])]
    holder[key] = data.draw(st.sampled_from(wrong))
    file = tmp_path_factory.getbasetemp() / "damaged.json"
    file.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        shrinkage.load(file)


def test_the_example_in_the_manual_opens(tmp_path):
    page = (Path(__file__).parent.parent / "docs" / "saved-models.md").read_text("utf-8")
    (tmp_path / "model.json").write_text(page.split("```json")[1].split("```")[0])
    rows = pd.DataFrame({"age": [10, None], "town": ["York", None]})
    assert_allclose(
        shrinkage.load(tmp_path / "model.json").predict(rows), [33.5, 12.5 - 0.9 * 25.8]
    )
