"""The first lesson's figure on the user's data: a line to drag through the scatter, and how well it does.

In an added-variable plot the line sets one coefficient, and the others take their best values given it.
Either way the SSE of a line is the best SSE plus the weighted squares of its gap from the best line. The gap
is linear in x, so three sums over the rows serve the whole drag.
"""

import numpy as np

from leverfit.arrays import Floats
from leverfit.core.score import NEAR_OPTIMAL
from leverfit.web.explorer.drawing import LEAD, Drawing
from leverfit.web.scene import Badge, Readout, Scene
from leverfit.wording import fixed, number

MOST_SQUARES = 200


class OwnLine:
    def __init__(self, drawing: Drawing) -> None:
        self._fit, self._panel = drawing.fit, drawing.panels[LEAD]
        panel, weights = self._panel, drawing.measures.weights
        self._points = points = panel.at(np.isfinite(panel.x))
        weights = np.ones(len(points.x)) if weights is None else weights[np.isfinite(panel.x)]
        self._weight, self._centre = weights.sum(), np.average(points.x, weights=weights)
        offsets = points.x - self._centre
        self._spread = weights @ offsets**2
        best = panel.lines[0]
        self._best = np.array([best.height + best.slope * self._centre, best.slope])
        # Without an intercept the residuals need not be orthogonal to the gap.
        residuals = points.y - self._best[0] - self._best[1] * offsets
        self._cross = np.array([weights @ residuals, weights @ (residuals * offsets)])
        self._handle_x = np.interp([0.04, 0.96], [0, 1], panel.x_limits)
        self._heights = np.interp([0.25, 0.55], [0, 1], panel.y_limits)

    def move(self, handle: int, height: float) -> None:
        self._heights[handle] = np.clip(height, *self._panel.y_limits)

    def snap(self) -> None:
        self._heights = self._best[0] + self._best[1] * (self._handle_x - self._centre)

    def _line(self) -> Floats:
        """The height at the centre, and the slope."""
        slope = np.diff(self._heights)[0] / np.diff(self._handle_x)[0]
        return np.array([self._heights[0] + slope * (self._centre - self._handle_x[0]), slope])

    def draw(self, scene: Scene) -> Readout:
        fit, points, (height, slope) = self._fit, self._points, (line := self._line())
        if fit.n <= MOST_SQUARES:
            on_line = height + slope * (points.x - self._centre)
            scene.squares(points.x, points.y, on_line, "green", "squared residual", rising=slope >= 0)
            scene.marks.insert(0, scene.marks.pop())
        scene.line((height, slope), "green dashed", "your line", at=self._centre)
        step = (0, (scene.y.high - scene.y.low) / 100)
        for at, (name, x, y) in enumerate(zip(("Left", "Right"), self._handle_x, self._heights, strict=True)):
            scene.handle(at, f"{name} handle", x, y, "green", step=step, text=number(y))

        gap = line - self._best
        sse = max(fit.sse + gap**2 @ (self._weight, self._spread) - 2 * gap @ self._cross, 0)
        values = {
            "n": f"{fit.n:,}",
            "m": number(slope),
            "b": number(height - slope * self._centre),
            "MSE": number(sse / fit.n),
            "best MSE": number(fit.mse),
            "R²": fixed(1 - sse / fit.sst if fit.sst else np.nan, 3),
        }
        return Readout(values, Badge.of_line(bool(sse <= NEAR_OPTIMAL * fit.sse)))
