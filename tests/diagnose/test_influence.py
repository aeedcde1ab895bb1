"""Deletion measures against real refits in rational arithmetic."""

import numpy as np
import polars as pl
import pytest
from exact import exact_fit
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import leverfit as lf


def assert_row_matches_refit(x, y, weights, row, rtol):
    fit = lf.ols(x, y, weights=weights)
    found, others = lf.influence(fit), np.arange(len(y)) != row
    whole, rest = exact_fit(x, y, weights), exact_fit(x[others], y[others], weights[others])
    sigma = (rest.sse / (fit.df_resid - 1)) ** 0.5
    miss = y[row] - rest.coef[0] - x[row] @ rest.coef[1:]
    moves = whole.coef - rest.coef
    shift = weights @ (moves[0] + x @ moves[1:]) ** 2
    want = {
        "leverage": whole.leverage[row],
        "residual": whole.residual[row],
        "predicted_residual": miss,
        "fit_shift": shift,
        "cooks": shift / fit.rank / fit.sigma**2,
        "studentized": miss * (weights[row] * whole.complement[row]) ** 0.5 / sigma,
        "dffits": miss * (weights[row] * whole.leverage[row]) ** 0.5 / sigma,
        "covratio": (sigma / fit.sigma) ** (2 * fit.rank) / whole.complement[row],
        "dfbetas": moves / (whole.se / fit.sigma * sigma),
    }
    for name, value in want.items():
        assert_allclose(getattr(found, name)[row], value, rtol=rtol, err_msg=name)


def sample(seed, n=14):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 2)), rng.normal(size=n), rng.lognormal(size=n)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(0, 13))
def test_measures_equal_refits_under_weights(seed, row):
    assert_row_matches_refit(*sample(seed), row, rtol=1e-8)


@pytest.mark.parametrize(("x_typo", "y_typo"), [(1e4, 0), (1e9, 0), (0, 1e9), (1e7, 1e12)])
def test_a_huge_typo_keeps_its_measures(x_typo, y_typo):
    x, y, weights = sample(1)
    x[3, 0] += x_typo
    y[3] += y_typo
    assert_row_matches_refit(x, y, weights, 3, rtol=1e-4)


def test_the_only_row_off_an_exact_line():
    found = lf.influence(lf.ols([1, 2, 3, 4, 5], [0.1, 0.2, 0.3, 7, 0.5]))
    assert list(np.isnan(found.studentized)) == [False, False, False, True, False]
    assert "Without row 3 the fit is exact" in found.notes[0]


@pytest.mark.parametrize("n", [20, 300_000])
def test_a_single_row_level_has_leverage_one(n):
    x, y, _ = sample(2, n)
    found = lf.influence(lf.ols(np.c_[x, np.arange(n) == 7], y))
    assert (found.leverage[7], found.residual[7]) == (1, 0)
    assert list(np.flatnonzero(np.isnan(found.cooks))) == [7] and np.isnan(found.dfbetas[7]).all()
    assert "row 7" in found.notes[0]


def test_a_stream_gives_what_memory_gives():
    x, y, weights = sample(3, 700_000)
    x[650_000, 0], y[::977] = 1e9, np.nan
    frame = pl.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y, "w": weights})
    streamed, whole = (lf.influence(lf.ols("y ~ a + b", data, weights="w")) for data in (frame.lazy(), frame))
    assert_allclose(streamed.press, whole.press, rtol=1e-6)
    assert_allclose(streamed.cooks, whole.cooks, rtol=1e-6, atol=1e-18)
    assert list(streamed.leading(20)[0].positions) == list(whole.leading(20)[0].positions)
    written = pl.concat(streamed.frames())
    assert written["row"].to_list() == whole.rows.tolist()
    assert_allclose(written["dfbetas[b]"], whole.dfbetas[:, 2], rtol=1e-6, atol=1e-12)
