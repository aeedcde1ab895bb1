"""A least-squares fit as a triangular factor, and the rotations that take a row in or out.

With Z = [X y] about its weighted mean, ZᵀWZ = UᵀDU, where U is unit upper triangular and D diagonal.
The coefficients solve the leading block of U against its last column, and the last pivot of D is the SSE.
A row a of weight w is taken in by square-root-free Givens rotations. With z = U⁻ᵀa and v₀ = 1/w,

    vⱼ = vⱼ₋₁ + zⱼ²/dⱼ      dⱼ ← dⱼ + zⱼ²/vⱼ₋₁      Uⱼ ← cⱼ Uⱼ + sⱼ tⱼ      cⱼ = vⱼ₋₁/vⱼ      sⱼ = zⱼ/(dⱼvⱼ)

where tⱼ is what is left of a once the columns before j are eliminated. The last z is the predicted
residual e, the last v is its variance over σ², and U⁻¹s is the gain. A negative w takes a row out.
`probe` works all this out and `commit` applies it, so a row can be judged before it is let in.

The intercept's rotation is the update of the mean, which is kept in two floats so that timestamps
lose nothing. An aliased column has pivot 0 and a zero row of U.
"""

from math import sqrt

import numpy as np

from leverfit.arrays import EPSILON, Floats
from leverfit.compiled import kernel
from leverfit.core import rank

is_aliased = kernel(rank.is_aliased)
is_exact = kernel(rank.is_exact)

# A fit is one matrix. Its rows: the tallies below, five vectors over the columns of Z, and then U.
TALLY, MEAN, MEAN_LOW, SQUARES, PIVOT, PEAK, UPPER = range(7)
TALLIES = 16
(
    INTERCEPT,  # 1 or 0
    WARY,  # 1 if it refuses blunders
    CLOCK,  # rows that the stream had seen when this fit was last brought up to date
    FIRST,  # the earliest row that it may hold
    COUNT,  # rows that it holds
    RANK,
    WEIGHT,  # their total weight
    PEAK_WEIGHT,  # like PEAK for the pivots: the largest value since the fit was last built from rows
    REMOVALS,  # rows taken out since then
    MASS,  # Σ λ^age over the rows that gave a residual
    MASS_SQUARED,  # Σ λ^(2 age) over the same
    FRESHNESS,  # falls from 1 as rows arrive, and calls for a review of the rank
    Y_SPREAD,  # `spread` and `size` of the response (see core.rank) at the last review
    Y_SIZE,
) = range(14)

# The work matrix has the same shape. Its rows: what `probe` found, vectors, and then each tⱼ.
FOUND, ROW, COSINE, SINE, NEW_PIVOT, SOLUTION = range(6)
ERROR, LEVERAGE, PRECISION, ROW_WEIGHT, CENTRED_WEIGHT, NEW_RANK = range(6)

LARGEST = 1e100  # squares of values, times weights, must stay in range
VANISHED = 1e-280  # a pivot that forgetting has worn down to this is about to underflow

# An unsigned index spares the inner loops Numba's test for negative indices.
index = np.uint64


def blank(n_features: int, intercept: bool) -> Floats:
    """The fit of no rows."""
    fit = np.zeros((UPPER + n_features + 1, max(n_features + 1, TALLIES)))
    fit[TALLY, INTERCEPT] = intercept
    return fit


@kernel
def features(fit: Floats) -> int:
    return fit.shape[0] - UPPER - 1


@kernel
def overwrite(fit: Floats, source: Floats) -> None:
    for j in range(fit.shape[0]):
        for k in range(fit.shape[1]):
            fit[j, k] = source[j, k]


@kernel
def clear(fit: Floats, clock: int) -> None:
    """Drop every row, and stand ready for row `clock` of the stream."""
    for j in range(fit.shape[0]):
        for k in range(COUNT if j == TALLY else 0, fit.shape[1]):
            fit[j, k] = 0.0
    fit[TALLY, CLOCK] = clock


@kernel
def age(fit: Floats, forgetting: float) -> None:
    """Let one row's time pass."""
    fit[TALLY, CLOCK] += 1
    if forgetting < 1:
        for k in range(features(fit) + 1):
            fit[SQUARES, k] *= forgetting
            fit[PIVOT, k] *= forgetting
            fit[PEAK, k] *= forgetting
        fit[TALLY, WEIGHT] *= forgetting
        fit[TALLY, PEAK_WEIGHT] *= forgetting
        fit[TALLY, MASS] *= forgetting
        fit[TALLY, MASS_SQUARED] *= forgetting * forgetting
        fit[TALLY, FRESHNESS] *= forgetting


@kernel
def back_substitute(fit: Floats, work: Floats, columns: int) -> None:
    """Solve the leading block of U against the SOLUTION row, in place."""
    for j in range(columns - 1, 0, -1):
        solved = work[SOLUTION, index(j)]
        for k in range(j):
            work[SOLUTION, index(k)] -= fit[index(UPPER + k), index(j)] * solved


