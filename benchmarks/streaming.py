"""Recursive least squares beside polars-ols, polars-ds and padasip, and its accuracy over a long run."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import padasip
import polars as pl
import polars_ds
import polars_ols  # noqa: F401 (adds the least_squares namespace)

import leverfit as lf
from benchmarks.harness import COMMAND, RACE_HEADER, Section, best_time, race

SHAPES = ((2, 500_000), (10, 500_000), (100, 5_000))
SINGLE_ROWS = 2_000

PEER_SCRIPT = """
import sys, polars as pl, polars_ols
frame = pl.read_csv(sys.argv[1])
rls = lambda mode: pl.col("y").least_squares.rls(*frame.columns[:-1], mode=mode, add_intercept=True)
frame.select(rls("coefficients"), rls("residuals")).write_ndjson(sys.stdout.buffer)
"""


def sample(rows: int, width: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, width))
    return X, 1 + X.sum(axis=1) + rng.normal(size=rows)


def as_frame(X: np.ndarray, y: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({f"x{at}": np.ascontiguousarray(column) for at, column in enumerate(X.T)} | {"y": y})


def whole_arrays(width: int, rows: int) -> Iterator[tuple[str, ...]]:
    X, y = sample(rows, width)
    frame, window = as_frame(X, y), max(100, 5 * width)
    names = frame.columns[:-1]

    def ours(**options: float) -> np.ndarray:
        return lf.RecursiveFit(width, **options).update_many(X, y).coef

    recursive = pl.col("y").least_squares.rls(*names, mode="coefficients", add_intercept=True)
    rolling = polars_ds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
    for job, options, peer, expression, target in (
        ("every row", {}, "polars-ols `rls`", recursive, 3 if width == 10 else 2),
        (f"window of {window}", {"window": window}, "polars-ds `rolling_lin_reg`", rolling, 2),
    ):
        mine, theirs = best_time(partial(ours, **options)), best_time(partial(frame.select, expression))
        yield race(f"{job}, {width} columns, per row", mine / rows, peer, theirs / rows, target)


def single_rows(width: int) -> tuple[str, ...]:
    X, y = sample(SINGLE_ROWS, width)
    rows = list(zip(X, np.c_[np.ones(len(y)), X], y.tolist(), strict=True))

    def ours() -> None:
        fit = lf.RecursiveFit(width)
        for x, _, target in rows:
            fit.update(x, target)

    def theirs() -> None:
        fit = padasip.filters.FilterRLS(width + 1, mu=1.0)
        for _, x, target in rows:
            fit.adapt(target, x)

    job = f"one `update` call, {width} columns"
    return race(job, best_time(ours) / len(y), "padasip `FilterRLS.adapt`", best_time(theirs) / len(y))


def command() -> tuple[str, ...]:
    def seconds(*words: object) -> float:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return best_time(lambda: subprocess.run(list(map(str, words)), check=True, **quiet))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        as_frame(*sample(1_000_000, 10)).write_csv(path, float_precision=6)
        ours, theirs = (
            seconds(COMMAND, "stream", path, "y ~ ."),
            seconds(sys.executable, "-c", PEER_SCRIPT, path),
        )
    return race("`leverfit stream`, CSV of 1e6 x 10 to JSON lines", ours, "a polars-ols script", theirs)


def drift() -> Iterator[tuple[str, ...]]:
    """A block of rows, repeated, has the block's own fit, so the truth is known however long the run."""
    X, y = sample(1_000_000, 3)
    X += [0, 1e4, 1.7e9]
    whole, windowed = lf.RecursiveFit(3), lf.RecursiveFit(3, window=100)
    for name, fit, repeats, truth in (
        ("every row", whole, 100, lf.ols(X, y).coef),
        ("window of 100", windowed, 10, lf.ols(X[-100:], y[-100:]).coef),
    ):
        for _ in range(repeats):
            fit.update_many(X, y)
        yield name, f"{fit.seen:,}", f"{np.abs(fit.coef / truth - 1).max():.0e}"


def sections() -> Iterator[Section]:
    rows = [row for shape in SHAPES for row in whole_arrays(*shape)]
    rows += [*(single_rows(width) for width, _ in SHAPES), command()]
    yield Section(
        "Streams",
        "Each side fits an intercept, keeps every step's coefficients, and starts from its own input type. "
        "leverfit also gives each row's leverage, residuals and flags.",
        RACE_HEADER,
        rows,
    )
    yield Section(
        "A long stream beside the batch fit",
        "Three columns, centred on 0, 1e4 and 1.7e9. A block of a million rows is fed again and again.",
        ("fit", "rows", "largest relative error of a coefficient"),
        list(drift()),
    )
