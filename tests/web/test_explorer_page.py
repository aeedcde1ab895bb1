"""The explorer in a real browser: as a page, and as a widget in a real notebook."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from pages import colliding_texts, drag, overflows, place, press, readout, settle

import leverfit as lf
from leverfit.web.assets import render
from leverfit.web.explorer.session import Session
from leverfit.web.server import Server

STARS = Path(__file__).parents[2] / "examples" / "stars.csv"


@pytest.fixture
def explore(visit):
    with ExitStack() as servers:

        def open_explorer(fit=None, **device):
            session = Session(fit or lf.ols("light ~ temperature", STARS))
            server = servers.enter_context(Server({"": render("explorer.html")}, session.answer))
            return audited(visit(server.site.url, **device))

        yield open_explorer


def audited(page):
    page.wait_for_selector(".finding")
    settle(page)
    return page.locator(".explorer")


def slope(root):
    return root.locator(".coefficients tbody tr").nth(1).locator("td").all_text_contents()[:2]


def brush_the_giants(root):
    scatter = root.locator("[data-plot=scatter]")
    drag(root.page, place(scatter, 3.7, 5.5), place(scatter, 3.43, 6.4))


def test_leaving_out_the_four_giants_flips_the_slope(explore):
    root = explore(permissions=["clipboard-read", "clipboard-write"])
    brush_the_giants(root)
    assert slope(root) == ["-0.4133", "2.047"]
    assert root.locator(".coefficients em").last.text_content() == "sign flips"

    press(root, "Copy command")
    assert root.page.evaluate("navigator.clipboard.readText()").endswith(
        "'light ~ temperature' --drop 12,21,31,35"
    )
    with root.page.expect_download() as download:
        press(root, "Download rows")
    assert download.value.path().read_text().splitlines()[:2] == [
        "row,line,light,temperature",
        "10,12,5.73,3.49",
    ]

    press(root, "Undo")
    assert slope(root) == ["-0.4133", "0.2863"]


def test_hovering_names_a_row_in_every_panel_and_a_click_leaves_it_out(explore):
    root = explore()
    spot = place(root.locator("[data-plot=scatter]"), 3.84, 4.65)
    root.page.mouse.move(*spot)
    settle(root.page)
    assert root.get_by_role("tooltip").inner_text().split() == [
        "line",
        "8",
        "light",
        "4.65",
        "temperature",
        "3.84",
    ]
    assert root.locator(".ring").count() == 5
    root.page.mouse.click(*spot)
    settle(root.page)
    assert root.locator("[data-text=status]").text_content() == "1 row left out: line 8."


def test_the_keyboard_alone_selects_findings_leaves_rows_out_and_moves_a_line(explore):
    root = explore()
    root.get_by_role("button", name="Show 4 rows").first.press("Enter")
    settle(root.page)
    assert root.locator(".plot-area .purple").count() == 5
    for expected in (True, False):
        root.get_by_role("checkbox", name="Leave out 35", exact=True).press("Space")
        settle(root.page)
        assert root.locator(".row-list :focus").is_checked() == expected

    root.get_by_label("Try your own line").press("Space")
    before = readout(root)
    root.get_by_role("slider", name="Right handle").press("PageUp")
    assert float(readout(root)["m"]) > float(before["m"])
    press(root, "Best fit")
    assert readout(root)["m"] == "-0.4133"


def test_long_data_is_shaded_and_its_outlier_can_be_clicked(explore):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 20_000))
    x[77], noise[77] = 0, 9
    root = explore(lf.ols(x, x + noise))
    scatter = root.locator("[data-plot=scatter]")
    assert scatter.locator(".plot-area .cells").count() > 2
    root.page.mouse.click(*place(scatter, 0, 9))
    settle(root.page)
    assert root.locator("[data-text=command]").text_content() == "fit.without([77])"


def test_names_stay_text_and_fit_a_phone(explore):
    rng, markup = np.random.default_rng(0), "<u id=mine>giá</u> 面积 " + "long " * 12
    x, z = rng.normal(size=(2, 40))
    y = x + z + rng.normal(size=40) + 30 * (np.arange(40) == 3)
    data = {markup: x, "z": z, "y": y, "who": [f"<u id=row{k}>" for k in range(40)]}
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}
    root = explore(lf.ols(f"y ~ z + `{markup}`", data, id="who"), **phone)
    root.get_by_role("combobox").select_option(index=1)
    settle(root.page)
    scatter = root.locator("[data-plot=scatter]")
    outlier = scatter.evaluate("({plot}) => plot.scene.marks.find((mark) => mark.symbol === 'diamond')")
    root.page.touchscreen.tap(*place(scatter, outlier["x"][0], outlier["y"][0]))
    settle(root.page)
    assert root.locator("[data-text=status]").text_content() == "1 row left out: who <u id=row3>."
    assert "<u id=mine>giá</u> 面积" in scatter.locator(".plot-title").text_content()
    assert root.locator("u").count() == 0
    assert not overflows(root.page) and colliding_texts(root.page) == []


@pytest.fixture
def notebook(tmp_path):
    """The address of a notebook with two cells, on a Jupyter server of our own."""
    sources = [
        f"import leverfit as lf\nview = lf.explore(lf.ols('light ~ temperature', {str(STARS)!r}))\nview",
        "print('left out', view.left_out.tolist(), view.fit.n)",
    ]
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [cell | {"source": source} for source in sources]
    (tmp_path / "stars.ipynb").write_text(
        json.dumps({"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 4})
    )
    folders = dict.fromkeys(
        ["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"], str(tmp_path)
    )
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "notebook", *options]
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | folders, stderr=subprocess.DEVNULL
    ) as server:
        try:
            # Jupyter writes this file once it listens, after the one that holds its address.
            while not any(tmp_path.glob("jpserver-*.html")):
                assert server.poll() is None
                time.sleep(0.1)
            address = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())
            yield f"{address['url']}notebooks/stars.ipynb?token={address['token']}"
        finally:
            server.terminate()


def test_the_widget_works_in_a_real_notebook(browser, notebook, visit):
    page = visit(notebook, viewport={"width": 1280, "height": 1400})
    page.get_by_text("Python 3 (ipykernel)").wait_for()
    page.wait_for_selector(".jp-Notebook-ExecutionIndicator[data-status=idle]", state="attached")
    page.locator(".jp-Cell .cm-content").first.press("Control+Enter")
    root = audited(page)
    assert root.locator(".plot .frame").count() == 5
    brush_the_giants(root)
    assert slope(root) == ["-0.4133", "2.047"]
    page.locator(".jp-Cell .cm-content").nth(1).press("Control+Enter")
    page.get_by_text("left out [10, 19, 29, 33] 43").wait_for()