@kernel
def solve(fit: Floats, work: Floats, column: int) -> None:
    """Put the coefficients of a column on those before it in the SOLUTION row."""
    for k in range(column):
        work[SOLUTION, k] = fit[UPPER + k, column]
    back_substitute(fit, work, column)


@kernel
def extent(fit: Floats, work: Floats, column: int, pending: float) -> tuple[float, float]:
    """A column's `spread` and `size` (see core.rank), with the probed row at weight `pending`."""
    solve(fit, work, column)
    work[SOLUTION, column] = 1.0
    spread = size = 0.0
    for k in range(column + 1):
        squares = fit[SQUARES, k] + pending * work[UPPER, k] ** 2
        level = (fit[TALLY, WEIGHT] + pending) * fit[MEAN, k] ** 2
        spread += abs(work[SOLUTION, k]) * sqrt(max(squares, 0.0))
        size += abs(work[SOLUTION, k]) * sqrt(max(squares + level, 0.0))
    return spread, size


@kernel
def _adds_rank(fit: Floats, work: Floats, column: int, squared: float) -> bool:
    """Whether the probed row's squared remainder in an aliased column is more than rounding."""
    if squared <= VANISHED or is_aliased(sqrt(squared), sqrt(max(fit[SQUARES, column], 0.0)), 0.0):
        return False
    spread, size = extent(fit, work, column, work[FOUND, CENTRED_WEIGHT])
    return not is_aliased(sqrt(squared), spread, size)


@kernel
def _eliminate(fit: Floats, work: Floats, start: int, own: float, shared: float) -> None:
    """Work out the rotations from column `start` on. So far v is `own` (1/w) plus `shared`."""
    p = features(fit)
    variance = own + shared
    precision = 1 / variance
    for j in range(start, p):
        at = index(j)
        z, pivot = work[UPPER + at, at], fit[PIVOT, at]
        for k in range(at + index(1), index(p + 1)):
            work[index(UPPER + j + 1), k] = work[index(UPPER + j), k] - z * fit[index(UPPER + j), k]
        added = z * z * precision
        ratio = z / pivot
        cosine, sine = 1.0, 0.0
        if abs(variance + ratio * z) < 1e300:
            shared += ratio * z
            precision = 1 / (own + shared)
            cosine, sine = variance * precision, ratio * precision
            variance = own + shared
        elif added > 0 and (pivot > 0 or _adds_rank(fit, work, j, added)):
            # The row alone decides this coefficient, and has no weight left for later columns.
            cosine, sine = pivot / (pivot + added), z * precision / (pivot + added)
            work[FOUND, NEW_RANK] += pivot == 0
            shared, variance, precision = np.inf, np.inf, 0.0
        else:
            added = 0.0
        work[COSINE, at], work[SINE, at], work[NEW_PIVOT, at] = cosine, sine, pivot + added
    error = work[UPPER + p, p]
    work[NEW_PIVOT, p] = fit[PIVOT, p] + error * error * precision
    work[FOUND, ERROR], work[FOUND, PRECISION] = error, precision
    work[FOUND, LEVERAGE] = shared * precision if shared < np.inf else 1.0


@kernel
def _rotate(fit: Floats, work: Floats, start: int) -> None:
    p = features(fit)
    for j in range(start, p):
        cosine, sine = work[COSINE, index(j)], work[SINE, index(j)]
        at = index(UPPER + j)
        for k in range(index(j + 1), index(p + 1)):
            fit[at, k] = cosine * fit[at, k] + sine * work[at, k]
    for k in range(index(start), index(p + 1)):
        fit[PIVOT, k] = work[NEW_PIVOT, k]
        fit[PEAK, k] = max(fit[PEAK, k], work[NEW_PIVOT, k])


@kernel
def probe(fit: Floats, work: Floats, weight: float) -> None:
    """Work out what the row in `work[ROW]` would do to the fit, and leave the fit as it is."""
    for k in range(features(fit) + 1):
        work[UPPER, k] = (work[ROW, k] - fit[MEAN, k]) - fit[MEAN_LOW, k]
    own, shared = 1 / weight, 1 / fit[TALLY, WEIGHT] if fit[TALLY, INTERCEPT] else 0.0
    work[FOUND, ROW_WEIGHT], work[FOUND, CENTRED_WEIGHT] = weight, 1 / (own + shared)
    work[FOUND, NEW_RANK] = fit[TALLY, INTERCEPT] if fit[TALLY, WEIGHT] == 0 else 0.0
    _eliminate(fit, work, np.int64(0), own, shared)


