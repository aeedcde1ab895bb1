"""Findings about rows: outliers, suspects, a heavy tail's extremes, and rows that set a coefficient alone."""

import numpy as np

from leverfit.arrays import Integers
from leverfit.core.block import Block
from leverfit.core.fit import Fit
from leverfit.diagnose.audit import advice
from leverfit.diagnose.audit.effect import Effect
from leverfit.diagnose.audit.finding import Finding, percent, value
from leverfit.diagnose.audit.form_findings import remedy_of
from leverfit.diagnose.audit.shape import Shape
from leverfit.diagnose.influence import Influence
from leverfit.diagnose.unmask import SUSPECT, Unmasked
from leverfit.diagnose.unmask.chance import outlier_cutoff
from leverfit.wording import count, number

_SURE = 0.015
"""A lone outlier is serious only if clean data would show such a row with less than this chance."""
_EXTREMES = 5
_LOCATED_ROWS = 2_000
_HIGH_LEVERAGE = 0.9


def outlier_finding(unmasked: Unmasked, effect: Effect, rows: Integers, sample: Block) -> Finding:
    fit, one = unmasked.fit, len(rows) == 1
    scores = unmasked.outlier_scores[np.searchsorted(unmasked.outliers, rows)]
    sizes, them = np.abs(scores), "it" if one else "them"
    side = "above" if scores.min() > 0 else "below" if scores.max() < 0 else "from"
    low, high = (_rounded(size) for size in (sizes.min(), sizes.max()))
    distance = f"{low if low == high else f'{low} to {high}'} robust SDs {side} the fit of the rest"
    share = f"{percent(len(rows) / fit.n)}; " * (len(rows) > 6)
    message = (
        f"{count(len(rows), 'row')} ({share}{fit.source.name_rows(rows)}) {'lies' if one else 'lie'} "
        f"{distance if unmasked.scale else 'off the exact fit of the rest'}.{_location(fit, rows, sample)} "
        f"{effect.sentence(them)}"
    )
    sure = not one or sizes[0] > outlier_cutoff(_SURE, fit.n, fit.df_resid - 1)
    masked = np.count_nonzero(np.isin(rows, unmasked.masked))
    if not sure:
        message += " Chance alone puts a row this far out in a few data sets in 100."
    elif effect.matters and masked > max(len(rows) // 2, 1):
        missed = "all" if masked == len(rows) else f"{masked:,}"
        message += f" They hide each other: Cook's distance misses {missed} of them."
    if not effect.matters:
        return Finding("outliers", False, message, rows, effect.term)
    if len(rows) > max(0.15 * fit.n, 7):
        message += " So many rows may be a second population, or a sign of a missing term."
    message += f" Check {them} at the source. To refit without {them}:"
    whole = len(rows) == len(unmasked.outliers)
    source = "lf.unmask(fit).outliers" if whole else "lf.audit(fit).outliers"
    command = advice.dropping_outliers(fit, rows, source)
    return Finding("outliers", bool(sure), message, rows, effect.term, command)


def _rounded(size: float) -> str:
    return f"{size:,.0f}" if 10 <= size < 1e6 else number(size, 2)


def _location(fit: Fit, rows: Integers, sample: Block) -> str:
    """Where the rows lie, if they share a stretch of the input, or a range of a term that few others have."""
    if len(rows) < 3:
        return ""
    consecutive = " They are consecutive." * bool(len(rows) > 3 and rows[-1] - rows[0] < len(rows))
    x = fit.design.take(rows[:: -(-len(rows) // _LOCATED_ROWS)]).matrix()
    others = sample.subset(~np.isin(sample.positions, rows)).matrix()
    if not (x.shape[1] and len(others)):
        return consecutive
    low, high = x.min(axis=0), x.max(axis=0)
    inside = ((others >= low) & (others <= high)).mean(axis=0)
    at = int(inside.argmin())
    if inside[at] > 0.35 or len(rows) * x.shape[1] * inside[at] ** (len(rows) - 1) > 0.01:
        return consecutive
    digits = 4 if high[at] - low[at] > 0.002 * abs(low[at]) else 10
    span = " to ".join(dict.fromkeys(value(end[at], digits) for end in (low, high)))
    has = f"have {fit.design.coder.names[at]} {'=' if low[at] == high[at] else 'from'} {span}"
    if inside[at] or sample.size < fit.n:
        return f" All {has}, against {percent(inside[at])} of the other rows."
    return f" They alone {has}."


def suspect_finding(unmasked: Unmasked, focus: int | None) -> Finding | None:
    """In a small sample, a group can turn the fit and still be within what chance could do."""
    fit, rows = unmasked.fit, unmasked.suspects
    if len(rows) < 2 or len(rows) < 0.06 * fit.n:
        return None
    effect = Effect(fit, fit.without(rows), focus)
    if effect.moves.max() < 2.5:
        return None
    message = (
        f"{count(len(rows), 'row')} ({fit.source.name_rows(rows)}) lie over {SUSPECT} robust SDs from "
        f"the fit of the rest. In {count(fit.n, 'row')} that can be chance, but the fit depends on them. "
        f"{effect.sentence('them')} To see that fit:"
    )
    return Finding("suspects", False, message, rows, effect.term, advice.dropping(fit, rows))


def tail_finding(unmasked: Unmasked, shape: Shape, apart: Integers, focus: int | None) -> Finding:
    """The flagged rows that are not `apart`, as a tail; its `rows` are the few farthest."""
    fit, tail = shape.excerpt.fit, ~np.isin(unmasked.outliers, apart)
    scores, above = unmasked.outlier_scores[tail], np.mean(unmasked.outlier_scores[tail] > 0)
    lopsided = abs(above - 0.5) > 0.3 and (
        len(scores) >= 10 or abs(shape.skew) > 0.5 or shape.remedy is not None
    )
    kind = f"are skewed to the {'right' if above > 0.5 else 'left'}" if lopsided else "have heavy tails"
    sizes = np.abs(scores)
    farthest = np.argsort(-sizes, kind="stable")[:_EXTREMES]
    rows = np.sort(unmasked.outliers[tail][farthest[sizes[farthest] > sizes.max() / 2]])
    effect, them = Effect(fit, fit.without(rows), focus), "it" if len(rows) == 1 else "them"
    message = (
        f"The residuals {kind}: {count(len(scores), 'row')} ({percent(len(scores) / fit.n)}) "
        f"{'lies' if len(scores) == 1 else 'lie'} beyond {number(unmasked.cutoff, 2)} robust SDs. "
        "That looks like the shape of the data, not a set of errors."
    )
    if telling := effect.moves.max() > 1 or effect.refit.sse < fit.sse / 2:
        held = percent(1 - effect.refit.sse / fit.sse)
        message += (
            f" The farthest ({fit.source.name_rows(rows)}) {'holds' if len(rows) == 1 else 'hold'} "
            f"{held} of the squared error. {effect.sentence(them)}"
        )
    wrong_scale = shape.remedy is not None and shape.remedy.decisive
    serious = wrong_scale or bool(effect.overturned.any() and effect.moves.max() > 2)
    if remedy := remedy_of(shape, "tails"):
        return Finding("tails", serious, f"{message} {remedy[0]}", rows, effect.term, remedy[1])
    if not telling or len(apart) > advice.MOST_LISTED:
        return Finding("tails", serious, message, rows, effect.term)
    command = advice.dropping(unmasked.fit, rows if fit is unmasked.fit else np.union1d(rows, apart))
    return Finding("tails", serious, f"{message} To refit without {them}:", rows, effect.term, command)


def leverage_finding(influence: Influence, told: Integers) -> Finding | None:
    """The row of highest leverage, if it all but sets the coefficient of a term that is not an indicator."""
    fit, known = influence.fit, influence.known
    places = np.flatnonzero(known.raw_leverage > max(_HIGH_LEVERAGE, 3 * fit.rank / fit.n))
    if not len(places) or not len(rows := np.setdiff1d(np.asarray(known.positions)[places], told)):
        return None
    block, solution = fit.design.take(rows), fit.solution
    pulls = solution.whiten(block) @ solution.term_whitener.T * block.root_weights[:, None]
    pulls /= np.where(solution.kept, solution.unit_se, np.inf)
    shares = np.square(pulls[:, int(fit.design.intercept) :])
    # A level's only row sets its own coefficient and is named in the notes; here the term must be measured.
    shares *= ~np.isin(block.matrix(), (0, 1))
    leverage = solution.project(block)[0]
    if not shares.size or shares.max() < 0.5:
        return None
    row, at = np.unravel_index(shares.argmax(), shares.shape)
    term, alone, rows = fit.design.coder.names[at], leverage[row] > 0.999, rows[row, None]
    message = (
        f"One row ({fit.source.name_rows(rows)}) {'sets' if alone else 'largely sets'} the coefficient of "
        f"{term}: its value there, {value(block.matrix()[row, at])}, is so far from the rest that the fit "
        "follows it "
        f"(leverage {number(leverage[row], 3)}) and the other rows can hardly check it. To see the fit "
        "without it:"
    )
    return Finding("leverage", bool(alone), message, rows, term, advice.dropping(fit, rows))
