"""The recursive fit against exact arithmetic and real refits."""

import copy
import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import leverfit as lf


def noisy(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, 3 + X.sum(axis=1) + rng.normal(size=rows)


def exact_fit(X, y, weights, intercept):
    """Coefficients, rank and SSE in rational arithmetic. A column that earlier ones determine gets 0."""
    rows = [
        [Fraction(value) for value in [1] * intercept + [*x, target]] for x, target in zip(X, y, strict=True)
    ]
    size = len(rows[0])
    gram = [
        [
            sum(Fraction(w) * row[i] * row[j] for w, row in zip(weights, rows, strict=True))
            for j in range(size)
        ]
        for i in range(size)
    ]
    kept = []
    for j in range(size - 1):
        if gram[j][j]:
            kept.append(j)
            pivot = [value / gram[j][j] for value in gram[j]]
            gram = [[a - row[j] * b for a, b in zip(row, pivot, strict=True)] for row in gram]
            gram[j] = pivot
    return [float(gram[j][-1]) if j in kept else 0.0 for j in range(size - 1)], len(kept), float(gram[-1][-1])


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    width=st.integers(1, 5),
    intercept=st.booleans(),
    extra=st.sampled_from([None, 0, 1, 4]),
    forgetting=st.sampled_from([1, 1, 0.875]),
    offset=st.sampled_from([0, 0, 1.7e9]),
)
def test_every_step_is_exact_through_ties_gaps_and_singular_stretches(
    seed, width, intercept, extra, forgetting, offset
):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (24, width)) * (rng.random((24, width)) < 0.6) + offset * intercept
    X[:, -1] = X[:, 0] if rng.random() < 0.2 else X[:, -1]
    y, weights = rng.integers(-9, 9, 24).astype(float), rng.choice([0, 1, 1, 2, 0.25], 24)
    window = None if extra is None else width + intercept + extra
    fit = lf.RecursiveFit(width, intercept=intercept, window=window, forgetting=forgetting)
    for row in range(24):
        step = fit.update(X[row], y[row], weights[row])
        held = slice(max(row + 1 - (window or 99), 0), row + 1)
        faded = weights[held] * forgetting ** np.arange(len(y[held]))[::-1]
        coef, rank, sse = exact_fit(X[held].astype(float), y[held], faded, intercept)
        assert (fit.rank, fit.n) == (rank, np.count_nonzero(faded))
        assert_allclose(step.coef[intercept:], coef[intercept:], rtol=1e-9, atol=1e-10)
        assert_allclose(step.coef[0], coef[0], rtol=1e-9, atol=1e-10 * (1 + offset))
        assert_allclose(fit.sse, sse, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("window", [None, 20])
@pytest.mark.parametrize(("width", "intercept"), [(0, True), (3, True), (4, False), (11, True)])
def test_a_step_equals_the_last_row_of_the_batch_influence(width, intercept, window):
    X, y = noisy(45, width)
    weights = np.random.default_rng(1).uniform(0.2, 5, 45)
    fit = lf.RecursiveFit(width, intercept=intercept, window=window)
    step = fit.update_many(X, y, weights)[-1]
    held = slice(-(window or 45), None)
    design = np.c_[np.ones((45, int(intercept))), X][held]
    batch = lf.ols(design, y[held], weights=weights[held], intercept=False)
    influence = lf.influence(batch)
    for name in ("coef", "se", "cov", "t", "p", "sigma", "n", "df_resid"):
        assert_allclose(getattr(fit, name), getattr(batch, name), rtol=1e-9, err_msg=name)
    for name in ("predicted_residual", "leverage", "residual", "fit_shift"):
        assert_allclose(getattr(step, name), getattr(influence, name)[-1], rtol=1e-9, err_msg=name)
    without = batch.without([len(design) - 1])
    assert_allclose(step.gain * step.predicted_residual, batch.coef - without.coef, rtol=1e-7)
    assert_allclose(step.recursive_residual**2, batch.sse - without.sse, rtol=1e-7)
    assert_allclose(fit.predict(X[held]), batch.fitted)


@pytest.mark.parametrize("options", [{}, {"window": 40}, {"forgetting": 0.97, "guard": True}])
def test_how_rows_are_batched_and_laid_out_changes_nothing(options):
    X, y = noisy(30_000, 2)
    y[700] += 30
    y[900:] += 30
    whole = lf.RecursiveFit(2, **options).update_many(np.asfortranarray(X), y)
    fit = lf.RecursiveFit(2, **options)
    single = [fit.update(list(x), target) for x, target in zip(X[:1000], y[:1000], strict=True)]
    assert_array_equal([step.coef for step in single], whole.coef[:1000])
    assert_array_equal([step.gain for step in single], whole.gain[:1000])
    assert_array_equal(fit.update_many(X[1000:], y[1000:]).score, whole.score[1000:])


def test_a_late_gain_notices_that_the_input_changed():
    X, y = noisy(30_000, 2)
    steps = lf.RecursiveFit(2).update_many(X, y)
    X[5] = 0
    with pytest.raises(lf.InputError, match="changed after"):
        _ = steps.gain


@pytest.mark.parametrize("column", [0, 1, 2, 3])
@pytest.mark.parametrize("spike", [1e4, 1e9, 1e40])
def test_a_spike_in_x_y_or_the_weight_leaves_with_the_window(spike, column):
    X, y = noisy(200, 2)
    table = np.c_[X, y, np.ones(200)]
    table[100, column] = spike
    steps = lf.RecursiveFit(2, window=30).update_many(table[:, :2], table[:, 2], table[:, 3])
    assert_allclose(steps.coef[130], lf.ols(X[101:131], y[101:131]).coef, rtol=1e-11)


def test_a_spike_fades_with_forgetting():
    X, y = noisy(2000, 2)
    spiked = X.copy()
    spiked[[0, 50]] = 1e15
    want = lf.ols(X, y, weights=0.9 ** np.arange(2000.0)[::-1]).coef
    assert_allclose(lf.RecursiveFit(2, forgetting=0.9).update_many(spiked, y).coef[-1], want, rtol=1e-11)


def test_a_window_over_timestamps_keeps_its_digits():
    time = 1.7e9 + 0.25 * np.arange(200_000)
    y = 0.01 * (time - 1.7e9) + np.random.default_rng(0).normal(size=len(time))
    fit = lf.RecursiveFit(1, window=37)
    fit.update_many(time, y)
    assert_allclose(fit.coef, exact_fit(time[-37:, None], y[-37:], [1] * 37, True)[0], rtol=1e-11)


@pytest.mark.parametrize("stuck_at", [0.0, 0.1, 1e9])
def test_x_that_stops_is_dropped_and_comes_back(stuck_at):
    X, y = noisy(12_000, 2)
    X[100:-300, 0] = stuck_at
    X[-300:, 0] += stuck_at
    fit = lf.RecursiveFit(2, forgetting=0.9)
    steps = fit.update_many(X[:-300], y[:-300])
    assert np.isfinite(steps.coef).all() and fit.aliased == ("x0",) and np.isnan(fit.se[1])
    weights = 0.9 ** np.arange(300.0)[::-1]
    assert_allclose(fit.coef[[0, 2]], lf.ols(X[-600:-300, 1], y[-600:-300], weights=weights).coef)
    fit.update_many(X[-300:], y[-300:])
    assert_allclose(fit.coef, lf.ols(X[-300:], y[-300:], weights=weights).coef)


@pytest.mark.parametrize("options", [{}, {"window": 50}, {"forgetting": 0.98}])
def test_a_total_of_other_columns_stays_aliased(options):
    X, y = noisy(50_000, 3)
    X += [0, 1000, 5]
    fit, reduced = lf.RecursiveFit(4, **options), lf.RecursiveFit(3, **options)
    steps = fit.update_many(np.c_[X[:, :2], 0.1 * X[:, 0] + 0.3 * X[:, 1], X[:, 2]], y)
    assert fit.aliased == ("x2",) and not steps.coef[:, 3].any()
    assert_allclose(steps.coef[9:, [1, 2, 4]], reduced.update_many(X, y).coef[9:, 1:], atol=1e-9)


@pytest.mark.parametrize("window", [None, 60])
@pytest.mark.parametrize("seed", range(3))
def test_columns_that_the_first_rows_barely_separate_lose_no_digits(seed, window):
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(-9, -3, (90, 1)) ** np.arange(1, 11), rng.normal(size=90)
    held = slice(-(window or 90), None)
    want = exact_fit(X[held], y[held], np.ones(90)[held], True)[0]
    assert_allclose(
        lf.RecursiveFit(10, window=window).update_many(X, y).coef[-1], want, rtol=1e-4 if window else 1e-6
    )


@pytest.mark.parametrize("unit", [1e-90, 1e-9, 1e90])
def test_units_do_not_matter(unit):
    X, y = noisy(300, 2)
    plain, scaled = lf.RecursiveFit(2), lf.RecursiveFit(2)
    assert_allclose(scaled.update_many(X * [unit, 1], y * unit).score, plain.update_many(X, y).score)
    assert_allclose(scaled.t, plain.t)


def test_sigma_under_forgetting_estimates_the_noise():
    X, y = noisy(20_000, 2)
    fit = lf.RecursiveFit(2, forgetting=0.98)
    sigmas = []
    for start in range(0, len(y), 100):
        fit.update_many(X[start : start + 100], y[start : start + 100])
        sigmas.append(fit.sigma)
    assert np.mean(sigmas) == pytest.approx(1, abs=0.04) and fit.df_resid == pytest.approx(99)


def test_an_exact_fit_shows_no_rounding_noise():
    x = np.random.default_rng(0).normal(size=50)
    fit = lf.RecursiveFit(1)
    steps = fit.update_many(x, 0.3 * x + 0.1)
    assert not steps.predicted_residual[2:].any() and fit.sigma == 0 and np.isnan(fit.t).all()


@pytest.mark.parametrize("rows", [30, 5000])
@pytest.mark.parametrize("options", [{}, {"window": 25}, {"forgetting": 0.99}])
def test_removing_a_recent_spike_restores_every_digit(options, rows):
    X, y = noisy(rows + 300, 2)
    weights = np.ones(len(y))
    weights[[rows - 10, rows - 3]] = 0
    X[rows - 10], y[rows - 3] = 1e12, 1e12
    fit, clean = lf.RecursiveFit(2, **options), lf.RecursiveFit(2, **options)
    fit.update_many(X[:rows], y[:rows])
    clean.update_many(X[:rows], y[:rows], weights[:rows])
    for row in (rows - 3, rows - 10):
        fit.remove(X[row], y[row])
    assert_allclose([*fit.coef, *fit.se, fit.n], [*clean.coef, *clean.se, clean.n], rtol=1e-10)
    assert_allclose(fit.update_many(X[rows:], y[rows:]).coef, clean.update_many(X[rows:], y[rows:]).coef)


@pytest.mark.parametrize("length", [5, 600, 1100])
def test_a_window_made_with_remove_equals_the_batch_fit(length):
    X, y = noisy(2500, 2)
    fit = lf.RecursiveFit(2)
    fit.update_many(X[:length], y[:length])
    for row in range(length, len(y)):
        fit.update(X[row], y[row])
        fit.remove(X[row - length], y[row - length])
    batch = lf.ols(X[-length:], y[-length:])
    assert_allclose([*fit.coef, *fit.se], [*batch.coef, *batch.se], rtol=1e-10)


def test_removing_every_row_leaves_an_empty_fit():
    fit = lf.RecursiveFit(1)
    fit.update_many([1, 2, 2], [1, 4, 6])
    fit.remove(1, 1)
    assert fit.aliased == ("x0",) and list(fit.coef) == [5, 0]
    fit.remove(2, 4)
    fit.remove(2, 6)
    assert (fit.n, fit.rank) == (0, 0)
    with pytest.raises(lf.InputError, match="not in the fit"):
        fit.remove(2, 6)


def test_a_removal_that_would_leave_noise_is_refused():
    X, y = noisy(3000, 2)
    X[0, 0] = 1e9
    fit = lf.RecursiveFit(2)
    fit.update_many(X, y)
    before = fit.to_dict()
    with pytest.raises(lf.InputError, match="cannot be taken out"):
        fit.remove(X[0], y[0])
    assert fit.to_dict() == before


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.update([1, np.nan], 1),
        lambda fit: fit.update(np.ones(2), np.inf),
        lambda fit: fit.update([1, 1e200], 1),
        lambda fit: fit.update([1, 2], 1, -1.0),
        lambda fit: fit.update([1, 2], None),
        lambda fit: fit.update(1, 1),
        lambda fit: fit.update([1, 2, 3], 1),
        lambda fit: fit.update([1, 2], [1, 2]),
        lambda fit: fit.update(["a", "b"], 1),
        lambda fit: fit.update([1j, 2], 1),
        lambda fit: fit.update_many(np.ones((50_000, 2)), np.append(np.ones(49_999), np.nan)),
        lambda fit: fit.update_many(np.ones((3, 2)), [1, 2]),
        lambda fit: fit.update_many(np.ones((2, 3)), [1, 2]),
        lambda fit: fit.update_many(np.ones((2, 2)), [1, 2], [1, np.nan]),
        lambda fit: fit.remove([1, np.nan], 1),
    ],
)
def test_bad_input_leaves_the_state_as_it_was(call, tmp_path):
    fit = lf.RecursiveFit(2, window=8)
    fit.update_many(*noisy(20, 2))
    fit.save(tmp_path / "before")
    with pytest.raises(lf.InputError):
        call(fit)
    fit.save(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        {"forgetting": 0},
        {"forgetting": 1.1},
        {"forgetting": np.nan},
        {"window": 2},
        {"window": 9.5},
        {"window": 10**12},
        {"guard": "no"},
        {"names": ["a", "a"]},
    ],
)
def test_bad_settings_are_refused_by_name(options):
    with pytest.raises(lf.InputError, match=next(iter(options))):
        lf.RecursiveFit(2, **options)


