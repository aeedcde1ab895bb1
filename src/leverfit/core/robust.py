"""Standard errors that allow for unequal variance (White; MacKinnon and White).

In whitened columns u the bread is the identity, so the covariance is B (Σ ω u uᵀ) Bᵀ, where
ω = (w d)² / (1 - h)^k for a row of weight w, residual d and leverage h.
"""

from functools import partial

import numpy as np

from leverfit.arrays import Floats, Mask
from leverfit.core.block import Block, joined
from leverfit.core.design import Design
from leverfit.core.extreme import near_one, pinned_terms, resolve_leverage
from leverfit.core.solution import Solution
from leverfit.core.summary import weighted_gram

KINDS = {kind.upper(): kind for kind in ("classical", "HC0", "HC1", "HC2", "HC3")}
_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def robust_meat(design: Design, solution: Solution, kind: str) -> tuple[Floats, Mask]:
    """Σ ω u uᵀ, and the terms for which it says nothing because a row of leverage 1 sets them."""
    power, rank = _POWERS[kind], int(solution.kept.sum())
    meat, extremes = design.reduce(partial(_meat, solution, power), lambda a, b: (a[0] + b[0], a[1] + b[1]))
    pinned = np.zeros(len(solution.coef), bool)
    if extremes:
        block = joined(extremes)
        complement, residual = resolve_leverage(design, solution, block)
        one = complement == 0
        pinned = pinned_terms(solution, block.subset(one))
        meat = meat + _outer(solution, block, _scores(block, residual, np.where(one, 1, complement), power))
    if kind == "HC1":
        meat = meat * (design.n / (design.n - rank))
    return meat, pinned


def upper_root(meat: Floats) -> Floats:
    """An upper triangular U with U Uᵀ = meat, which may be singular."""
    values, vectors = np.linalg.eigh(meat)
    root = vectors * np.sqrt(np.maximum(values, 0))
    return np.linalg.qr(root[::-1].T, mode="r").T[::-1, ::-1]


def _meat(solution: Solution, power: int, block: Block) -> tuple[Floats, list[Block]]:
    """The block's share, but for its rows of leverage near 1, which are handed back."""
    if not power:
        return _outer(solution, block, _scores(block, solution.residuals(block), 1.0, 0)), []
    leverage, residual = solution.project(block)
    extreme = near_one(solution, leverage)
    scores = _scores(block, residual, np.where(extreme, np.inf, 1 - leverage), power)
    return _outer(solution, block, scores), [block.subset(extreme)] if extreme.any() else []


def _scores(block: Block, residual: Floats, complement: Floats | float, power: int) -> Floats:
    scores = residual / complement ** (power / 2)
    return scores if block.weights is None else scores * block.weights


def _outer(solution: Solution, block: Block, scores: Floats) -> Floats:
    """Σ score² u uᵀ. Well-conditioned columns can be summed first and whitened once."""
    if solution.careful:
        u = solution.whiten(block).T * scores
        return u @ u.T
    gram = weighted_gram(block, solution.shift, scores, careful=False)[:-1, :-1]
    return solution.whitener.T @ gram @ solution.whitener
