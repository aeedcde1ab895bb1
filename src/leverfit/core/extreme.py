"""Rows so extreme that the usual deletion formulas cancel: a typo of 1e9, or a level's only row.

With the hat matrix H and residuals r, both under root weights, H² = H and H r = 0 give, for row i,

    h (1 - h) = Σ H_ij²,      h r_i = -Σ H_ij r_j,      SSE without i = Σ (r_j + H_ij r_i / (1 - h))²,

all summed over the other rows j. Nothing cancels in these, and one pass serves all such rows at once.
"""

from functools import partial
from operator import add

import numpy as np

from leverfit.arrays import EPSILON, Floats, Mask
from leverfit.core.block import Block
from leverfit.core.design import Design
from leverfit.core.solution import Solution

CANCELS = 1e-5
"""A difference under this share of its parts has lost five digits, and is computed the other way."""


def near_one(solution: Solution, leverage: Floats) -> Mask:
    return leverage > 1 - max(CANCELS, min(100 * _hat_noise(solution), 0.1))


def resolve_leverage(design: Design, solution: Solution, rows: Block) -> tuple[Floats, Floats]:
    """1 - h and the residual of rows with leverage near 1. Both are exactly 0 where h is 1."""
    squares, products = design.reduce(partial(_leverage_sums, solution, rows), add)
    leverage = 0.5 + np.sqrt(np.maximum(0.25 - squares, 0))
    defined = np.sqrt(squares) > _hat_noise(solution)
    return defined * squares / leverage, defined * -products / leverage / rows.root_weights + 0.0


def sse_without(design: Design, solution: Solution, rows: Block, predicted_residual: Floats) -> Floats:
    """The SSE of the fit without each of these rows; 0 where the others fit exactly."""
    missed = predicted_residual * rows.root_weights
    sse = design.reduce(partial(_remaining_squares, solution, rows, missed), add)
    return np.where(np.sqrt(sse) > 8 * EPSILON * (solution.spread + solution.size), sse, 0)


def pinned_terms(solution: Solution, rows: Block) -> Mask:
    """The terms whose coefficients move with the response of these rows."""
    pulls = solution.term_whitener @ (solution.whiten(rows).T * rows.root_weights)
    return np.linalg.norm(pulls, axis=1) > 1e-7 * solution.unit_se


def _hat_noise(solution: Solution) -> float:
    """The rounding error of a row of the hat matrix, with a margin."""
    return 100 * EPSILON * solution.condition ** (1 if solution.careful else 2)


def _hat_rows(solution: Solution, rows: Block, block: Block) -> tuple[Floats, Floats, Mask]:
    """H between `rows` and the block's rows, the block's r, and where a row meets itself."""
    directions = solution.whitener @ (solution.whiten(rows).T * rows.root_weights)
    hat = directions.T @ block.shifted(solution.shift)[:-1] * block.root_weights
    return hat, solution.residuals(block) * block.root_weights, rows.positions[:, None] == block.positions


def _leverage_sums(solution: Solution, rows: Block, block: Block) -> Floats:
    hat, residuals, itself = _hat_rows(solution, rows, block)
    hat[itself] = 0
    return np.array([np.einsum("ij,ij->i", hat, hat), hat @ residuals])


def _remaining_squares(solution: Solution, rows: Block, missed: Floats, block: Block) -> Floats:
    hat, residuals, itself = _hat_rows(solution, rows, block)
    remaining = np.where(itself, 0, residuals + hat * missed[:, None])
    return np.einsum("ij,ij->i", remaining, remaining)
