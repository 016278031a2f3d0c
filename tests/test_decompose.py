"""`shrinkage decompose`, as a user runs it."""

import json
import sys
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from typer.testing import CliRunner

from benchmarks.matrices import planted
from shrinkage import robust_pca
from shrinkage.cli import app
from shrinkage.tables.decompose import pictures


def run(command):
    return CliRunner().invoke(app, ["decompose", *command.split()])


def summary(command):
    result = run(f"{command} --json")
    assert result.exit_code == 0 and not result.stderr, result.output
    return json.loads(result.stdout)


def refusal(command):
    result = run(command)
    assert result.exit_code == 1 and result.stderr.count("\n") == 1, result.output
    return result.stderr


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sensors():
    P = (100 * planted(80, 15, 2, 0, noise=1e-3)[0]).round(3)
    P[5, 3], P[40, 7], P[2, 2] = P[5, 3] + 30, P[40, 7] - 20, np.nan
    rows = pd.Index([f"site {i}" for i in range(80)], name="site")
    return pd.DataFrame(P, rows, [f"s{j}" for j in range(15)])


def scene(frames=24, colour=True):
    """A textured background, and frames in which a white square crosses it."""
    y, x = np.mgrid[:32, :48]
    background = np.dstack([60 + 2 * x, 40 + 3 * y, 80 + 0 * x]).astype(np.uint8)
    background = background if colour else background[..., 0]
    film = np.repeat(background[None], frames, axis=0)
    for t, frame in enumerate(film):
        frame[4 + t : 8 + t, 2 * t : 2 * t + 4] = 255
    return background, film


def save_images(film, suffix="png"):
    Path("in").mkdir()
    for t, frame in enumerate(film):
        Image.fromarray(frame).save(f"in/f{t}.{suffix}")


def test_a_table_keeps_its_names_and_matches_the_library(sensors):
    sensors.to_csv("t.csv")
    found, parts = summary("t.csv --out out/deep --report out/r.html"), robust_pca(sensors)
    assert (found["rank"], found["missing"], found["column_units"]) == (2, 1, None)
    for name in ("low_rank", "sparse"):
        written = pd.read_csv(f"out/deep/{name}.csv", index_col="site")
        assert written.index.equals(sensors.index) and written.columns.equals(sensors.columns)
        assert_allclose(written, getattr(parts, name), atol=1e-12)
    listed = pd.read_csv("out/deep/outliers.csv")
    assert listed[["row", "column"]].values.tolist() == [["site 5", "s3"], ["site 40", "s7"]]
    assert_allclose(listed.difference, [30, -20], atol=0.5)
    assert_allclose(listed.value - listed.expected, listed.difference)
    assert pd.read_csv("out/deep/scores.csv").name[0] == "site 5"
    assert Image.open("out/deep/parts.png").width > 600
    assert "site 40" in Path("out/r.html").read_text("utf-8")
    assert "rank 2, with 2 outliers" in run("t.csv --out out").stdout


def test_a_messy_table_gives_the_same_answer(sensors):
    sensors.to_csv("clean.csv")
    messy = "Readings\r\n\r\n" + sensors.to_csv(sep=";", decimal=",", lineterminator="\r\n")
    Path("messy.csv").write_bytes(messy.encode("utf-8-sig"))
    summary("clean.csv --out a"), summary("messy.csv --out b --decimal ,")
    assert Path("a/low_rank.csv").read_bytes() == Path("b/low_rank.csv").read_bytes()


def test_a_table_without_names_is_written_without_them(sensors):
    sensors.to_csv("t.csv", header=False, index=False)
    worst = summary("t.csv --out out --top 1")["largest_outliers"]
    assert [(each["row"], each["column"]) for each in worst] == [(6, 4)]
    assert np.loadtxt("out/sparse.csv", delimiter=",").shape == sensors.shape


def test_columns_in_different_units_are_put_on_one_scale(sensors):
    units = 10.0 ** (np.arange(15) % 4 * 2)
    (sensors * units).to_csv("t.csv")
    found = summary("t.csv --out out")
    worst = found["largest_outliers"]
    assert {(each["row"], each["column"]) for each in worst[:2]} == {
        ("site 5", "s3"),
        ("site 40", "s7"),
    }
    assert found["rank"] == 2 and len(worst) < 5
    low_rank = pd.read_csv("out/low_rank.csv", index_col=0) / units
    assert (low_rank - sensors).abs().median().max() < 0.2
    assert summary("t.csv --out out --no-standardize")["column_units"] is None