def test_frames_bring_their_names_and_index():
    X, y = noisy(20, 2)
    frame = pd.DataFrame(X, columns=["a", "b"], index=list("abcdefghijklmnopqrst"))
    fit = lf.RecursiveFit(2)
    assert list(fit.update_many(frame[:10], y[:10]).table().index) == list("abcdefghij")
    fit.update_many(frame[10:19][["b", "a"]], y[10:19])
    fit.update(frame.iloc[19][["b", "a"]], y[19])
    assert fit.terms == ("Intercept", "a", "b")
    assert_allclose(fit.coef, lf.ols(X, y).coef)
    with pytest.raises(lf.InputError, match="Rename"):
        fit.predict(frame.rename(columns={"a": "c"}))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))])
def test_a_copy_goes_its_own_way(duplicate):
    X, y = noisy(20, 2)
    fit = lf.RecursiveFit(2)
    fit.update_many(X[:-1], y[:-1])
    assert_allclose(duplicate(fit).update(X[-1], y[-1]).coef, lf.ols(X, y).coef)
    assert fit.n == 19


def test_results_print_export_and_stay_fixed():
    X, y = noisy(60, 1)
    y[40] += 50
    fit = lf.RecursiveFit(1)
    assert "0 rows" in str(fit) and "0 rows" in str(fit.update_many([], []))
    steps = fit.update_many(X, y)
    assert "1 blunder, at row 40" in str(steps) and "Row 40: a blunder" in str(steps[40])
    for result, height in ((fit, 2), (steps, 60), (steps[0], 1)):
        assert json.dumps(result.to_dict(), allow_nan=False) and "<table" in result._repr_html_()
        assert len(result.table()) == height
    assert steps[0].to_dict()["predicted_residual"] is None and "could not be predicted" in steps.notes[0]
    for result in (steps, fit.update(1.0, 2.0)):
        with pytest.raises(ValueError, match="read-only"):
            result.coef[0] = 1
        with pytest.raises(AttributeError):
            result.terms = ()
