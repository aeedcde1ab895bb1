"""The headline races for the fit and its influence measures."""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.api as sm

import leverfit as lf
from benchmarks.harness import COMMAND, RACE_HEADER, Section, best_time, race, run, run_r
from leverfit.diagnose.deletion import MEASURES

R_INFLUENCE = """
n <- 1e6; X <- matrix(rnorm(n * 20), n); y <- drop(X %*% rnorm(20)) + rnorm(n)
cat(min(replicate(2, system.time(influence.measures(lm(y ~ X)))[["elapsed"]])))
"""
PANDAS_SCRIPT = """
import sys, pandas as pd, statsmodels.api as sm
data = pd.read_csv(sys.argv[1])
fit = sm.OLS(data["y"], sm.add_constant(data.drop(columns="y"))).fit()
print(pd.Series(fit.get_influence().cooks_distance[0]).nlargest(10))
"""


def normal_data(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    return x, x @ rng.normal(size=columns) + rng.normal(size=rows)


def as_frame(x, y):
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(x.T)} | {"y": y})


def shape(rows, columns):
    return f"{rows:,} × {columns:,}"


def statsmodels_cooks(x, y):
    return sm.OLS(y, sm.add_constant(x, has_constant="add")).fit().get_influence().cooks_distance[0]


def polars_ds_report(frame, **options):
    predictors = [name for name in frame.columns if name != "y"]
    return frame.select(pds.lin_reg_report(*predictors, target="y", **{"add_bias": True} | options))


def from_frame(rows, columns, target):
    frame = as_frame(*normal_data(rows, columns))
    ours, theirs = best_time(lambda: lf.ols("y ~ .", frame).se), best_time(lambda: polars_ds_report(frame))
    job = f"coefficients and SEs from a polars frame, {shape(rows, columns)}"
    return race(job, ours, "polars-ds `lin_reg_report`", theirs, target)


def cooks_distance(rows, columns, target):
    x, y = normal_data(rows, columns)
    ours, theirs = (
        best_time(lambda: lf.influence(lf.ols(x, y)).cooks),
        best_time(lambda: statsmodels_cooks(x, y)),
    )
    return race(
        f"fit and Cook's distance from arrays, {shape(rows, columns)}", ours, "statsmodels", theirs, target
    )


def every_measure():
    x, y = normal_data(1_000_000, 20)

    def ours():
        influence = lf.influence(lf.ols(x, y))
        return [getattr(influence, name) for name in (*MEASURES, "dfbetas")]

    seconds = run_r(R_INFLUENCE)
    job = f"fit and every measure with DFBETAS, {shape(*x.shape)}"
    return race(job, best_time(ours), "R `lm`, `influence.measures`", seconds and float(seconds), 25)


def whole_process(rows, columns):
    with tempfile.TemporaryDirectory() as folder:
        as_frame(*normal_data(rows, columns)).write_csv(path := Path(folder, "data.csv"))
        ours = best_time(lambda: run(COMMAND, "influence", path, "y ~ ."))
        theirs = best_time(lambda: run(sys.executable, "-c", PANDAS_SCRIPT, path))
    job = f"`leverfit influence` as a whole process, CSV of {shape(rows, columns)}"
    return race(job, ours, "pandas and statsmodels script", theirs)


def extra_memory():
    x, y = normal_data(10_000_000, 20)
    tracemalloc.start()
    lf.ols(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"A fit from arrays at {shape(*x.shape)} peaks at {peak / x.nbytes:.2%} of the size of X."


def sections():
    rows = [
        from_frame(1_000_000, 1, 5),
        from_frame(1_000_000, 20, 4),
        from_frame(100_000, 200, 2.5),
        cooks_distance(1_000_000, 20, 20),
        cooks_distance(100, 3, 2),
        every_measure(),
        whole_process(50, 2),
        whole_process(1_000_000, 10),
    ]
    method = f"Predictors, coefficients and noise are standard normal. {extra_memory()}"
    yield Section("Fit and influence", method, RACE_HEADER, rows)
