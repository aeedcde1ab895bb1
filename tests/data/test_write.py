import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from leverfit import InputError
from leverfit.data.write import csv_text, write_rows

FRAME = pl.DataFrame({"row": [0, 1], "name": ["a,b", None], "value": [0.1 + 0.2, np.nan]})
SUFFIXES = pytest.mark.parametrize("suffix", ["csv", "parquet"])


@SUFFIXES
def test_frames_are_joined_and_undefined_is_null(tmp_path, suffix):
    write_rows(tmp_path / f"a.{suffix}", [FRAME.clear(), *[FRAME] * 9])
    assert (
        getattr(pl, f"read_{suffix}")(tmp_path / f"a.{suffix}").rows()
        == [(0, "a,b", 0.1 + 0.2), (1, None, None)] * 9
    )


def test_text_stays_text_in_a_spreadsheet():
    frame = pl.DataFrame({"=name": ["=1+1", " @A1", "-2+3", "-2.5", "a=b"], "x": [-1.0] * 5})
    assert csv_text(frame).replace(",-1.0", "").splitlines() == [
        "'=name,x",
        "'=1+1",
        "' @A1",
        "'-2+3",
        "-2.5",
        "a=b",
    ]


@SUFFIXES
@pytest.mark.parametrize("failure", [InputError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file(tmp_path, suffix, failure):
    def frames():
        yield from [FRAME] * 5
        raise failure

    (path := tmp_path / f"a.{suffix}").write_text("old")
    with pytest.raises(failure):
        write_rows(path, frames())
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@SUFFIXES
def test_a_disk_that_takes_no_more(tmp_path, suffix):
    script = f"""
import itertools, resource, numpy as np, polars as pl, leverfit
from leverfit.data.write import write_rows
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    write_rows("a.{suffix}", itertools.repeat(pl.DataFrame({{"x": np.arange(1e5) / 7}})))
except leverfit.InputError as error:
    print(error)
"""
    message = subprocess.check_output(
        [sys.executable, "-B", "-c", script], cwd=tmp_path, text=True, timeout=60
    )
    assert (
        f"Cannot write a.{suffix}" in message and "File too large" in message and not list(tmp_path.iterdir())
    )


def test_an_input_is_never_replaced_and_a_suffix_must_be_known(tmp_path):
    with pytest.raises(InputError, match="would change the input"):
        write_rows(tmp_path / "a.parquet", [FRAME], [tmp_path])
    with pytest.raises(InputError, match=r"\.csv"):
        write_rows(tmp_path / "a.xlsx", [FRAME])
