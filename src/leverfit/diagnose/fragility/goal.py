"""What a search is after, as a margin that is negative once it is reached."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from leverfit.core.fit import Fit
from leverfit.core.inference import critical_t

LEVEL = 0.05


@lru_cache(maxsize=4096)
def _critical(df: int) -> float:
    return critical_t(1 - LEVEL, df)


@dataclass(frozen=True)
class Goal:
    place: int
    """The term's index in `Fit.terms`."""
    side: int
    """The sign that the coefficient is to have; 0 if it is to lose its significance."""
    tested: bool = True
    """Whether the standard error matters. With a `side`, the coefficient must then be significant."""

    def margin(self, coef: Any, se: Any, df: int) -> Any:
        if not self.tested:
            return -self.side * coef
        reach = _critical(df) * se
        return reach - self.side * coef if self.side else np.abs(coef) - reach

    def margin_of(self, fit: Fit) -> float:
        """NaN where the fit has no test to pass or fail."""
        if self.tested and not fit.se[self.place] > 0:
            return np.nan
        return float(self.margin(fit.coef[self.place], fit.se[self.place], fit.df_resid))
