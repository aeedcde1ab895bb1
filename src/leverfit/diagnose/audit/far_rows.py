"""Which of the rows that `unmask` flags stand apart, and which are only the shape of the data.

`unmask` judges rows against a straight fit with normal noise of one variance. Under a curve, a changing spread
or a heavy tail it flags rows that are nothing unusual, and only those beyond a gap are called outliers here.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri, pdtrc

from leverfit.arrays import Floats, Integers
from leverfit.core.block import Block
from leverfit.core.ols import ols
from leverfit.core.reader import NO_ROWS
from leverfit.diagnose.audit.shape import Shape
from leverfit.diagnose.form.curvature import try_columns
from leverfit.diagnose.form.excerpt import Excerpt
from leverfit.diagnose.unmask import SUSPECT, Unmasked, unmask

_MOSTLY = 0.75
_NEIGHBOURHOODS = 8
_FEWEST_NEIGHBOURS = 10


@dataclass(frozen=True, eq=False)
class FarRows:
    apart: Integers
    """The rows to call outliers."""
    reason: str | None = None
    """The kind of finding that accounts for the others: curvature, variance or tails."""


def sort_out(unmasked: Unmasked, shape: Shape, piled: bool) -> FarRows:
    """`piled` says that the response is binary or heaped on one value, so that its noise cannot be normal."""
    if not len(unmasked.outliers):
        return FarRows(NO_ROWS)
    if piled:
        return FarRows(_beyond_gap(unmasked), "tails")
    block = shape.excerpt.block
    flagged = np.isin(block.positions, unmasked.outliers)
    if unmasked.scale > 0 and flagged.any():
        majority = Shape(Excerpt.of(unmasked.refit, block.subset(~flagged)))
        if _follow_a_curve(shape, majority.excerpt, flagged):
            return FarRows(NO_ROWS, "curvature")
        if _within_local_spread(unmasked, majority, block, flagged):
            return FarRows(_beyond_gap(unmasked), "variance")
    if unmasked.scale > 0 and (_thin_out(unmasked) or _tamed_by_log(shape, flagged)):
        return FarRows(_beyond_gap(unmasked), "tails")
    return FarRows(unmasked.outliers)


def _follow_a_curve(shape: Shape, majority: Excerpt, flagged: Floats) -> bool:
    """Whether a curve explains much of the misfit, and the majority alone bends the same way.

    The second part matters, because a polynomial can be made to pass through any far cluster.
    """
    if shape.bend_share < 0.25 or majority.df < 2:
        return False
    curve = majority.remainder((shape.bent.fitted - shape.excerpt.fitted)[~flagged])
    trial = try_columns(majority, curve[None])
    return trial is not None and trial.p < 0.02 and curve @ majority.residuals > 0.1 * (curve @ curve)


def _within_local_spread(unmasked: Unmasked, majority: Shape, block: Block, flagged: Floats) -> bool:
    """Whether the majority's spread changes, and most flagged rows are usual for where they lie."""
    if (spread := majority.spread) is None:
        return False
    residuals = unmasked.refit.solution.residuals(block)
    names = unmasked.fit.design.coder.names
    driver = block.y - residuals if spread.term is None else block.column(names.index(spread.term))
    if spread.from_middle:
        driver = np.abs(driver - driver.mean())
    residuals, usual = residuals * block.root_weights, 0
    order = np.argsort(driver * math.copysign(1, spread.ratio - 1), kind="stable")
    # Neighbourhoods shrink toward the wide end, where the spread changes fastest.
    cuts = np.unique(np.maximum(len(order) * np.array([1, 2, 4, 8, 16]) // 32, _FEWEST_NEIGHBOURS))
    for rows in np.split(order, len(order) - cuts[::-1]):
        if len(rows):
            scale = np.median(np.abs(residuals[rows] - np.median(residuals[rows]))) / ndtri(0.75)
            usual += np.count_nonzero(
                flagged[rows] & (np.abs(residuals[rows]) < 1.25 * unmasked.cutoff * scale)
            )
    return usual >= _MOSTLY * np.count_nonzero(flagged)


def _thin_out(unmasked: Unmasked) -> bool:
    """Whether the flagged rows are the end of a tail: many more rows come close, and none heap up farther out."""
    sample, cutoff, flagged = np.abs(unmasked.sample_scores), unmasked.cutoff, len(unmasked.outliers)
    inner = max(SUSPECT, cutoff / 1.6)
    shoulder = np.count_nonzero((sample > inner) & (sample <= cutoff))
    by_chance = 2 * (ndtr(-inner) - ndtr(-cutoff)) * (np.count_nonzero(sample <= cutoff))
    excess = (shoulder - by_chance) * unmasked.fit.n / len(sample)
    if not shoulder or pdtrc(shoulder - 1, by_chance) > 0.01 or excess < 0.25 * flagged:
        return False
    # In a tail, each band of log scores holds fewer rows than the band of equal width inside it.
    logs = np.sort(np.log(np.abs(unmasked.outlier_scores) / cutoff))
    ends = logs[np.array([1, 2, 3]) * flagged // 4]
    within, inside = np.searchsorted(logs, [ends, ends / 2], "right")
    return bool(bdtrc(np.maximum(within - inside - 2, 0), np.maximum(within - 1, 1), 0.55).min() > 0.01)


def _tamed_by_log(shape: Shape, flagged: Floats) -> bool:
    """Whether the response's transform mends the shape and leaves few of the flagged rows standing out."""
    if shape.remedy is None or not flagged.any():
        return False
    block = shape.remedy[1].excerpt.block
    still = unmask(ols(block.matrix(), block.y, weights=block.weights)).outliers
    return len(still) <= (1 - _MOSTLY) * np.count_nonzero(flagged)


def _beyond_gap(unmasked: Unmasked) -> Integers:
    """The outliers past a gap that the tail below would not leave.

    In a power-law tail, k log(s_k / s_k+1) is exponential with one mean for every rank k (Rényi).
    """
    order = np.argsort(-np.abs(unmasked.outlier_scores), kind="stable")
    steps = -np.diff(np.log(np.append(np.abs(unmasked.outlier_scores[order]), unmasked.cutoff)))
    ranks = np.arange(1, len(steps) + 1)
    mean = np.clip(np.median(ranks * steps) / math.log(2), 0.25, 1)
    gaps = np.flatnonzero((steps > math.log(2)) & (ranks * steps > mean * (5 + 2 * np.log(ranks))))
    return np.sort(unmasked.outliers[order[: gaps[-1] + 1]]) if len(gaps) else NO_ROWS
