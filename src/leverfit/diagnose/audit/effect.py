"""What leaving some rows out does to a fit, and whether that is enough to matter."""

import math
from dataclasses import dataclass

import numpy as np

from leverfit.arrays import Floats, Mask
from leverfit.core.fit import Fit
from leverfit.diagnose.fragility import LEVEL
from leverfit.lazy import lazy
from leverfit.wording import number, p_value

LEAST_MOVE = 0.05
"""A coefficient's move matters past one standard error, and past this many residual SDs per SD of its term."""
LEAST_INFLATION = 1.15
"""Rows matter if they raise the residual SD, and with it every standard error, by this factor."""


@dataclass(frozen=True, eq=False)
class Effect:
    fit: Fit
    refit: Fit
    focus: int | None = None
    """The place of the term that the user asked about."""

    @lazy
    def moves(self) -> Floats:
        """Per term, its move as a multiple of the least that matters. Zero for terms that the refit loses."""
        fit, refit = self.fit, self.refit
        sigma = max(np.nan_to_num(refit.sigma), 1e-9 * fit.sigma)
        least = sigma * refit.solution.unit_se * max(1, LEAST_MOVE * math.sqrt(refit.n))
        return np.abs(fit.coef - refit.coef) / np.where(refit.solution.kept, least, np.inf)

    @lazy
    def overturned(self) -> Mask:
        """The terms that move enough to matter, and whose significance or significant sign changes."""
        before, after = (np.sign(each.coef) * ~(each.p >= LEVEL) for each in (self.fit, self.refit))
        return (self.moves > 1) & (before != after) & self._slopes

    @lazy
    def _slopes(self) -> Mask:
        slopes = self.fit.solution.kept.copy()
        slopes[0] &= not (self.fit.design.intercept and self.fit.rank > 1)
        return slopes

    @lazy
    def place(self) -> int:
        """The term to speak of: the user's; else one that is overturned; else the most moved slope."""
        if self.focus is not None and self.refit.solution.kept[self.focus]:
            return self.focus
        moves = self.moves * (self.overturned if self.overturned.any() else self._slopes)
        return int(moves.argmax() if moves.max() > 1 or self.moves.max() <= 1 else self.moves.argmax())

    @property
    def term(self) -> str:
        return self.fit.terms[self.place]

    @property
    def inflates(self) -> bool:
        return bool(self.fit.sigma > LEAST_INFLATION * self.refit.sigma)

    @property
    def matters(self) -> bool:
        return bool(self.moves.max() > 1) or self.inflates

    def sentence(self, pronoun: str) -> str:
        """`pronoun` stands for the rows: 'it' or 'them'."""
        fit, refit, at = self.fit, self.refit, self.place
        spread = f"the residual SD {_change(fit.sigma, refit.sigma, False)}"
        if self.moves.max() <= 1 and at != self.focus:
            tail = f", but {spread}" if self.inflates else ""
            return f"Without {pronoun} no coefficient changes much{tail}."
        before, after = fit.coef[at], refit.coef[at]
        change = _change(before, after, before * after < 0)
        if (fit.p[at] < LEVEL) != (refit.p[at] < LEVEL) and fit.p[at] + refit.p[at] >= 0:
            change += f" (p from {p_value(fit.p[at])} to {p_value(refit.p[at])})"
        subject = "the intercept" if self.term == "Intercept" else f"the coefficient of {self.term}"
        others = int(np.count_nonzero(self.overturned)) - bool(self.overturned[at])
        also = f" {others} more {'terms change' if others > 1 else 'term changes'} verdict too." * (
            others > 0
        )
        return f"Without {pronoun} {subject} {change}{f', and {spread}' * self.inflates}.{also}"


def _change(before: float, after: float, turns: bool) -> str:
    """Both values, with as many digits as it takes to tell them apart."""
    digits = next((d for d in range(3, 13) if number(before, d - 1) != number(after, d - 1)), 3)
    ends = (number(end, digits, signed=turns) for end in (before, after))
    return "{} from {} to {}".format("turns" if turns else "goes", *ends)
