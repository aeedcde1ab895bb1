"""Findings about the model's form: a curve, a changing spread, skew, the response's kind, and row order."""

import math

import numpy as np
from scipy.special import ndtr

from leverfit.diagnose.audit import advice
from leverfit.diagnose.audit.finding import Finding, percent, value
from leverfit.diagnose.audit.shape import Shape
from leverfit.diagnose.form import Form
from leverfit.diagnose.form.excerpt import Excerpt
from leverfit.diagnose.form.sums import classical_tests
from leverfit.wording import fixed, listing, number

# A flaw that is beyond chance is mentioned from the first size, and serious from the second.
BEND_SHARES = 0.02, 0.10
SPREAD_FACTORS = 1.5, 3.0
CORRELATIONS = 0.15, 0.3
UNDERSTATED = 1.25
"""Classical standard errors that are too small by this factor make a changing spread serious."""
_ORDER_LEVEL = 0.002
_ADVISED_BENDS = 4


def remedy_of(shape: Shape, flaw: str) -> tuple[str, str] | None:
    """A sentence and a command, if a transform of the response mends this flaw."""
    if shape.remedy is None or not shape.mends(flaw):
        return None
    fit, (name, after) = shape.excerpt.fit, shape.remedy
    logged = tuple(bend for bend in after.bends if bend.replaces)
    against = f" against {listing([f'log({bend.term})' for bend in logged])}" * bool(logged)
    sentence = f"Fitting {name}({fit.response}){against} removes most of this, though it changes what the coefficients mean:"
    return sentence, advice.reshaping(fit, advice.Change(name, logged))


def curvature_finding(shape: Shape, explained_rows: int) -> Finding | None:
    """`explained_rows` counts the rows that `unmask` flags only because of the curve."""
    fit, joint = shape.excerpt.fit, shape.joint
    if shape.bend_share < BEND_SHARES[0]:
        return None
    least = shape.bend_share / 10
    bends = tuple(bend for bend in shape.bends if bend.share >= least)[:_ADVISED_BENDS]
    joint = joint if joint and (joint.share >= least or not bends) else None
    bends = bends if bends or joint else shape.bends[:_ADVISED_BENDS]
    share = sum(bend.share for bend in bends) + (joint.share if joint else 0)
    product = joint.product if joint else None
    along = [bend.term for bend in bends] + ["the fitted values"] * (joint is not None and not product)
    parts = [f"the residuals bend along {listing(along)}"] * bool(along)
    parts += [f"the slope of {product[0]} changes with {product[1]}"] if product else []
    serious = shape.bend_share >= BEND_SHARES[1]
    message = (
        f"The model's form is {'wrong' if serious else 'slightly off'}: {', and '.join(parts)}. Allowing for that removes "
        f"{'all' if share > 1 - 1e-9 else percent(share)} of the squared error."
    )
    if explained_rows:
        message += f" It also accounts for the {'row that lies' if explained_rows == 1 else f'{explained_rows:,} rows that lie'} far from this fit."
    term = bends[0].term if bends else product[0] if product else None
    if (
        remedy := remedy_of(shape, "curvature")
        if sum(shape.flaws.values()) > shape.flaws["curvature"] + 0.3 or joint
        else None
    ):
        return Finding("curvature", serious, f"{message} {remedy[0]}", term=term, command=remedy[1])
    if not (bends or product):
        return Finding(
            "curvature", serious, f"{message} Try interactions, or another scale for {fit.response}."
        )
    command = advice.reshaping(fit, advice.Change(None, bends, product))
    return Finding("curvature", serious, f"{message} To try it:", term=term, command=command)


def variance_finding(shape: Shape, flagged_rows: int, binary: bool) -> Finding | None:
    """`flagged_rows` counts the rows that `unmask` flags only because of the changing spread."""
    fit, spread = shape.excerpt.fit, shape.spread
    if spread is None:
        return None
    at, understated = _most_understated(shape.excerpt)
    classical = fit.se_kind == "classical"
    misleads = classical and understated >= UNDERSTATED
    if not (misleads or flagged_rows or (spread.factor >= SPREAD_FACTORS[0] and not binary)):
        return None
    along, wider = spread.term or "the fitted value", spread.ratio > 1
    if spread.term and len(np.unique(spread.driver)) == 2 and not spread.from_middle:
        where = (
            f"where {along} is {'high' if wider else 'low'}"
            if "[" not in along
            else f"{'in' if wider else 'outside'} {along}"
        )
    elif spread.from_middle:
        where = f"{'at the extremes' if wider else 'in the middle'} of {along} as {'in the middle' if wider else 'at the extremes'}"
    else:
        where = f"where {along} is {'high' if wider else 'low'} as where it is {'low' if wider else 'high'}"
    factor = "over 100" if spread.factor > 100 else number(spread.factor, 2)
    message = f"The spread is unequal: the residuals are {factor} times as large {where}."
    if flagged_rows:
        message += f" That accounts for {'the row that lies' if flagged_rows == 1 else f'the {flagged_rows:,} rows that lie'} far from the fit."
    serious = misleads or (classical and not binary and spread.factor >= SPREAD_FACTORS[1])
    if not classical:
        message += f" The {fit.se_kind} errors allow for this; prediction intervals do not."
    elif understated >= 1.1:
        message += (
            f" The standard error of {fit.terms[at]} should be about {number(understated, 2)} times as large."
        )
    else:
        message += " Prediction intervals assume one spread, and so do these standard errors."
    if remedy := remedy_of(shape, "variance"):
        robust = " HC3 errors allow for it." * classical
        return Finding(
            "variance", serious, f"{message}{robust} {remedy[0]}", term=spread.term, command=remedy[1]
        )
    if not classical:
        return Finding("variance", False, message, term=spread.term)
    message += " For errors that allow for it:"
    return Finding("variance", serious, message, term=spread.term, command=advice.with_robust_errors(fit))


