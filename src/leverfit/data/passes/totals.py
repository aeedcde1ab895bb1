"""Recognising, by its arithmetic, a last row of totals that has no label."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from leverfit.data.passes.pieces import Piece
from leverfit.data.source import Batch

_FEWEST_ROWS = 5
_TOLERANCE = 1e-6


class ColumnSums:
    """The sum of each column of numbers over one pass."""

    def __init__(self) -> None:
        self._sums: dict[str, float] = defaultdict(float)

    @np.errstate(all="ignore")
    def add(self, batch: Batch) -> None:
        for name, column in batch.columns.items():
            if isinstance(column, np.ndarray):
                total = float(column.sum())
                self._sums[name] += float(np.nansum(column)) if np.isnan(total) else total

    def are_last_row(self, batch: Batch) -> bool:
        """Whether the last row is the sum of the others, in every column of numbers and in at least two."""
        if len(self._sums) < 2 or batch.size < 2 or batch.start + batch.size <= _FEWEST_ROWS:
            return False
        for name, total in self._sums.items():
            previous, last = np.asarray(batch.columns[name])[-2:].tolist()
            is_doubling = abs(last - 2 * previous) <= _TOLERANCE * abs(last)  # as in 1, 1, 2, 4, 8
            if is_doubling or not abs(total - 2 * last) < _TOLERANCE * abs(last):
                return False
        return True


def without_last_row(batch: Batch, piece: Piece, line_name: str) -> tuple[Batch, Piece]:
    note = f"Skipped {line_name} {piece.lines[-1]}: it is the sum of the rows above it."
    shorter = Batch(
        batch.start, batch.size - 1, {name: column[:-1] for name, column in batch.columns.items()}
    )
    columns = {name: raw[:-1] for name, raw in piece.columns.items()}
    return shorter, replace(
        piece, size=shorter.size, columns=columns, lines=piece.lines[:-1], notes=[*piece.notes, note]
    )
