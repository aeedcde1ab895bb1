"""The compiled loop over rows: forgetting, the window, the flags and the guard.

A stream has two fits. PLAIN takes every row. GUARDED refuses blunders and restarts at a change, and it
is the one that judges rows: a fit that had swallowed a blunder would miss the next, and one that held
two systems would report the same change again and again. With `guard` it is also the one reported.
Without, it is kept up only while the two differ enough to matter.

The latest rows lie in a ring, row i in slot i mod its length, so that a fit can be rebuilt from them.
OLDER and NEWER are earlier copies of the reported fit, from which `remove` replays the ring.
"""

from math import sqrt

import numpy as np

from leverfit.arrays import Floats
from leverfit.stream import factor
from leverfit.stream.alarms import BLUNDER_LIMIT, DETECTOR_SIZE, accumulate, date_change, normal_score
from leverfit.stream.factor import (
    CLOCK,
    COUNT,
    FIRST,
    FOUND,
    PIVOT,
    ROW,
    SOLUTION,
    TALLY,
    index,
)
from leverfit.stream.lanes import LANES, inner, lean, load, store, total, zeros
from leverfit.stream.steps import BLUNDER, CHANGE, MEASURES

PLAIN, GUARDED, OLDER, NEWER, WORK = range(5)
# The control vector: the detector, then the settings and counters.
FORGETTING, WINDOW, GUARD, SEEN, APART = range(DETECTOR_SIZE, DETECTOR_SIZE + 5)
CONTROL_SIZE = APART + 1
# A slot of the ring: three marks, then x and y.
WEIGHT, SCORE, REFUSED, VALUES = range(4)

STRIDE = 256  # rows between copies; also the furthest that a restart reaches back
RING = 4 * STRIDE
WINDOWS_PER_REBUILD = 8
TRUSTED_SHARE = 2.0**-8  # a window's pivot may fall to this share of its peak before it is rebuilt
LEAST_WEIGHT, GREATEST_WEIGHT = 1e-50, 1e50


@inner
def _fetch(fit: Floats, work: Floats, ring: Floats, slot: int) -> float:
    """Put a slot's row in `work`, and return its weight in this fit."""
    for k in range(0, ring.shape[1] - VALUES, LANES):
        store(work, ROW, k, load(ring, slot, VALUES + k))
    return 0.0 if fit[TALLY, factor.WARY] and ring[slot, REFUSED] else ring[slot, WEIGHT]


@lean
def replay(fit: Floats, work: Floats, ring: Floats, until: int, forgetting: float) -> None:
    """Bring a fit up to date with the ring's rows before row `until`."""
    for row in range(int(fit[TALLY, CLOCK]), until):
        factor.age(fit, forgetting)
        weight = _fetch(fit, work, ring, row % len(ring))
        if weight > 0:
            factor.probe(fit, work, weight)
            factor.commit(fit, work)
    factor.review(fit, work)


@inner
def _evict(fit: Floats, work: Floats, ring: Floats, slot: int, forgetting: float) -> None:
    """Take out the row that the one in `slot` pushes from the window, by a downdate if that is safe."""
    now, window = int(fit[TALLY, CLOCK]), len(ring) - 1
    if now - window < fit[TALLY, FIRST]:
        return
    fade = forgetting ** (window - 1.0) if forgetting < 1 else 1.0
    weight = _fetch(fit, work, ring, slot + 1 if slot < window else 0)
    if weight == 0:
        return
    factor.probe(fit, work, -max(weight * fade, 1e-290))
    worn = fit[TALLY, factor.REMOVALS] >= WINDOWS_PER_REBUILD * window
    if worn or factor.cancels(fit, work, TRUSTED_SHARE):
        factor.clear(fit, now - window + 1)
        replay(fit, work, ring, now, forgetting)
        return
    factor.commit(fit, work)
    if forgetting < 1:  # the oldest rows fix the coefficients, so the residual that goes is a younger one
        fade = forgetting ** max(window - 1 - fit[TALLY, factor.RANK], 0.0)
        fit[TALLY, factor.MASS] -= fade
        fit[TALLY, factor.MASS_SQUARED] -= fade * fade


