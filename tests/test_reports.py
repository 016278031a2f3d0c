"""The HTML pages and the figures in them."""

import base64
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser

import matplotlib
import pytest
from houses import houses

import shrinkage

matplotlib.use("Agg")
HOSTILE = {"area": "<script>alert(1)</script>", "age": "$x^$ 年齢", "price": '"><img src=x>\x1b'}
TABLE = houses().replace({"York": "</td><b>_"}).rename(columns=HOSTILE)


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", []
        self.feed(file.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):
                assert value.startswith("data:image/svg+xml;base64,")
                picture = ElementTree.fromstring(base64.b64decode(value.partition(",")[2]))
                self.pictures.append(" ".join(picture.itertext()))

    def handle_data(self, data):
        self.text += data


def page_of(result, folder):
    result.report(folder / "report.html")
    return Page(folder / "report.html")


def test_a_fit_report_is_self_contained_and_names_stay_text(tmp_path):
    result = shrinkage.fit(TABLE, HOSTILE["price"])
    page = page_of(result, tmp_path)
    assert not {"script", "b", "link"} & page.tags
    assert "\x1b" not in page.text
    for expected in (HOSTILE["area"], "</td><b>_", f"{result.r_squared:.1%}", "proved optimal"):
        assert expected in page.text
    effects, curve, path, residuals = page.pictures
    assert all(HOSTILE[name] in each for name in ("area", "age") for each in (effects, path))
    assert "least error" in curve
    assert "within one SE" in curve
    assert "observed minus fitted" in residuals


def test_a_comparison_report_shows_the_recommended_model_too(tmp_path):
    result = shrinkage.compare(houses(), "price", methods=["ridge", "stepwise"], folds=3)
    page = page_of(result, tmp_path)
    assert f"{result.recommended} is recommended" in page.text
    assert len(page.pictures) == 5
    assert len(result.plot().containers) == 2
    matplotlib.pyplot.close()


def test_noise_is_not_reported_as_a_finding(tmp_path):
    result = shrinkage.fit(houses(), "noise", method="least-squares")
    assert "not clearly better" in page_of(result, tmp_path).text


@pytest.mark.parametrize("kind", ["effects", "path", "cv", "residuals"])
@pytest.mark.parametrize("price", [houses()["price"], 7.0], ids=["signal", "constant"])
def test_each_figure_draws_on_given_axes(kind, price):
    result = shrinkage.fit(houses().assign(price=price), "price", method="lars", folds=3)
    axes = matplotlib.figure.Figure().subplots()
    assert result.plot(axes, kind=kind) is axes
    axes.figure.draw_without_rendering()
    assert axes.lines