def test_names_stay_text(sensors):
    names = {"site 5": "=cmd|' /C calc'!A0"}, {"s3": "<script>$\\bad{$\x1b[2J"}
    sensors.rename(index=names[0], columns=names[1]).to_csv("t.csv")
    result = run("t.csv --out out --report r.html")
    assert result.exit_code == 0 and "\x1b" not in result.output
    for name in ("low_rank", "sparse", "outliers", "scores"):
        assert "'=cmd" in Path(f"out/{name}.csv").read_text("utf-8")
    assert "<script>" not in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("shape", [(40, 36), (40, 6, 6)])
def test_an_array_keeps_its_shape(shape):
    P, L, _ = planted(40, 36, 2, 0.03)
    np.save("P.npy", P.reshape(shape))
    assert summary("P.npy --out out --delta 0")["certificate"]["stage"] == "whole answer"
    assert_allclose(np.load("out/low_rank.npy"), L.reshape(shape), atol=1e-6)


@pytest.mark.parametrize("kind", ["colour", "grey", "16 bits"])
def test_a_folder_of_images(kind):
    background, film = scene(colour=kind == "colour")
    if kind == "16 bits":
        background, film = background * np.uint16(257), film * np.uint16(257)
    save_images(film)
    Path("in/notes.txt").write_text("not a picture")
    found = summary("in --out out --frames 12")
    assert found["rows"] == 12 and "notes.txt" in found["notes"][0]
    assert_array_equal(Image.open("out/low_rank/f11.png"), background)
    assert_array_equal(Image.open("out/sparse/f10.png"), film[10] - background)


@pytest.mark.parametrize("suffix, codec", [("avi", "mpeg4"), ("mp4", "mpeg4"), ("mkv", "ffv1")])
def test_a_video(suffix, codec):
    background, film = scene()
    with av.open(f"v.{suffix}", "w") as container:
        stream = container.add_stream(codec, 12, {"qmax": "2"}, width=48, height=32)
        for frame in film:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    assert summary(f"v.{suffix} --out out --report r.html")["rows"] == 24
    for name, truth in (("background", background), ("foreground", film[9] - background)):
        with av.open(f"out/{name}.{suffix}") as container:
            assert container.streams.video[0].average_rate == 12
            frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        miss = np.abs(frames[9] - truth.astype(float))
        assert len(frames) == 24 and miss.mean() < 5 and miss[13:17, 18:22].mean() < 40
    assert summary(f"v.{suffix} --out out --width 24 --grey")["columns"] == 24 * 16


def test_many_pixels_are_shrunk_with_a_note(monkeypatch):
    monkeypatch.setattr(pictures, "_DEFAULT_ENTRIES", 24 * 24 * 16 * 3)
    save_images(scene()[1], "jpg")
    assert "from 48 × 32 to 24 × 16" in summary("in --out out")["notes"][0]
    assert Image.open("out/low_rank/f0.jpg").size == (24, 16)


def test_no_input_is_overwritten(sensors):
    sensors.to_csv("sparse.csv")
    save_images(scene(4)[1])
    before = Path("sparse.csv").read_bytes(), Path("in/f2.png").read_bytes()
    assert "is an input" in refusal("sparse.csv --out .")
    assert "is an input" in refusal("sparse.csv --out out --report sparse.csv")
    assert "is a file" in refusal("sparse.csv --out sparse.csv")
    assert "is the input" in refusal("in --out in")
    Path("in").rename("low_rank")
    assert "is an input" in refusal("low_rank --out .")
    assert before == (Path("sparse.csv").read_bytes(), Path("low_rank/f2.png").read_bytes())


def test_bad_input_gets_one_line(sensors, monkeypatch):
    np.save("objects.npy", np.array([[{}]]))
    np.save("flat.npy", np.arange(3))
    np.save("inf.npy", [[1, np.inf]])
    for name in ("bad.npy", "bad.mp4", "one.png"):
        Path(name).write_text("rubbish")
    sensors.to_csv("t.csv")
    save_images(scene(3)[1])
    Image.new("RGB", (5, 5)).save("in/small.png")
    Path("empty").mkdir()
    for command, words in {
        "objects.npy": "no .npy file of numbers",
        "bad.npy": "no .npy file of numbers",
        "flat.npy": "Save a matrix",
        "inf.npy": "infinity at row 0, column 1",
        "bad.mp4": "as a video",
        "gone.mp4": "No such file",
        "one.png": "single image",
        "in": "small.png is 5 × 5",
        "empty": "holds no images",
        "t.csv --rank 16": "shorter side is 15",
        "t.csv --grey": "are for pictures",
        "t.csv --standardize --delta 1": "cannot go with --delta",
    }.items():
        assert words in refusal(f"{command} --out out")
    monkeypatch.setitem(sys.modules, "av", None)
    assert "pip install av" in refusal("bad.mp4 --out out")