@inner
def _restart(fits: Floats, control: Floats, ring: Floats, reach: int) -> None:
    """Empty the guarded fit back to where the change began, and refill it from there."""
    now, fit = int(control[SEEN]), fits[GUARDED]
    reach = min(reach, STRIDE, int(control[WINDOW]) if control[WINDOW] else STRIDE, now + 1)
    start, abrupt = date_change(ring[:, SCORE], now, reach)
    for row in range(start, now + 1):
        slot = row % len(ring)
        ring[slot, REFUSED] = row < now and not abrupt and abs(ring[slot, SCORE]) > 2 * BLUNDER_LIMIT
    factor.clear(fit, start)
    fit[TALLY, FIRST] = start
    if control[GUARD]:
        factor.overwrite(fits[OLDER], fit)
        factor.overwrite(fits[NEWER], fit)
    replay(fit, fits[WORK], ring, now + 1, control[FORGETTING])


@inner
def _alike(plain: Floats, guarded: Floats, window: int) -> bool:
    """Whether the plain fit may judge rows again, because what the other refused no longer matters."""
    if window:
        return plain[TALLY, COUNT] == guarded[TALLY, COUNT]
    p = factor.features(plain)
    return plain[PIVOT, p] <= 1.02 * guarded[PIVOT, p]


@inner
def _report_measures(fit: Floats, work: Floats, weight: float, out: Floats, i: int) -> None:
    """Write the probed row's measures, in the order that `steps` reads them."""
    error, leverage = work[FOUND, factor.ERROR], work[FOUND, factor.LEVERAGE]
    precision = work[FOUND, factor.PRECISION]  # w (1 - h)
    sse = work[factor.NEW_PIVOT, factor.features(fit)]
    spread, size = fit[TALLY, factor.Y_SPREAD], fit[TALLY, factor.Y_SIZE]
    if sse < 1e-20 * size * size and factor.is_exact(sqrt(sse), spread, size):
        error = 0.0
    if precision == 0:
        error = np.nan
    out[i, 0] = error
    if weight > 0:
        out[i, 1] = leverage
        out[i, 2] = error * precision / weight if precision else 0.0
        out[i, 3] = error * sqrt(precision)
        out[i, 4] = weight * leverage * error * error
    else:
        out[i, 1], out[i, 2], out[i, 3], out[i, 4] = 0.0, error, np.nan, 0.0


@lean
def report_coef(fit: Floats, work: Floats, out: Floats, i: int) -> None:
    p, first = factor.features(fit), MEASURES + int(fit[TALLY, factor.INTERCEPT])
    factor.solve(fit, work, p)
    high = low = zeros()
    for k in range(0, p + 1, LANES):
        high = high - load(work, SOLUTION, k) * load(fit, factor.MEAN, k)
        low = low - load(work, SOLUTION, k) * load(fit, factor.MEAN_LOW, k)
    out[i, MEASURES] = total(high) + total(
        low
    )  # the intercept; if there is none, the first slope replaces it
    for k in range(p):
        out[i, index(first + k)] = work[SOLUTION, k]


@inner
def _report_gain(fit: Floats, work: Floats, entered: bool, out: Floats, i: int) -> None:
    """Write U⁻¹s for the row just committed, after the coefficients."""
    p = factor.features(fit)
    first = out.shape[1] - p
    for k in range(work.shape[1]):
        work[SOLUTION, k] = work[factor.SINE, k] if entered and k < p else 0.0
    factor.back_substitute(fit, work, p)
    level = work[FOUND, factor.ROW_WEIGHT] / fit[TALLY, factor.WEIGHT] if entered else 0.0
    for k in range(p):
        level -= work[SOLUTION, k] * fit[factor.MEAN, k]
        out[i, first + k] = work[SOLUTION, k]
    if fit[TALLY, factor.INTERCEPT]:
        out[i, first - 1] = level


