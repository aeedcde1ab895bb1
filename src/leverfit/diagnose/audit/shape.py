"""The shape of an excerpt's residuals: bends, a changing spread and skew, and a transform that mends them."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from leverfit.arrays import Floats
from leverfit.diagnose.form.curvature import Bend, find_bends, remainders_of, try_columns, variables_of
from leverfit.diagnose.form.excerpt import Excerpt, standardised
from leverfit.lazy import lazy

LEVEL = 0.01
"""The chance, for each of the checks here, that sound data fails it."""
_CROSSED_TERMS = 8
_FEWEST_FOR_SPREAD = 12


@dataclass(frozen=True)
class JointBend:
    """A bend along the fitted values that no single term accounts for."""

    p: float
    share: float
    product: tuple[str, str] | None
    """Two terms whose product does account for it."""


@dataclass(frozen=True, eq=False)
class Spread:
    """The direction along which the residuals' size changes most clearly."""

    term: str | None
    """None for the fitted values."""
    from_middle: bool
    """Whether it changes with the distance from the middle, rather than from low to high."""
    p: float
    ratio: float
    """The mean size in the last fifth of the rows along it, over that in the first fifth."""
    driver: Floats

    @property
    def factor(self) -> float:
        return max(self.ratio, 1 / self.ratio)


@dataclass(frozen=True, eq=False)
class Shape:
    excerpt: Excerpt

    @lazy
    def _by_term(self) -> tuple[tuple[Bend, ...], Excerpt]:
        return find_bends(self.excerpt)

    @lazy
    def _jointly(self) -> tuple[JointBend | None, Excerpt]:
        return _joint_bend(self._by_term[1], self.excerpt.sse)

    @property
    def bends(self) -> tuple[Bend, ...]:
        return self._by_term[0]

    @property
    def joint(self) -> JointBend | None:
        return self._jointly[0]

    @property
    def bent(self) -> Excerpt:
        """With the bends added, so that they do not pass for a changing spread or for skew."""
        return self._jointly[1]

    @property
    def bend_share(self) -> float:
        return 1 - self.bent.sse / self.excerpt.sse if self.excerpt.sse else 0.0

    @lazy
    def noisy(self) -> bool:
        """Whether anything but rounding is left after the bends."""
        return self.bend_share < 1 - 1e-12 and self.excerpt.sse > 0 and len(self.bent.scaled) > 0

    @lazy
    def spread(self) -> Spread | None:
        return _spread(self.bent) if self.noisy and self.bent.df >= _FEWEST_FOR_SPREAD else None

    @lazy
    def skew(self) -> float:
        if not self.noisy:
            return 0.0
        scaled = standardised(self.bent.scaled)
        squares = np.square(scaled)
        return float(squares @ scaled / len(scaled) / max(squares.mean(), 1e-100) ** 1.5)

    @lazy
    def flaws(self) -> dict[str, float]:
        """Each flaw's size, on scales where 1 is large. A bend that the log of its term mends counts for little."""
        logged = sum(bend.share for bend in self.bends if bend.replaces)
        return {
            "curvature": min((self.bend_share - logged) / max(1 - logged, 1e-12) / 0.15, 3),
            "variance": min(math.log(self.spread.factor) / math.log(3), 3) if self.spread else 0,
            "tails": min(max(abs(self.skew) - 2 * math.sqrt(6 / self.excerpt.block.size), 0), 3),
        }

    @lazy
    def remedy(self) -> "tuple[str, Shape] | None":
        """The transform of the response that at least halves the flaws, if any does, and the shape after it."""
        fit, y, total = self.excerpt.fit, self.excerpt.block.y, sum(self.flaws.values())
        bare = fit.formula is None or fit.design.coder.model.response.bare  # type: ignore[attr-defined]
        if total < 0.3 or not (bare and fit.design.intercept) or y.min() < 0 or y.max() < 2 * y.min():
            return None
        # A sample cannot vouch for the rows outside it, so there the log must be safe with room to spare.
        options = {"log": np.log} if y.min() > 0 else {"log1p": np.log1p}
        shapes = [
            (name, Shape(self.excerpt.responding(function(y))))
            for name, function in (options | {"sqrt": np.sqrt}).items()
        ]
        best = min(shapes, key=lambda each: sum(each[1].flaws.values()) + 0.15 * (each[0] != "log"))
        return best if sum(best[1].flaws.values()) < total / 2 else None

    def mends(self, flaw: str) -> bool:
        """Whether `remedy` takes away most of this flaw."""
        return self.remedy is not None and self.remedy[1].flaws[flaw] <= self.flaws[flaw] / 2


