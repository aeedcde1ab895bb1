"""Data beyond memory: peak memory and time on long files, and one Dask worker against two."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from distributed import Client

import leverfit as lf
from benchmarks.harness import COMMAND, Section, best_time, duration, run
from leverfit.data.passes.partitioned import on_cluster
from leverfit.data.write import write_rows

CHUNK = 500_000
# A child inherits its parent's peak memory, so the command is started from a process that has used none.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""


def chunks(rows: int, columns: int) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(0)
    for _ in range(rows // CHUNK):
        x = rng.uniform(-2, 2, (columns - 1, CHUNK))
        y = x.sum(axis=0) + rng.normal(size=CHUNK)
        yield pl.DataFrame({"y": y, **{f"x{i}": column for i, column in enumerate(x)}})


def measured(job: str, *arguments: object) -> tuple[str, ...]:
    seconds, peak = map(float, run(sys.executable, "-c", MEASURE, COMMAND, *arguments).split())
    return job, duration(seconds), f"{peak / 1e6:.0f} MB"


def csv_section(folder: Path) -> Section:
    path, rows = folder / "long.csv", []
    for size in (2_500_000, 25_000_000):
        write_rows(path, (chunk.select(pl.all().round(4)) for chunk in chunks(size, 12)))
        if not rows:
            run(COMMAND, "influence", path, "y ~ .")  # compiles the kernels, as happens once after installing
        job = f"{size:,} rows, {path.stat().st_size / 1e6:,.0f} MB"
        rows.append(measured(job, "influence", path, "y ~ ."))
    rows.append(
        measured(
            f"{size:,} rows, with `--out` to Parquet",
            "influence",
            path,
            "y ~ .",
            "--out",
            folder / "out.parquet",
        )
    )
    return Section(
        "A CSV file beyond memory",
        "`leverfit influence` as a whole process, on 12 columns of four decimals. The target is a peak under "
        "1,000 MB, and ten times the time for ten times the rows.",
        ("input", "time", "peak memory"),
        rows,
    )


def parquet_section(path: Path) -> Section:
    os.sync()  # or the first timing competes with the writing of the files
    lf.ols("y ~ .", path)
    ours = best_time(lambda: lf.ols("y ~ .", path))
    theirs = best_time(lambda: pl.scan_parquet(path).sum().collect())
    return Section(
        "Parquet beyond memory",
        "100,000,000 rows by 10 columns of float64, compressed with zstd (polars' default). "
        "The fit, with standard errors, against polars scanning and summing the same columns.",
        ("leverfit", "polars", "ratio", "target"),
        [
            (
                duration(ours),
                duration(theirs),
                f"{ours / theirs:.2f}",
                "1.5" if ours <= 1.5 * theirs else "1.5, **missed**",
            )
        ],
    )


def cluster_time(path: Path, workers: int) -> float:
    one_core = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    cluster = Client(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, env=one_core
    )
    with cluster, on_cluster(str(path), cluster.scheduler.address) as data:
        lf.ols("y ~ x0", data)  # the workers import and load kernels
        return best_time(lambda: lf.ols("y ~ .", data))


def dask_section(path: Path) -> Section:
    one, two = cluster_time(path, 1), cluster_time(path, 2)
    return Section(
        "Dask workers",
        "The fit of 20,000,000 rows by 10 columns of Parquet, on a local cluster of single-threaded workers.",
        ("one worker", "two workers", "times faster"),
        [(duration(one), duration(two), f"{one / two:.1f}")],
    )


def sections() -> Iterator[Section]:
    with tempfile.TemporaryDirectory() as name:
        yield csv_section(Path(name))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for index, chunk in enumerate(chunks(100_000_000, 10)):
            part = folder / ("fifth" if index < 40 else "rest") / f"{index}.parquet"
            chunk.write_parquet(part, mkdir=True)
        yield parquet_section(folder)
        yield dask_section(folder / "fifth")
