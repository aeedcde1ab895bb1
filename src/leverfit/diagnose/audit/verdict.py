"""From the diagnoses to findings: one cause is told once, and not again as each of its symptoms."""

from dataclasses import replace

import numpy as np

from leverfit.core.fit import Fit
from leverfit.diagnose.audit import form_findings, row_findings, term_findings
from leverfit.diagnose.audit.codes import code_finding
from leverfit.diagnose.audit.effect import Effect
from leverfit.diagnose.audit.far_rows import sort_out
from leverfit.diagnose.audit.finding import Finding
from leverfit.diagnose.audit.shape import Shape
from leverfit.diagnose.form import Form
from leverfit.diagnose.form.excerpt import Excerpt
from leverfit.diagnose.fragility import Fragility
from leverfit.diagnose.influence import Influence
from leverfit.diagnose.unmask import Unmasked
from leverfit.wording import count

UNCHECKED = ("few_rows", "exact")
"""The kinds of finding that stand in for a verdict."""
_ORDER = (
    *(
        "missing_code",
        "outliers",
        "leverage",
        "curvature",
        "fragile",
        "binary",
        "heaped",
        "tails",
        "variance",
    ),
    *("autocorrelation", "suspects", "collinearity", *UNCHECKED),
)
_ODD_ROWS = 2_000


def findings_of(
    influence: Influence,
    unmasked: Unmasked,
    fragility: Fragility | None,
    form: Form,
    shape: Shape,
    focus: int | None,
) -> tuple[Finding, ...]:
    fit, sample = unmasked.fit, shape.excerpt.block
    if unchecked := _unchecked(fit):
        return (unchecked,)
    odd = [rows[:: len(rows) // _ODD_ROWS + 1] for rows in (unmasked.outliers, unmasked.good_leverage)]
    if code := code_finding(fit, np.unique(np.concatenate([sample.positions, *odd])), focus):
        return (code,)

    response = form_findings.response_finding(shape.excerpt)
    far = sort_out(unmasked, shape, piled=response is not None)
    found, told = [response, term_findings.collinearity_finding(form)], far.apart[:0]
    if len(far.apart):
        whole = len(far.apart) == len(unmasked.outliers)
        effect = Effect(fit, unmasked.refit if whole else fit.without(far.apart), focus)
        found.append(row_findings.outlier_finding(unmasked, effect, far.apart, sample))
        if effect.matters:  # then they would trip every other check, so the rest is judged without them
            told = far.apart
            shape = Shape(Excerpt.of(effect.refit, sample.subset(~np.isin(sample.positions, told))))
    elif not len(unmasked.outliers) and not (response or shape.bends or shape.spread):
        found.append(row_findings.suspect_finding(unmasked, focus))

    if shape.excerpt.fit.sse:
        accounted = {far.reason: len(unmasked.outliers) - len(far.apart)}
        binary = response is not None and response.kind == "binary"
        rest = [
            form_findings.curvature_finding(shape, accounted.get("curvature", 0)),
            form_findings.variance_finding(shape, accounted.get("variance", 0), binary),
            form_findings.order_finding(form, shape),
        ]
        if binary:
            pass
        elif accounted.get("tails") or (accounted.get("variance") and rest[1] is None):
            rest.append(row_findings.tail_finding(unmasked, shape, far.apart, focus))
        elif response is None and len(told) == len(far.apart):
            rest.append(form_findings.skew_finding(shape))
        found += [_without_outliers(finding) if len(told) else finding for finding in filter(None, rest)]

    found.append(row_findings.leverage_finding(influence, told))
    if (
        fragility
        and not len(told)
        and (fragile := term_findings.fragility_finding(fragility, focus is not None))
    ):
        repeats = [
            each for each in found if each and len(each.rows) and np.isin(fragile.rows, each.rows).all()
        ]
        if fragile.serious and not any(each.serious for each in repeats):
            found = [each for each in found if not (each in repeats and each.kind == "leverage")] + [fragile]
        elif not repeats:
            found.append(fragile)
    return tuple(sorted(filter(None, found), key=lambda each: (not each.serious, _ORDER.index(each.kind))))


def _without_outliers(finding: Finding) -> Finding:
    return replace(finding, message=f"Outliers aside, {finding.message[0].lower()}{finding.message[1:]}")


def _unchecked(fit: Fit) -> Finding | None:
    if fit.df_resid < 2 or (fit.df_resid == 2 and fit.sse):
        message = (
            f"With {count(fit.n, 'row')} for {count(fit.rank, 'coefficient')}, too little is left over to test the fit "
            "by. Get more rows, or use fewer terms."
        )
        return Finding("few_rows", False, message)
    if not fit.sst:
        return Finding("exact", False, f"{fit.response} does not vary, so there is nothing to explain.")
    if not fit.sse:
        message = f"Every row lies on the fit, to rounding. Check whether {fit.response} was computed from these terms."
        return Finding("exact", False, message)
    return None
