"""The audit's speed, false alarms and power; fragility and the tests of form beside statsmodels."""

from collections.abc import Callable, Iterator

import numpy as np
import statsmodels.api as sm
from scipy.signal import lfilter
from statsmodels.stats import diagnostic, outliers_influence, stattools

import leverfit as lf
from benchmarks.harness import RACE_HEADER, Section, best_time, duration, race

SHAPES = ((12, 1, 100), (30, 3, 100), (100, 10, 60), (1_000, 5, 30), (100_000, 3, 5))
"""Rows, columns and repeats."""
POWER_SHAPES = ((50, 20), (500, 20), (50_000, 3))
Maker = Callable[[np.random.Generator, int, int], np.ndarray]

PREDICTORS: dict[str, Maker] = {
    "normal": lambda rng, n, p: rng.normal(size=(n, p)),
    "lognormal": lambda rng, n, p: rng.lognormal(size=(n, p)),
    "indicators": lambda rng, n, p: np.c_[rng.normal(size=n), rng.random((n, p - 1)) < 0.3],
    "a fifth far out": lambda rng, n, p: rng.normal(size=(n, p)) + 10 * (np.arange(n) % 5 == 0)[:, None],
}
# Each takes a predictor x on [1, 10] in ascending order, normal noise e and the generator.
FAULTS: dict[str, tuple[str, Callable[..., np.ndarray]]] = {
    "10% of rows 8 SDs high": ("outliers", lambda x, e, rng: x + e + 8 * (rng.random(len(x)) < 0.1)),
    "last fifth 15 SDs low": ("outliers", lambda x, e, rng: x + e - 15 * (x > 8.2)),
    "5% of y coded -999": ("missing_code", lambda x, e, rng: np.where(np.arange(len(x)) % 20, x + e, -999)),
    "a parabola": ("curvature", lambda x, e, rng: x + 0.15 * x * x + e),
    "exponential growth": ("curvature", lambda x, e, rng: np.exp(x / 2) + e),
    "SD in proportion to x": ("variance", lambda x, e, rng: x + x * e),
    "AR(1) noise, 0.7": ("autocorrelation", lambda x, e, rng: x + lfilter([1], [1, -0.7], e)),
    "lognormal noise": ("tails", lambda x, e, rng: x + np.exp(e)),
    "Student noise, 3 df": ("tails", lambda x, e, rng: x + rng.standard_t(3, len(x))),
}


def sections() -> Iterator[Section]:
    yield Section(
        "Speed of the audit and the tests of form",
        "Each time includes the fit. The audit's includes wording the verdict, and its peer does only the "
        "fit "
        "and Cook's distance. For form, the peer runs RESET, Breusch-Pagan, Durbin-Watson and each VIF.",
        RACE_HEADER,
        [*audit_races(), *form_races()],
    )
    yield Section(
        "Fragility",
        "Rows dropped to change a slope's sign. leverfit's time covers all three kinds of change. The peers "
        "are statsmodels scripts for the sign alone: one ranks the rows once by their pull and bisects with "
        "refits; "
        "the other ranks again after dropping each twentieth of the rows so far.",
        ("data", "leverfit", "time", "rank once", "time", "rank again", "time"),
        list(fragility_rows()),
    )
    yield Section(
        "False alarms of the audit",
        "The share of sound data sets (one linear model, normal noise) with any serious finding.",
        ("predictors", *(f"{n:,} x {p} ({repeats} sets)" for n, p, repeats in SHAPES)),
        [(name, *(false_alarms(make, *shape) for shape in SHAPES)) for name, make in PREDICTORS.items()],
    )
    yield Section(
        "Power of the audit",
        "The share of verdicts with the right kind of finding; in brackets, with any serious finding.",
        ("planted", "right kind", *(f"{n:,} rows ({repeats} sets)" for n, repeats in POWER_SHAPES)),
        [
            (name, f"`{kind}`", *(power(kind, make, *shape) for shape in POWER_SHAPES))
            for name, (kind, make) in FAULTS.items()
        ],
    )