@lean
def advance(fits: Floats, control: Floats, ring: Floats, rows: Floats, out: Floats) -> None:
    """Take in `rows` (x, y, padding, weight). Write their records to `out`, with the gain if it has room."""
    p, last = factor.features(fits[PLAIN]), rows.shape[1] - 1
    work = fits[WORK]
    forgetting, window = control[FORGETTING], int(control[WINDOW])
    reported = GUARDED if control[GUARD] else PLAIN
    with_gain = out.shape[1] > MEASURES + p + fits[PLAIN, TALLY, factor.INTERCEPT]
    slot = (int(control[SEEN]) - 1) % len(ring)
    for i in range(len(rows)):
        now, weight = int(control[SEEN]), rows[i, last]
        slot = slot + 1 if slot + 1 < len(ring) else 0
        for k in range(0, p + 1, LANES):
            store(ring, slot, VALUES + k, load(rows, i, k))
        ring[slot, WEIGHT], ring[slot, SCORE], ring[slot, REFUSED] = weight, np.nan, 0.0
        if now % STRIDE == 0 and not window:
            factor.overwrite(fits[OLDER], fits[NEWER])
            factor.overwrite(fits[NEWER], fits[reported])

        # Each fit that is kept up takes the row in turn, the judge first.
        judge = which = GUARDED if control[APART] else PLAIN
        flag = reach = 0
        while which >= reported:
            fit = fits[which]
            if window:
                _evict(fit, work, ring, slot, forgetting)
            factor.age(fit, forgetting)
            _fetch(fit, work, ring, slot)
            factor.probe(fit, work, weight if weight > 0 else 1.0)
            _report_measures(fit, work, weight, out, i)
            if which == judge and not np.isnan(out[i, 3]):
                score = ring[slot, SCORE] = normal_score(fit, forgetting, out[i, 3])
                reach = 0 if np.isnan(score) else accumulate(control, score)
                flag = CHANGE if reach else BLUNDER if abs(score) > BLUNDER_LIMIT else 0
                ring[slot, REFUSED] = flag == BLUNDER
                if flag and which == PLAIN:
                    factor.overwrite(fits[GUARDED], fit)
                    control[APART] = fits[GUARDED, TALLY, factor.WARY] = 1.0
            entered = weight > 0 and not (which == GUARDED and flag == BLUNDER)
            if entered:
                factor.commit(fit, work)
            if which == reported and with_gain:
                _report_gain(fit, work, entered, out, i)
            if fit[TALLY, factor.FRESHNESS] < 1e-3:
                factor.review(fit, work)
            which -= 1

        if flag == CHANGE:
            _restart(fits, control, ring, reach)
            if reported == GUARDED:  # no gain leads to a fit that starts afresh
                for k in range(MEASURES, out.shape[1]):
                    out[i, k] = np.nan
        out[i, 5], out[i, 6] = ring[slot, SCORE], flag
        report_coef(fits[reported], work, out, i)
        if control[APART] and reported == PLAIN and not flag and _alike(fits[PLAIN], fits[GUARDED], window):
            control[APART] = 0.0
        control[SEEN] = now + 1


@lean
def advance_one(fits: Floats, control: Floats, ring: Floats, row: Floats, out: Floats) -> int:
    """`advance` by one unchecked row. Returns its place in the stream, or -1 if it is out of range."""
    weight = row[0, row.shape[1] - 1]
    sound = weight == 0 or LEAST_WEIGHT <= weight <= GREATEST_WEIGHT
    for k in range(row.shape[1] - 1):
        sound &= abs(row[0, k]) <= factor.LARGEST
    if not sound:
        return -1
    advance(fits, control, ring, row, out)
    return int(control[SEEN]) - 1
