"""Choosing between the quick and the careful route, so that the user never has to."""

from dataclasses import replace
from functools import partial
from operator import add

from leverfit.core.block import Block
from leverfit.core.design import PILOT_ROWS, Design
from leverfit.core.solution import Solution
from leverfit.core.solve import check_range, solve_carefully, solve_quickly, sse_is_sound
from leverfit.core.summary import Summary, summarise
from leverfit.errors import InputError
from leverfit.wording import count

# Up to this many columns the careful sums cost less than reading the data a second time.
_NARROW = 30
_MOST_TERMS_WITH_FEWER_ROWS = 500


def solve_design(design: Design) -> tuple[Summary, Solution]:
    terms, rows = len(design.coder.names) + design.intercept, design.source.size
    if rows is not None and terms > _MOST_TERMS_WITH_FEWER_ROWS and terms >= rows > 0:
        raise InputError(
            f"The model has {terms:,} terms for {count(rows, 'row')}, so it would fit any data exactly. Past "
            f"{_MOST_TERMS_WITH_FEWER_ROWS} terms there must be more rows than terms. If a text column "
            "labels the rows, name it with --id (id= in Python)."
        )
    narrow = len(design.coder.names) <= _NARROW
    careful, hopeful = design.streamed and narrow, False
    if pilot := design.pilot():
        hopeful = pilot.size == PILOT_ROWS and not design.streamed
        if narrow:
            trial = summarise(pilot, intercept=design.intercept, careful=False)
            careful = solve_quickly(trial, design.intercept) is None
    summary = design.summary(careful, hopeful)
    if not summary.n:
        cause = design.left_out_note if design.left_out else "The input has none."
        raise InputError(f"There are no rows to fit. {cause}")
    if not careful and (solution := solve_quickly(summary, design.intercept)):
        if not sse_is_sound(solution):
            solution = replace(
                solution, sse=design.reduce(partial(_squared_residuals, solution), add, sums=True)
            )
        return summary, solution
    summary = summary if careful else design.summary(careful=True)
    check_range(summary, (*design.coder.names, design.coder.response_name))
    return summary, solve_carefully(summary, design.intercept)


def _squared_residuals(solution: Solution, block: Block) -> float:
    residuals = solution.residuals(block)
    return float(residuals @ (residuals if block.weights is None else residuals * block.weights))
