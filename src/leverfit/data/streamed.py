"""Inputs that are read piece by piece: loaded once if their used columns fit in memory, else on every pass."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from leverfit import progress
from leverfit.arrays import Integers
from leverfit.data.columns import ColumnReader, Raw, is_ready, role_of
from leverfit.data.labels import joined, kept_labels
from leverfit.data.memory import MemorySource
from leverfit.data.source import Batch, Categories, Column, ReadOptions, Selection, Source

T = TypeVar("T")

MEMORY_BUDGET = 200 << 20
"""Used columns of up to this many bytes are loaded."""


@dataclass(frozen=True)
class Piece:
    """Consecutive rows as their format's library gives them."""

    size: int
    columns: Mapping[str, Raw]
    share: float | None
    """How much of the input has been read, if that is known."""
    lines: Integers | None = None


class StreamedSource(Source):
    line_name: str | None = None
    """What the pieces' `lines` count, if they have any."""

    def __init__(
        self,
        selection: Selection,
        options: ReadOptions,
        origin: str,
        paths: Sequence[Path] = (),
        doubt_point: bool = False,
    ):
        self.selection, self.options, self.origin, self.paths = selection, options, origin, tuple(paths)
        self.needed = tuple(dict.fromkeys([*selection.names, *filter(None, [selection.id])]))
        self.readers = {
            name: ColumnReader(
                name, role_of(name, selection), options, partial(self._whole, name), doubt_point
            )
            for name in selection.names
        }
        self.label_name = selection.id or self.line_name or "row"
        self.has_labels = bool(selection.id or self.line_name)
        self.layout_notes: Sequence[str] = ()
        self._first: Piece | None = None

    @abstractmethod
    def pieces(self, names: Sequence[str], *, as_stored: bool = False) -> Generator[Piece, None, None]:
        """One pass over these columns, in at least one piece, cut alike each time. `as_stored` keeps text as text."""

    def _whole(self, name: str) -> Iterator[Raw]:
        """All of one column, for looking ahead. Most questions are settled by the first piece, which is kept."""
        if self._first is None:
            with closing(self.pieces(self.needed, as_stored=True)) as pieces:
                self._first = next(pieces)
        yield self._first.columns[name]
        if self._first.share != 1:
            skipped = 0
            for piece in self.pieces([name], as_stored=True):
                if (skipped := skipped + piece.size) > self._first.size:
                    column = piece.columns[name]
                    yield column[max(0, piece.size - (skipped - self._first.size)) :]

    def _converted(self) -> Generator[tuple[Batch, Piece], None, None]:
        start = 0
        with closing(self.pieces(self.needed)) as pieces:
            for piece in pieces:
                if piece.size or (piece.share == 1 and not start):
                    locate = partial(self._place, piece, start)
                    columns = {
                        name: raw
                        if is_ready(raw := piece.columns[name], self.options)
                        else reader.read(raw, locate)
                        for name, reader in self.readers.items()
                    }
                    yield Batch(start, piece.size, columns), piece
                    start += piece.size
        self.notes = (
            *self.layout_notes,
            *(note for reader in self.readers.values() for note in reader.notes),
        )

    def _pass(self) -> Iterator[tuple[Batch, Piece]]:
        for batch, piece in _prefetched(self._converted()):
            yield batch, piece
            progress.report(f"Reading {self.origin or 'the data'}", piece.share)

    def batches(self) -> Iterator[Batch]:
        return (batch for batch, _ in self._pass())

    def map_labelled(self, function: Callable[[Batch], T]) -> Iterator[tuple[T, Any]]:
        return ((function(batch), self._labels_of(piece, batch.start)) for batch, piece in self._pass())

    def _labels_of(self, piece: Piece, start: int) -> Any:
        if self.selection.id:
            return kept_labels(piece.columns[self.selection.id])
        return np.arange(start, start + piece.size) if piece.lines is None else piece.lines

    def _place(self, piece: Piece, start: int, offset: int) -> str:
        place = f"row {start + offset}" if piece.lines is None else f"{self.line_name} {piece.lines[offset]}"
        return f"{self.origin}, {place}" if self.origin else place

    def _label_pieces(self) -> Iterator[tuple[int, Piece]]:
        """A pass that reads no more than the labels need."""
        start = 0
        for piece in self.pieces([self.selection.id] if self.selection.id else []):
            yield start, piece
            start += piece.size
            progress.report(f"Finding rows in {self.origin or 'the data'}", piece.share)

    def label_batches(self) -> Iterator[Any]:
        return (self._labels_of(piece, start) for start, piece in self._label_pieces())

    def label_array(self, positions: Integers) -> Any:
        return pick(self.label_batches(), positions) if self.has_labels else positions

    def locate(self, position: int) -> str:
        start, piece = next(
            (start, piece) for start, piece in self._label_pieces() if position < start + piece.size
        )
        return self._place(piece, start, position - start)

    def loaded_if_small(self) -> Source:
        """These rows in memory if they fit the budget, which the first piece usually tells; else this source."""
        loaded: list[tuple[Batch, Any, Any]] = []
        row_bytes = 8 * (len(self.readers) + 1) + 32 * bool(self.selection.id)
        with closing(self._converted()) as batches:
            for batch, piece in batches:
                if (batch.start + batch.size) * row_bytes / (
                    piece.share or 1
                ) > MEMORY_BUDGET and piece.share != 1:
                    return self
                ids = self._labels_of(piece, batch.start) if self.selection.id else None
                loaded.append((batch, ids, piece.lines))
                progress.report(f"Reading {self.origin or 'the data'}", piece.share)
        parts, ids, lines = zip(*loaded, strict=True)
        return MemorySource(
            sum(batch.size for batch in parts),
            {name: _concatenate([batch.columns[name] for batch in parts]) for name in self.readers},
            ids=(self.selection.id, joined(ids)) if self.selection.id else None,
            lines=joined(lines) if self.line_name else None,
            origin=self.origin,
            line_name=self.line_name or "row",
            paths=self.paths,
            notes=self.notes,
        )


def pick(batches: Iterator[Any], positions: Integers) -> Any:
    """The labels at `positions`, in that order, from a pass that stops at the last of them."""
    ordered, back = np.unique(positions, return_inverse=True)
    parts, start = [], 0
    for labels in batches:
        first, last = np.searchsorted(ordered, [start, start + len(labels)])
        parts.append(labels[ordered[first:last] - start])
        start += len(labels)
        if last == len(ordered):
            break
    return joined(parts)[back]


def _concatenate(parts: Sequence[Any]) -> Column:
    if not isinstance(parts[0], Categories):
        return np.concatenate(parts)
    levels = {
        level: code for code, level in enumerate(dict.fromkeys(each for p in parts for each in p.levels))
    }
    codes = [np.array([*map(levels.__getitem__, part.levels), -1], np.int32)[part.codes] for part in parts]
    return Categories(np.concatenate(codes), tuple(levels), parts[0].ordered)


def _prefetched(items: Generator[T, None, None]) -> Iterator[T]:
    """The same items, each made in another thread while the one before it is in use."""
    from concurrent.futures import ThreadPoolExecutor

    with closing(items), ThreadPoolExecutor(1, "leverfit-reader") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
