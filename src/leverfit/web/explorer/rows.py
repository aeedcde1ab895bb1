"""Single rows as the user knows them: on hover, in the table of rows, and as a download."""

from typing import Any

import numpy as np

from leverfit.arrays import Integers
from leverfit.core.fit import Fit
from leverfit.data.source import Categories
from leverfit.errors import InputError
from leverfit.web.explorer.drawing import Drawing
from leverfit.web.explorer.words import names_of
from leverfit.wording import number, printable

MOST_HOVER_VALUES = 24
MOST_LISTED = 10
MOST_DOWNLOADED_CELLS = 5_000_000


def _columns(fit: Fit, positions: Integers) -> dict[str, Any]:
    """These rows of the columns that the model reads."""
    columns: dict[str, Any] = {}
    for name, column in next(fit.source.batches()).columns.items():
        if isinstance(column, Categories):
            columns[name] = [column.levels[code] for code in column.codes[positions]]
        elif column.ndim == 2:
            columns |= zip(fit.design.coder.names, column[positions].T, strict=True)
        else:
            columns[name] = column[positions]
    return columns


def describe(fit: Fit, row: int) -> dict[str, Any]:
    cells = [(name, values[0]) for name, values in _columns(fit, np.array([row])).items()]
    values = [
        (printable(name), printable(cell) if isinstance(cell, str) else f"{cell:.10g}")
        for name, cell in cells
    ]
    if (more := len(values) - MOST_HOVER_VALUES) > 0:
        values[MOST_HOVER_VALUES:] = [(f"and {more:,} more", "")]
    (label,) = fit.source.labels(np.array([row]))
    return {"name": printable(f"{fit.source.label_name} {label}")[:200], "values": values}


def listed(drawing: Drawing, left_out: Integers) -> dict[str, Any]:
    """The most influential rows of the fit as it stands, and the first of those left out."""
    measures, out = drawing.measures, left_out[:MOST_LISTED]
    positions = np.r_[out, drawing.leading]
    places = drawing.panels["scatter"].places(positions)
    columns = [
        each[places] for each in (measures.residual, measures.leverage, measures.standardized, measures.cooks)
    ]
    columns[0][: len(out)] = measures.raw_residual[places[: len(out)]]
    rows = [
        {"row": row, "name": name, "out": at < len(out), "cells": [number(each[at], 3) for each in columns]}
        for at, (row, name) in enumerate(zip(positions, names_of(drawing.full, positions), strict=True))
    ]
    header = [f"leave out {drawing.full.source.label_name}", "residual", "leverage", "standardized", "Cook's"]
    return {"header": header, "rows": rows}


def as_csv(fit: Fit, positions: Integers) -> str:
    """These rows' positions, labels and values."""
    from leverfit.data.write import csv_text

    if len(positions) * len(_columns(fit, positions[:0])) > MOST_DOWNLOADED_CELLS:
        raise InputError(
            f"A download holds up to {MOST_DOWNLOADED_CELLS:,} cells. Leave fewer rows out, or use "
            "leverfit.explore in Python, which gives back the fit."
        )
    columns = {
        ("row_value" if name == "row" else name): values for name, values in _columns(fit, positions).items()
    }
    return csv_text(fit.source.polars_frame(columns, positions, fit.source.label_array(positions)))
