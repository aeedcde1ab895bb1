"""The report stands alone, says what the audit says, keeps text as text, and fits any screen."""

import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import leverfit as lf

STARS = Path(__file__).parents[2] / "examples/stars.csv"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data.strip())

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


@pytest.fixture(scope="module")
def stars(tmp_path_factory):
    audit = lf.audit(lf.ols("light ~ temperature", STARS))
    audit.to_html(path := tmp_path_factory.mktemp("report") / "stars.html")
    return audit, path


def test_it_holds_the_verdict_the_tables_and_the_figures(stars):
    audit, page = stars[0], Page(stars[1])
    first = audit.findings[0]
    assert {audit.headline, first.message, first.command, "-0.4133", "2.047"} <= set(page.texts)
    assert page.tags.count("svg") == page.tags.count("figcaption") == 6 and page.tags.count("table") >= 5


def test_it_refers_to_nothing_outside_itself(stars):
    page = Page(stars[1])
    ids = page.values("id")
    assert "script" not in page.tags and len(set(ids)) == len(ids)
    assert all(
        link.startswith("data:") or link.removeprefix("#") in ids for link in page.values("href", "src")
    )


def test_names_and_labels_stay_text(tmp_path):
    name, x = '<u id="mine">$x_$ & {{ 7 * 7 }}', np.arange(12.0)
    who = [f"</text><i>{k}\x1b\u202e" for k in range(12)]
    data = {name: x, "y": x + np.sin(3 * x) + 30 * (x == 4), "<b2>": who}
    lf.audit(lf.ols(f"y ~ `{name}`", data, id="<b2>")).to_html(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert not {"u", "i", "b2"} & set(page.tags)
    assert {name, "</text><i>4\\x1b\\u202e"} <= set(page.texts)


def test_it_stays_small_with_very_many_outliers(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100_000, 2))
    y = x.sum(axis=1) + rng.normal(size=len(x))
    y[::5] = rng.uniform(-60, 60, len(x) // 5)
    lf.audit(lf.ols(x, y)).to_html(path := tmp_path / "report.html")
    assert path.stat().st_size < 1.5e6 and "image" in Page(path).tags


def test_it_never_replaces_the_data(tmp_path):
    data = Path(shutil.copy(STARS, tmp_path))
    with pytest.raises(lf.InputError, match="input"):
        lf.audit(lf.ols("light ~ temperature", data)).to_html(data)
    assert data.read_bytes() == STARS.read_bytes()


def test_in_a_browser_it_fits_a_phone_and_follows_the_theme(stars):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page, faults = browser.new_page(viewport={"width": 360, "height": 700}, offline=True), []
        page.on("console", lambda message: faults.append(message.text))
        page.set_content(stars[1].read_text(encoding="utf-8"))
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        def lightness(**media):
            page.emulate_media(**media)
            fill = page.get_by_text("Normal Q-Q").evaluate("text => getComputedStyle(text).fill")
            return int(fill.removeprefix("rgb(").split(",")[0])

        assert lightness(color_scheme="light") < 80 and lightness(color_scheme="dark") > 200
        assert lightness(color_scheme="dark", media="print") < 80
        assert faults == []
