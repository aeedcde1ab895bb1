"""The majority's fit: concentrate each start, grow it until it meets a gap, and choose among the results."""

import numpy as np

from leverfit.arrays import Floats, Integers, Mask
from leverfit.diagnose.unmask import chance
from leverfit.diagnose.unmask.sample import Sample
from leverfit.diagnose.unmask.starts import smallest, starting_subsets
from leverfit.diagnose.unmask.subsets import Trial, fit_subsets, rough_residuals

SUSPECT = 2.5
# Normal noise cut at 2.5 σ has a root mean square of 0.9546 σ.
_EDGE = SUSPECT / 0.9546
# Growth stops at a gap that chance would leave in at most this share of clean samples, for each size of set.
_GAP_LEVEL = 0.1
_CONCENTRATION_STEPS = 3
_FREE_STEPS = 3
_GROWTH_STEPS = 30
_SEARCHED_ROWS = 1000
_SEARCHED_PER_COLUMN = 20


def concentrate(sample: Sample, members: Mask, half: int, steps: int) -> Mask:
    """Refit to the `half` rows nearest to the last fit, as least trimmed squares does."""
    for _ in range(steps):
        residuals = rough_residuals(sample, members)
        members = smallest(np.abs(residuals), half)
        starved = [codes for codes in sample.factors if _starves(members, codes)]
        for codes in starved:
            residuals -= _level_medians(sample, residuals, codes)
        if starved:
            members = smallest(np.abs(residuals), half)
    return members


def _starves(members: Mask, codes: Integers) -> bool:
    """Whether some subset holds so little of a level that it may have hold of the level's bad rows."""
    least = 0.4 * np.bincount(codes) + 0.5
    return any((np.bincount(codes, subset) <= least).any() for subset in members)


def _level_medians(sample: Sample, residuals: Floats, codes: Integers) -> Floats:
    """For each subset and row, the median residual in the row's level.

    Rows far out in x have no vote if the level has others. Of two middle rows, the one of usual y counts.
    """
    far = sample.far & (np.bincount(codes, ~sample.far) > 0)[codes]
    values = residuals / sample.root_weights
    order = np.argsort(np.where(far, np.inf, values), axis=1)
    order = np.take_along_axis(order, np.argsort(codes.astype(np.int16)[order], axis=1, kind="stable"), 1)
    counts, voters = np.bincount(codes), np.bincount(codes, ~far).astype(int)
    starts = np.cumsum(counts) - counts
    lower, upper = (order.take(starts + at // 2, axis=1, mode="clip") for at in (voters - 1, voters))
    oddness = np.abs(sample.features[:, -1])
    middles = np.where(oddness[lower] <= oddness[upper], lower, upper)
    return np.take_along_axis(values, middles, axis=1)[:, codes] * sample.root_weights


def grow(sample: Sample, members: Mask, limits: Floats, least_scale: float) -> list[Trial]:
    """The distinct subsets reached by admitting rows up to the first gap and refitting, again and again.

    With k rows left out, a gap is where the nearest of them misses by more than limits[k - 1] times σ.
    """
    settled: dict[bytes, Trial] = {}
    for step in range(_GROWTH_STEPS):
        active = {key: subset for subset in members if (key := subset.tobytes()) not in settled}
        if not active:
            break
        trial = fit_subsets(sample, np.array(list(active.values())))
        members = _up_to_gap(sample, trial, limits, least_scale)
        if step >= _FREE_STEPS:  # from here on no row leaves, so there is no cycle
            members |= trial.members
        still = np.count_nonzero(members != trial.members, axis=1) <= sample.rows // 500
        still |= step == _GROWTH_STEPS - 1
        settled |= {key: trial[at] for at, key in enumerate(active) if still[at]}
        members = members[~still]
    return list(settled.values())


def _up_to_gap(sample: Sample, trial: Trial, limits: Floats, least_scale: float) -> Mask:
    """σ is the root mean square of the smaller misses, or that mean weighted by leverage if it is larger.

    The rows of a tight cluster share one unit of leverage, so their agreement cannot make σ look small.
    """
    squares = trial.misses**2
    order = np.argsort(squares, axis=1) + sample.rows * np.arange(len(squares))[:, None]
    ordered = squares.take(order)
    counted = ~(trial.blind | sample.damped)
    leverage = 1 - np.minimum(trial.variances, 1 / np.maximum(trial.variances, 1))
    first = sample.rows - len(limits)
    variance = np.maximum(trial.rounding, least_scale)[:, None] ** 2
    for weights in (counted.take(order), (counted * leverage).take(order)):
        total, weight = (part.cumsum(axis=1)[:, first - 1 : -1] for part in (ordered * weights, weights))
        variance = np.maximum(variance, total / (weight + 1e-300))
    beyond = np.where(ordered[:, first:] > limits[::-1] ** 2 * variance, ordered[:, first:], np.inf)
    return squares < beyond.min(axis=1, keepdims=True, initial=np.inf)


def choose(trials: list[Trial]) -> Trial:
    """The fit that best explains the rows on which it and each rival agree.

    A trimmed sum of squares would favour a fit that bends to a tight cluster. Here disputed rows have no vote.
    """
    best, *rivals = sorted(trials, key=lambda trial: -np.count_nonzero(trial.members))
    for rival in rivals:
        shared = best.members & rival.members
        ours, theirs = best.residuals[shared], rival.residuals[shared]
        if theirs @ theirs < ours @ ours and 2 * len(ours) > np.count_nonzero(rival.members):
            best = rival
    return best


def search(sample: Sample, alpha: float, least_scale: float, rng: np.random.Generator) -> tuple[Trial, Mask]:
    """The majority's fit, and the rows that stand apart from it by more than chance explains at `alpha`."""
    most = chance.most_left_out(sample.rows, sample.rank)
    half = sample.rows - most
    searched = max(_SEARCHED_ROWS, _SEARCHED_PER_COLUMN * sample.rank)
    if sample.rows > 1.5 * searched:
        pilot, _ = search(sample.subset(rng.permutation(sample.rows)[:searched]), alpha, least_scale, rng)
        nearest = smallest(np.abs(sample.response - sample.basis @ pilot.coef), half)
        members = concentrate(sample, nearest[None], half, 1)
    else:
        members = concentrate(sample, starting_subsets(sample, half, rng), half, _CONCENTRATION_STEPS)

    strict = np.maximum(chance.outlier_limits(alpha, sample.rows, sample.rank), _EDGE)
    lax = np.clip(
        chance.set_limits(np.full(most, np.log(_GAP_LEVEL)), sample.rows, sample.rank), _EDGE, strict
    )
    cores = grow(sample, members, lax, least_scale)
    proven = choose(grow(sample, np.array([core.members for core in cores]), strict, least_scale))
    within = [core for core in cores if not (core.members & ~proven.members).any()]
    return max([proven, *within], key=lambda core: _clarity(core, lax)), ~proven.members


def _clarity(trial: Trial, limits: Floats) -> float:
    """How many times wider the gap is than it had to be."""
    outside, inside = trial.misses[~trial.members], trial.misses[trial.members & ~trial.blind]
    if not (0 < len(outside) <= len(limits) and len(inside)):
        return 1.0
    return float(outside.min() / max(np.sqrt(np.mean(inside**2)), trial.rounding) / limits[len(outside) - 1])
