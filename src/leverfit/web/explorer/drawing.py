"""The panels of one state of the explorer, as scenes."""

from typing import Any

import numpy as np

from leverfit.arrays import Integers
from leverfit.core.fit import Fit
from leverfit.core.threads import in_parallel
from leverfit.diagnose.unmask import Unmasked
from leverfit.present.density import Cloud, cloud, distinct
from leverfit.present.panels import Panel, Panels, Points, is_simple
from leverfit.web.explorer.words import names_of
from leverfit.web.scene import Axis, Scene

LINE_STYLES = {"fit": "blue", "reference": "soft thin", "limit": "soft dotted"}
SHADES = 4 ** np.arange(8)
"""A cell gets one more coat of shade at each of these counts."""
NAMED = {"scatter": 6}
"""How many of the most influential rows are named in a panel, where not 3."""


class Drawing:
    """All that is computed from every row. Scenes are then cheap."""

    def __init__(self, fit: Fit, full: Fit, term: int, unmasked: Unmasked | None) -> None:
        self.fit, self.full, self.term = fit, full, term
        self._outliers = unmasked.outliers if unmasked else np.empty(0, np.int64)
        source = Panels(fit, unmasked, within=full)
        panels = [source.scatter(term), source.residuals(), source.quantiles(), source.leverage()]
        self.panels = {panel.name: panel for panel in panels + ([source.robust()] if unmasked else [])}
        self._clouds = dict(zip(self.panels, in_parallel(_cloud, [*self.panels.values()]), strict=True))
        self.measures, self.leading = source.measures, source.leading

    def places(self, row: int) -> dict[str, Any]:
        """Where one row lies in each panel."""
        return {
            name: (points.x[at], points.y[at])
            for name, panel in self.panels.items()
            for points in (panel, panel.left_out)
            for at in points.places([row])
        }

    def scene(self, name: str, selected: Integers) -> Scene:
        panel, points, lead = self.panels[name], self._clouds[name], name == "scatter"
        axes = Axis(panel.x_label, *panel.x_limits), Axis(panel.y_label, *panel.y_limits)
        scene = Scene(name, panel.title, *axes, aspect=0.46 if lead else 0.72)
        if points.counts is not None:
            for least in SHADES[SHADES <= points.counts.max()]:
                scene.cells(points.counts >= least, "many rows" * bool(lead and least == 1))
        self._draw_guides(scene, panel)

        size = (4.5 if len(panel.rows) <= 150 else 3 if len(panel.rows) <= 800 else 2.2) * (
            1 if lead else 0.8
        )
        outliers = panel.places(self._outliers)
        ordinary = np.setdiff1d(np.r_[points.single, panel.places(self.leading)], outliers)
        for part, style, legend, symbol, scale in (
            (panel.at(ordinary), "row", "", "circle", 1),
            (panel.at(outliers), "orange", "outlier", "diamond", 1),
            (panel.left_out, "orange hollow", "left out", "cross", 0.85),
            (panel.at(panel.places(selected)), "purple hollow", "selected", "circle", 1.9),
            (panel.left_out.at(panel.left_out.places(selected)), "purple hollow", "", "circle", 1.9),
        ):
            shown = _within(panel, part)
            scene.dots(
                shown.x, shown.y, style, legend * lead, symbol=symbol, size=size * scale, rows=shown.rows
            )

        named = panel.at(panel.places(self.leading[: NAMED.get(name, 3)]))
        for x, y, text in zip(named.x, named.y, names_of(self.full, named.rows), strict=True):
            scene.label(x, y, text, gap=size + 3.5)
        for curve in panel.curves:
            inside = np.flatnonzero((curve.y >= scene.y.low) & (curve.y <= scene.y.high))[-1:]
            for at in inside:
                scene.label(curve.x[at], curve.y[at], curve.label, "soft", gap=3)
        return scene

    def _draw_guides(self, scene: Scene, panel: Panel) -> None:
        changed = panel.name == "scatter" and self.fit is not self.full
        if changed:
            slope = self.full.coef[self.term]
            if len(self.full.terms) == 1 and self.full.design.intercept:
                scene.line(slope, 0, "soft dashed", "with all rows")
            elif is_simple(self.full):
                scene.line(
                    self.full.coef[0] * self.full.design.intercept, slope, "soft dashed", "with all rows"
                )
            else:
                scene.line(0, slope, "soft dashed", "slope with all rows")
        for line in panel.lines:
            legend = ("the fit now" if changed else "the fit") if line.role == "fit" else ""
            scene.line(line.height, line.slope, LINE_STYLES[line.role], legend)
        for curve in panel.curves:
            scene.curve(curve.x, curve.y, LINE_STYLES["limit"])


def _cloud(panel: Panel) -> Cloud:
    return cloud(panel.x, panel.y, panel.x_limits, panel.y_limits)


def _within(panel: Panel, points: Points) -> Points:
    """Enough of the points to show where all lie. Those past the frame are pinned to its edge."""
    shown = points.at(distinct(points.x, points.y, panel.x_limits, panel.y_limits))
    return Points(shown.rows, shown.x.clip(*panel.x_limits), shown.y.clip(*panel.y_limits))