def _most_understated(excerpt: Excerpt) -> tuple[int, float]:
    """The slope whose HC3 error most exceeds its classical one, among those that rest on enough rows."""
    fit, squares = excerpt.fit, np.square(excerpt.term_basis @ excerpt.basis)[:, excerpt.judged]
    totals = np.maximum(squares.sum(axis=1), 1e-300)
    shares = squares / totals[:, None]
    ratios = np.sqrt(shares @ np.square(excerpt.scaled) / (excerpt.sse / excerpt.df))
    ratios[np.einsum("ij,ij->i", shares, shares) > 0.2] = 0
    ratios[0] *= not (fit.design.intercept and fit.rank > 1)
    return int(ratios.argmax()), float(ratios.max())


def skew_finding(shape: Shape) -> Finding | None:
    """Skew that puts no single row out of reach."""
    if shape.flaws["tails"] < 0.8 or shape.excerpt.df < 20:
        return None
    message = (
        f"The residuals are skewed to the {'right' if shape.skew > 0 else 'left'} (skewness {number(shape.skew, 2)}). "
        "The coefficients still describe the mean, but prediction intervals will be off."
    )
    remedy = remedy_of(shape, "tails")
    return Finding(
        "tails", False, f"{message} {remedy[0]}" if remedy else message, command=remedy and remedy[1]
    )


def response_finding(excerpt: Excerpt) -> Finding | None:
    """A response that is binary, or heaped on zero or on one of its limits."""
    name, size = excerpt.fit.response, excerpt.block.size
    values, counts = np.unique(excerpt.block.y, return_counts=True)
    if len(values) == 2 and counts.min() > 2 and size >= 10:
        message = (
            f"{name} takes two values, {value(values[0])} and {value(values[1])}, so this is a linear probability model: "
            "its residuals cannot be normal, and it may predict outside that range."
        )
        return Finding("binary", False, message)
    at = int(counts.argmax())
    share, others = counts[at] / size, np.delete(counts, at).max(initial=0)
    heaped = share >= 0.03 and counts[at] >= 4 * others or (share >= 0.4 and values[at] == 0)
    if not (
        heaped and counts[at] >= 8 and len(values) > 3 and (values[at] == 0 or at in (0, len(values) - 1))
    ):
        return None
    if values[at] == 0:
        message = (
            f"{name} is zero-heavy: it is exactly 0 in {percent(share)} of the rows. The coefficients describe its "
            "mean, which mixes whether it is zero with how large it is otherwise."
        )
    else:
        message = (
            f"{name} sits at its {'highest' if at else 'lowest'} value, {value(values[at])}, in {percent(share)} of the "
            "rows. If it was cut off there, the slopes are too flat."
        )
    return Finding("heaped", False, message)


def order_finding(form: Form, shape: Shape) -> Finding | None:
    """Residuals that resemble their neighbours in the input, beyond what a curve explains."""
    fit, bent = shape.excerpt.fit, shape.bent
    if form.sorted_by_response or not shape.noisy or bent.df < 8:
        return None
    if whole := bent.block.size == fit.n:
        statistic = float(np.square(np.diff(bent.residuals)).sum() / bent.sse)
        # Columns that drift along the rows push the statistic above 2, and columns that alternate below it.
        expected = (2 * (fit.n - 1) - float(np.square(np.diff(bent.basis)).sum())) / bent.df
    else:
        statistic, expected = (form if fit is form.fit else classical_tests(fit)).durbin_watson, 2.0
    correlation = 1 - statistic / 2
    if not (
        correlation >= CORRELATIONS[0]
        and ndtr((statistic - expected) * math.sqrt(bent.df) / 2) < _ORDER_LEVEL
    ):
        return None
    factor = math.sqrt((1 + correlation) / max(1 - correlation, 1 / fit.n))
    after = " even with the curve" * (whole and shape.bend_share >= BEND_SHARES[0])
    message = (
        f"Neighbouring rows have similar residuals{after} (correlation {fixed(min(correlation, 0.99))}). If they are ordered in time or "
        f"space, or grouped, the standard errors may be up to {number(factor, 2)} times too small, and HC errors do "
        "not mend that. Add the trend, season or group as a term."
    )
    curve_first = not whole and shape.bend_share >= BEND_SHARES[1]
    return Finding("autocorrelation", correlation >= CORRELATIONS[1] and not curve_first, message)
