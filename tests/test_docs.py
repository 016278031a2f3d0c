"""Every example in the docs runs."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from houses import houses
from typer.testing import CliRunner

import shrinkage
from shrinkage.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def examples(page, languages):
    text = PAGES[page].read_text("utf-8")
    return "\n".join(re.findall(rf"```(?:{languages})\n(.*?)```", text, re.DOTALL))


def commands(page):
    lines = re.findall(r"^(?:\./run )?shrinkage ([^>#\n]+)", examples(page, "sh|console"), re.M)
    return list(map(shlex.split, lines))


@pytest.mark.parametrize("page", PAGES)
def test_python_examples_run_and_links_resolve(page):
    exec(examples(page, "python"), {})
    for link in re.findall(r"\]\((?!http)([^)#]+)", PAGES[page].read_text("utf-8")):
        assert (PAGES[page].parent / link).exists()


@pytest.fixture
def named_files(tmp_path, monkeypatch):
    """The files that the examples mention."""
    monkeypatch.chdir(tmp_path)
    frame, random = houses().assign(order_id=range(120)), np.random.default_rng(0)
    for folder in ("exports", "sales"):
        Path(folder).mkdir()
    for file in ("houses.csv", "new.csv", "sales.csv.gz", "exports/a.csv", "sales/a.csv"):
        frame.to_csv(file, index=False)
    frame.rename(columns={"price": "y"}).to_csv("table.csv", index=False)
    readings = random.normal(size=(40, 2)) @ random.normal(size=(2, 8))
    pd.DataFrame(readings).add_prefix("sensor").to_csv("sensors.csv", index=False)


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **options) as own:
        yield own.scheduler_address


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands_run(page, named_files, request):
    for words in commands(page):
        if "--scheduler" in words:
            words[words.index("--scheduler") + 1] = request.getfixturevalue("scheduler")
        result = CliRunner().invoke(app, words)
        assert result.exit_code == 0, (words, result.output)


def test_the_gpu_example_runs():
    torch = pytest.importorskip("torch")
    code = examples("gpu.md", "py")
    exec(
        code if torch.cuda.is_available() else code.replace("cuda", "cpu").replace("200_", "2_"), {}
    )


def test_the_reference_is_current_and_complete():
    script = runpy.run_path(ROOT / "docs" / "write_reference.py")
    written = script["PAGE"].read_text("utf-8")
    assert written == script["reference"](), "Run: python -m docs.write_reference"
    assert sorted(re.findall(r"^### (\w+)", written, re.MULTILINE)) == shrinkage.__all__