@kernel
def commit(fit: Floats, work: Floats) -> None:
    """Take the probed row in, or out if its weight is negative."""
    p, weight = features(fit), work[FOUND, ROW_WEIGHT]
    before = fit[TALLY, WEIGHT]
    total = before + weight
    centred = work[FOUND, CENTRED_WEIGHT]
    for k in range(p + 1):
        fit[SQUARES, k] += centred * work[UPPER, k] ** 2
    if fit[TALLY, INTERCEPT]:
        share = weight / total
        if share > 0.5:  # step from the nearer end, so that a distant old mean leaves no rounding behind
            share = -before / total
            for k in range(p + 1):
                fit[MEAN, k], fit[MEAN_LOW, k] = work[ROW, k], 0.0
        for k in range(p + 1):
            high, low = fit[MEAN, k], fit[MEAN_LOW, k] + share * work[UPPER, k]
            fit[MEAN, k] = high + low
            fit[MEAN_LOW, k] = low - (fit[MEAN, k] - high)
    _rotate(fit, work, np.int64(0))
    fit[TALLY, WEIGHT] = total
    fit[TALLY, PEAK_WEIGHT] = max(fit[TALLY, PEAK_WEIGHT], total)
    fit[TALLY, RANK] += work[FOUND, NEW_RANK]
    if weight > 0:
        fit[TALLY, COUNT] += 1
        fit[TALLY, MASS] += 1 - work[FOUND, NEW_RANK]
        fit[TALLY, MASS_SQUARED] += 1 - work[FOUND, NEW_RANK]
        fit[TALLY, FRESHNESS] *= 0.9 * (1 - work[FOUND, LEVERAGE])
    else:
        fit[TALLY, COUNT] -= 1
        fit[TALLY, REMOVALS] += 1


@kernel
def cancels(fit: Floats, work: Floats, least: float) -> bool:
    """Whether the probed removal leaves any pivot under `least` of its peak, and so mostly rounding."""
    p = features(fit)
    lost = not fit[TALLY, WEIGHT] + work[FOUND, ROW_WEIGHT] >= least * fit[TALLY, PEAK_WEIGHT]
    for k in range(p):
        lost |= not work[NEW_PIVOT, k] >= least * fit[PEAK, k]
    if fit[PEAK, p] <= (512 * EPSILON) ** 2 * fit[SQUARES, p]:  # an exact fit's SSE has no digits to lose
        work[NEW_PIVOT, p] = max(work[NEW_PIVOT, p], 0.0)
        return lost
    return lost or not work[NEW_PIVOT, p] >= least * fit[PEAK, p]


@kernel
def _alias(fit: Floats, work: Floats, column: int) -> None:
    """Drop a column. Its row of U, at the weight of its pivot, still informs the later columns."""
    for k in range(column + 1, features(fit) + 1):
        work[UPPER + column + 1, k] = fit[UPPER + column, k]
        fit[UPPER + column, k] = 0.0
    own = 1 / fit[PIVOT, column]
    fit[PIVOT, column] = fit[PEAK, column] = 0.0
    work[FOUND, CENTRED_WEIGHT] = work[FOUND, NEW_RANK] = 0.0
    _eliminate(fit, work, column + 1, own, 0.0)
    _rotate(fit, work, column + 1)
    fit[TALLY, RANK] += work[FOUND, NEW_RANK] - 1


@kernel
def review(fit: Floats, work: Floats) -> None:
    """Drop the columns that earlier ones have come to determine."""
    p = features(fit)
    doubtful = False
    for j in range(p):
        pivot = fit[PIVOT, j]
        if pivot > 0:
            # The full test costs p² a column, and cannot fail until some pivot is small.
            level = fit[TALLY, WEIGHT] * fit[MEAN, j] ** 2
            doubtful |= pivot <= 1e-6 * fit[SQUARES, j] + 1e-18 * level + VANISHED
            if doubtful:
                spread, size = extent(fit, work, j, 0.0)
                if pivot <= VANISHED or is_aliased(sqrt(pivot), spread, size):
                    _alias(fit, work, j)
    fit[TALLY, Y_SPREAD], fit[TALLY, Y_SIZE] = extent(fit, work, p, 0.0)
    fit[TALLY, FRESHNESS] = 1.0


@kernel
def freedom(fit: Floats, forgetting: float) -> tuple[float, float]:
    """What the SSE is divided by to estimate σ², and that estimate's degrees of freedom (Satterthwaite's)."""
    if forgetting == 1:
        return fit[TALLY, COUNT] - fit[TALLY, RANK], fit[TALLY, COUNT] - fit[TALLY, RANK]
    mass, squared = fit[TALLY, MASS], fit[TALLY, MASS_SQUARED]
    if fit[TALLY, COUNT] <= fit[TALLY, RANK] or min(mass, squared) <= VANISHED:
        return 0.0, 0.0
    return mass, min(mass * mass / squared, fit[TALLY, COUNT] - fit[TALLY, RANK])
