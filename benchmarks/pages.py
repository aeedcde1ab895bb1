"""How quickly the pages answer, from the pointer's event to the redrawn page, in a real browser."""

import shutil
from collections.abc import Iterator
from typing import Any

import numpy as np

import leverfit as lf
from benchmarks.harness import Section, duration
from leverfit.web.assets import render
from leverfit.web.explorer.session import Session
from leverfit.web.lessons.pages import answer, pages
from leverfit.web.server import Server

# Times each such event until the page has shown Python's answer and laid it out.
STOPWATCH = """([root, kind]) => {
    const watched = document.querySelector(root);
    let began = null;
    window.times = [];
    watched.addEventListener(kind, () => (began = performance.now()), true);
    new MutationObserver(() => {
        if (began === null || watched.hasAttribute("data-busy")) return;
        watched.getBoundingClientRect();
        times.push((performance.now() - began) / 1000);
        began = null;
    }).observe(watched, { attributeFilter: ["data-busy"] });
}"""
IDLE = "() => document.querySelector('.plot') && !document.querySelector('[data-busy]')"


def _row(job: str, page: Any, target: float) -> tuple[str, ...]:
    median, slow = np.quantile(page.evaluate("times"), [0.5, 0.95])
    return job, duration(median), duration(slow), duration(target) + ", **missed**" * bool(slow > target)


def _drag(page: Any, job: str, root: str, handle: str) -> tuple[str, ...]:
    page.wait_for_function(IDLE)
    page.locator(root).get_by_role("slider", name=handle).first.hover()
    box = page.locator(root).get_by_role("slider", name=handle).first.bounding_box()
    page.mouse.down()
    page.wait_for_function(IDLE)
    page.evaluate(STOPWATCH, [root, "pointermove"])
    for step in range(100):
        page.mouse.move(box["x"] + 10, box["y"] + 60 * np.sin(step / 8))
        page.wait_for_function(IDLE)
    page.mouse.up()
    return _row(job, page, 0.016)


def _brush(page: Any, job: str, low: float, high: float) -> tuple[str, ...]:
    """Brush across the first panel, between these shares of its height from the top, and undo."""
    frame = page.locator("[data-plot=scatter] .frame")
    page.evaluate(STOPWATCH, [".explorer", "pointerup"])
    for _ in range(12):
        box = frame.bounding_box()
        page.mouse.move(box["x"] + 1, box["y"] + low * box["height"])
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"], box["y"] + high * box["height"])
        page.wait_for_function(IDLE)
        page.mouse.up()
        page.wait_for_function(IDLE)
        status = page.locator("[data-text=status]").text_content()
        page.get_by_role("button", name="Undo").press("Enter")
        page.wait_for_function(IDLE)
    return _row(f"{job} ({status.partition(' left')[0]})", page, 0.2)


def _timings(page: Any) -> Iterator[tuple[str, ...]]:
    with Server(pages(), answer) as server:
        page.goto(server.site.url)
        yield _drag(page, "lesson 1: drag a handle", "[data-figure=opening]", "Right handle")
        page.goto(server.site.url + "influence")
        yield _drag(page, "lesson 2: drag a point", "[data-figure=sandbox]", "Point 9")

    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 20))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    y[rng.choice(len(y), 200, replace=False)] += 12
    with Server({"": render("explorer.html")}, Session(lf.ols(X, y)).answer) as server:

        def reload() -> None:
            page.goto(server.site.url)
            page.wait_for_selector("[data-plot=robust]", timeout=120_000)

        for band in ((0.01, 0.25), (0.01, 0.7)):
            reload()
            yield _brush(page, "explorer, 1e6 x 20: leave rows out", *band)
        reload()
        page.get_by_label("Try your own line").check()
        yield _drag(page, "explorer, 1e6 x 20: drag a handle", ".explorer", "Right handle")


def sections() -> Iterator[Section]:
    rows = [("not run: there is no chromium on the PATH", "", "", "")]
    if chromium := shutil.which("chromium"):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
            )
            rows = list(_timings(browser.new_page(viewport={"width": 1280, "height": 900})))
    yield Section(
        "The pages",
        "From the delivery of the pointer's event, through Python, until the readout and every plot are "
        "rebuilt and laid out (but not yet painted), in headless Chromium on the same machine. A drag is "
        "100 moves; rows are brushed out 12 times. The target applies to the 95th percentile.",
        ("job", "median", "95th percentile", "target"),
        rows,
    )