def _joint_bend(excerpt: Excerpt, total: float) -> tuple[JointBend | None, Excerpt]:
    fit = excerpt.fit
    if fit.rank - fit.design.intercept < 2 or excerpt.sse <= 1e-20 * total:
        return None, excerpt
    fitted = standardised(excerpt.fitted, fit.design.intercept)
    trial = try_columns(excerpt, remainders_of(excerpt, np.square(fitted)[None]))
    if trial is None or trial.p > LEVEL / 2:
        return None, excerpt
    strength = np.abs(fit.coef) / np.where(fit.solution.kept, fit.solution.unit_se, np.inf)
    simple = [
        at
        for at in np.argsort(-strength).tolist()
        if at >= fit.design.intercept and len(variables_of(fit, at)) < 2
    ]
    pairs = list(combinations(sorted(simple[:_CROSSED_TERMS]), 2))
    columns = {
        at: standardised(excerpt.block.column(at - fit.design.intercept), fit.design.intercept)
        for at in simple[:_CROSSED_TERMS]
    }
    products = remainders_of(excerpt, np.array([columns[a] * columns[b] for a, b in pairs] or [0 * fitted]))
    explained = np.square(products @ excerpt.residuals) / np.maximum(np.square(products).sum(axis=1), 1e-300)
    best, product = int(explained.argmax()), None
    if explained[best] > 0.9 * trial.explained and (crossed := try_columns(excerpt, products[best, None])):
        product = fit.terms[pairs[best][0]], fit.terms[pairs[best][1]]
        return JointBend(trial.p, crossed.explained / total, product), excerpt.extended(crossed.added)
    return JointBend(trial.p, trial.explained / total, product), excerpt.extended(trial.added)


def _spread(excerpt: Excerpt) -> Spread | None:
    """Correlate the ranks of the residuals' sizes with each column and the fitted values, and with their sizes.

    Ranks keep heavy tails from passing for a changing spread; the sizes catch a bow tie, which Breusch-Pagan
    misses though it misleads the classical errors most.
    """
    fit, sizes = excerpt.fit, np.abs(excerpt.scaled)
    columns = np.vstack([excerpt.fitted, excerpt.block.matrix().T])
    columns = standardised(columns if excerpt.judged.all() else columns[:, excerpt.judged])
    limit = 2.5 * np.sqrt(np.einsum("ij,ij->i", columns, columns) / len(sizes))[:, None]
    np.clip(columns, -limit, limit, out=columns)
    rounded = np.round(sizes / sizes.mean(), 9)  # equal sizes must tie, or rounding would order them
    ordered = np.sort(rounded)
    ranks = np.empty(len(sizes))
    ranks[np.argsort(rounded)] = np.searchsorted(ordered, ordered) + np.searchsorted(
        ordered, ordered, "right"
    )
    ranks -= ranks.mean()
    drivers = columns, np.abs(columns)
    correlations = np.array([_correlations(driver, ranks) for driver in drivers])
    # Of directions that are alike, a term is easier to act on than the fitted values, and a trend than a bow tie.
    clearness = np.abs(correlations) * [[1], [0.95]]
    clearness[:, 0] *= 0.95
    kind, at = np.unravel_index(clearness.argmax(), clearness.shape)
    r, df = min(abs(correlations[kind, at]), 1 - 1e-12), excerpt.df - 2
    p = 2 * float(stdtr(df, -r * math.sqrt(df / (1 - r * r)))) * (correlations.size - 2 * (len(columns) == 2))
    if p > LEVEL:
        return None
    driver = drivers[kind][at]
    low, high = np.quantile(driver, [0.2, 0.8])
    first, last = (
        (driver <= low, driver >= high) if low < high else (driver < driver.mean(), driver >= driver.mean())
    )
    ratio = np.clip(sizes[last].mean() / max(sizes[first].mean(), 1e-300), 1e-6, 1e6)
    return Spread(fit.design.coder.names[at - 1] if at else None, bool(kind), p, float(ratio), driver)


def _correlations(rows: Floats, centred: Floats) -> Floats:
    """0 for rows that are constant but for rounding."""
    squares = np.einsum("ij,ij->i", rows, rows)
    variation = squares - np.square(rows.sum(axis=1)) / rows.shape[1]
    scale = np.where(variation > 1e-9 * squares, variation, np.inf) * max(centred @ centred, 1e-300)
    return rows @ centred / np.sqrt(scale)
