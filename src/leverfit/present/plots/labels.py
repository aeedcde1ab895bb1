"""Names beside points. They are placed as the figure is drawn, so they keep clear at any size."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.text import Annotation, Text
from matplotlib.transforms import IdentityTransform

from leverfit.arrays import Floats
from leverfit.present.plots.canvas import INK, SOFT, fitted, lettering

_TURNS = np.radians([0, 180, 45, 135, -45, -135, 90, -90, 22, 158, -22, -158, 68, 112, -68, -112])
_GAPS = (5, 11, 19, 29, 42)
"""From the point to its label, in points. Past the first, a thin line joins the two."""
_REACH = np.repeat(_GAPS, len(_TURNS))
_DIRECTIONS = np.tile(np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]), (len(_GAPS), 1))


class Labels(Artist):
    """Moves each label to the nearest free spot, earlier labels first, and hides one that finds none."""

    def __init__(self, axes: Axes) -> None:
        super().__init__()
        self.set(zorder=4, in_layout=False, clip_on=False)
        self._home, self._labels, self._marks = axes, list[Annotation](), list[Floats]()
        axes.add_artist(self)

    def avoid(self, x: Floats, y: Floats) -> None:
        """Marks that a label should not cover."""
        self._marks.append(np.column_stack([x, y]))

    def add(self, text: object, x: float, y: float, color: str = INK, room: int = 20) -> None:
        style = {"ha": "center", "va": "center", "zorder": 5, "in_layout": False, **lettering(7.5, color)}
        self._labels.append(
            self._home.annotate(fitted(text, room), (x, y), (0, 0), "data", "offset points", **style)
        )

    def draw(self, renderer: RendererBase) -> None:
        axes, point = self._home, float(renderer.points_to_pixels(1))
        marks = axes.transData.transform(np.vstack([np.empty((0, 2)), *self._marks]))
        strokes = np.vstack([np.empty((0, 2)), *(_along(line) for line in axes.lines)])
        low, high = axes.bbox.get_points() + point * np.array([[1, 1], [3, 0]])
        taken: list[tuple[Floats, Floats]] = []
        for label in self._labels:
            label.set(visible=True, position=(0, 0))
            half = Text.get_window_extent(label, renderer).size / 2 + point * np.array([1, 0.3])
            anchor = axes.transData.transform(label.xy)
            ends = anchor + point * _REACH[:, None] * _DIRECTIONS
            centres = ends + half * np.clip(1.5 * _DIRECTIONS, -1, 1)
            cost = _REACH / 6 + np.arange(len(_REACH)) / 500
            cost += 3 * (_covered(marks, centres, half + 3.2 * point) > 0)
            cost[_covered(marks, centres, half + 1.2 * point) > 0] = np.inf
            cost += 3.5 * (_covered(strokes, centres, half) > 0)
            cost[((centres - half < low) | (centres + half > high)).any(axis=1)] = np.inf
            for centre, size in taken:
                cost[(np.abs(centres - centre) < half + size).all(axis=1)] = np.inf
                for share in (0.3, 0.65, 1):
                    cost[(np.abs(anchor + share * (ends - anchor) - centre) < size).all(axis=1)] += 8
            best = cost.argmin()
            label.set(visible=np.isfinite(cost[best]), position=(centres[best] - anchor) / point)
            if label.get_visible():
                taken.append((centres[best], half))
                if _REACH[best] > _GAPS[0]:
                    leader = np.array([anchor + 3 * point * _DIRECTIONS[best], ends[best]])
                    Line2D(*leader.T, color=SOFT, linewidth=0.5, transform=IdentityTransform()).draw(renderer)
                    strokes = np.vstack([strokes, np.linspace(*leader, 8)])


def _covered(points: Floats, centres: Floats, half: Floats) -> Any:
    """How many of the points lie in each box."""
    near = points[(np.abs(points - centres.mean(axis=0)) < np.ptp(centres, axis=0) + half).all(axis=1)]
    return (np.abs(near[:, None] - centres) < half).all(axis=2).sum(axis=0)


def _along(line: Line2D) -> Floats:
    """Display points a short way apart along a line."""
    corners = line.get_transform().transform(line.get_xydata())
    steps = max(200 // max(len(corners), 1), 2)
    return np.linspace(corners[:-1], corners[1:], steps).reshape(-1, 2)