def made(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([n, p])
    x = rng.normal(size=(n, p))
    return x, x @ rng.normal(size=p) + rng.normal(size=n)


def audit_races() -> Iterator[tuple[str, ...]]:
    x, clean = made(1_000_000, 20)
    theirs = best_time(lambda: sm.OLS(clean, sm.add_constant(x)).fit().get_influence().cooks_distance)
    for name, y in {"sound": clean, "2% outliers": clean + 10 * (np.arange(len(x)) % 50 == 0)}.items():
        ours = best_time(lambda y=y: str(lf.audit(lf.ols(x, y))))
        yield race(f"audit, 1e6 x 20, {name}", ours, "statsmodels", theirs, 1)


def form_races() -> Iterator[tuple[str, ...]]:
    def peer(x: np.ndarray, y: np.ndarray) -> object:
        fit = sm.OLS(y, design := sm.add_constant(x)).fit()
        return (
            diagnostic.linear_reset(fit, power=3, use_f=True),
            diagnostic.het_breuschpagan(fit.resid, design),
            stattools.durbin_watson(fit.resid),
            [outliers_influence.variance_inflation_factor(design, at) for at in range(1, design.shape[1])],
        )

    for n, p in ((100, 3), (10_000, 20), (300_000, 5)):
        x, y = made(n, p)
        ours = best_time(lambda x=x, y=y: lf.check_form(lf.ols(x, y)).vif)
        yield race(f"check_form, {n:,} x {p}", ours, "statsmodels", best_time(lambda x=x, y=y: peer(x, y)))


def pulls(design: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The first slope, and the rows in order of how much each raises it."""
    fit = sm.OLS(y, design).fit()
    return fit.params[1], np.argsort(-fit.model.pinv_wexog[1] * fit.resid)


def rank_once(design: np.ndarray, y: np.ndarray) -> int | None:
    order, low, high = pulls(design, y)[1], 0, 1

    def flips(size: int) -> bool:
        return sm.OLS(y[order[size:]], design[order[size:]]).fit().params[1] < 0

    while not flips(high):
        if high == len(y) // 2:
            return None
        low, high = high, min(4 * high, len(y) // 2)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if flips(middle) else (middle, high)
    return high


def rank_again(design: np.ndarray, y: np.ndarray) -> int | None:
    kept = np.arange(len(y))
    while (dropped := len(y) - len(kept)) <= len(y) // 2:
        slope, order = pulls(design[kept], y[kept])
        if slope < 0:
            return dropped
        kept = kept[order[max(dropped // 20, 1) :]]
    return None


def fragility_rows() -> Iterator[tuple[str, ...]]:
    for n, p, slope in ((200, 5, 0.5), (10_000, 10, 0.1), (50_000, 5, 0.3)):
        rng = np.random.default_rng(n)
        x = rng.standard_t(5, (n, p))
        y, design = slope * x[:, 0] + rng.standard_t(5, n), sm.add_constant(x)
        yield (
            f"{n:,} x {p}",
            *size_and_time(lambda x=x, y=y: lf.fragility(lf.ols(x, y), "x0").sign.size),
            *size_and_time(lambda design=design, y=y: rank_once(design, y)),
            *size_and_time(lambda design=design, y=y: rank_again(design, y)),
        )


def size_and_time(search: Callable[[], int | None]) -> tuple[str, str]:
    sizes: list[int | None] = []
    seconds = best_time(lambda: sizes.append(search()))
    return "none found" if sizes[0] is None else f"{sizes[0]:,}", duration(seconds)


def false_alarms(make: Maker, n: int, p: int, repeats: int) -> str:
    rng, alarms = np.random.default_rng([n, p]), 0
    for _ in range(repeats):
        x = make(rng, n, p)
        alarms += lf.audit(lf.ols(x, x @ rng.normal(size=p) + rng.normal(size=n))).serious
    return f"{alarms / repeats:.0%}"


def power(kind: str, make: Callable[..., np.ndarray], n: int, repeats: int) -> str:
    rng, right, serious = np.random.default_rng(n), 0, 0
    for _ in range(repeats):
        x, z = np.sort(rng.uniform(1, 10, n)), rng.normal(size=n)
        y = make(x, rng.normal(size=n), rng)
        audit = lf.audit(lf.ols(np.c_[x, z], y))
        right += any(finding.kind == kind for finding in audit.findings)
        serious += audit.serious
    return f"{right / repeats:.0%} ({serious / repeats:.0%})"
