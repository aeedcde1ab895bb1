"""A sheet of a workbook. Its rows are judged as a text file's are, and its numbers keep all their digits."""

import re
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from leverfit.data.cells.spelling import without_mark
from leverfit.data.files.input import InputFile
from leverfit.data.layout.header import HEAD_LINES, HeadedTable, Layout, find_header, first_table
from leverfit.data.layout.records import Record
from leverfit.data.layout.rows import EDGE_ROWS, TOTAL_WORDS, RowJudge
from leverfit.data.names import fold
from leverfit.data.passes.pieces import Piece
from leverfit.data.passes.streamed import StreamedSource
from leverfit.data.source import ReadOptions, Selection, Source, Table
from leverfit.errors import InputError, suggest

MOST_UNPACKED_BYTES = 2 << 30
MOST_CELLS = 50_000_000
"""In the rectangle around a sheet's filled cells, all of which the reader allocates."""
_LAST_ROW = 1 << 20  # of any xlsx sheet
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>/r]*r="([A-Z]+)(\d+)"[^<>/]*>')


@contextmanager
def _workbook_errors(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"Cannot read {origin} as a workbook: {str(error).partition(chr(10))[0][:200]}. "
            "It may be cut off, damaged or locked with a password. Save it again as xlsx or CSV."
        ) from None


def _check_size(content: bytes, origin: str) -> None:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{origin} is a zip archive, but no xlsx workbook. Unpack it, or save it as xlsx or CSV."
            )
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise InputError(
                f"{origin} unpacks to over {MOST_UNPACKED_BYTES >> 30} GB, the limit. Save it as CSV."
            )
        for member in archive.infolist():
            if re.fullmatch(r"xl/worksheets/[^/]*\.xml", member.filename) and _is_vast(archive, member):
                raise InputError(
                    f"A sheet of {origin} spans over {MOST_CELLS:,} cells, the limit. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _is_vast(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """A long sheet that declares a modest extent is believed. A vast one may be of empty, styled cells."""
    with archive.open(member) as sheet:
        chunk = sheet.read(1 << 20)
        declared = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', chunk)
        if member.file_size > len(chunk) and declared and _extent(declared)[0] <= MOST_CELLS:
            return False
        corner: list[tuple[bytes, bytes]] = []
        while chunk:
            cells, corner = _extent(corner + _FILLED_CELL.findall(chunk))
            if cells > MOST_CELLS:
                return True
            chunk = (more := sheet.read(1 << 20)) and chunk[-100:] + more
    return False


def _extent(references: list[tuple[bytes, bytes]]) -> tuple[int, list[tuple[bytes, bytes]]]:
    """How many cells lie between A1 and the far corner of these, and that corner."""
    letters, digits = (
        max(set(part), key=lambda text: (len(text), text))
        for part in zip((b"A", b"1"), *references, strict=True)
    )
    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters[:5])))
    rows = int(digits[:12])
    return columns * rows if rows <= _LAST_ROW else MOST_CELLS + 1, [(letters, digits)]


def open_workbook(file: InputFile, wanted: Sequence[str], options: ReadOptions) -> Table:
    """The sheet that the user chose, else the first that names the most of the wanted columns."""
    with file.open() as stream:
        content = stream.read()
    best: tuple[int, SheetTable] | None = None
    with _workbook_errors(file.origin):
        if content.startswith(b"PK"):
            _check_size(content, file.origin)
        names = fastexcel.read_excel(content).sheet_names
        for name in _sheets_to_try(names, options.sheet, file.origin):
            sheet = _Sheet(content, name, is_only=len(names) == 1)
            if layout := sheet.layout(wanted, file.origin):
                absent = len(set(map(fold, wanted)) - set(map(fold, layout.names)))
                if best is None or absent < best[0]:
                    best = absent, SheetTable(file, sheet, layout, options)
                if not absent:
                    break
    if best is None:
        raise InputError(f"{file.origin} holds no table{'' if options.sheet is None else ' on that sheet'}.")
    return best[1]


def _sheets_to_try(names: list[str], chosen: str | int | None, origin: str) -> list[str]:
    if chosen is None:
        return names
    if isinstance(chosen, str) and (found := [name for name in names if fold(name) == fold(chosen)]):
        return found[:1]
    if str(chosen) in map(str, range(1, len(names) + 1)):
        return [names[int(chosen) - 1]]
    raise InputError(
        f"{origin} has no sheet {chosen!r} (numbers count from 1). {suggest(str(chosen), names)}"
    )


class _Sheet:
    def __init__(self, content: bytes, name: str, is_only: bool):
        self.content, self.name, self.is_only = content, name, is_only
        with ThreadPoolExecutor(1) as beside:  # each type takes a reading of its own
            numbers = beside.submit(self.load, "float")
            self.texts, self.numbers = self.load("string"), numbers.result()

    def load(self, dtype: Any) -> pl.DataFrame:
        """Every cell from row 1 on as this type, or null."""
        book = fastexcel.read_excel(self.content)
        sheet = book.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=dtype)
        return sheet.to_polars() if sheet.width else pl.DataFrame()

    def records(self, rows: Sequence[int]) -> Iterator[Record]:
        return ((row + 1, [cell or "" for cell in self.texts.row(row)]) for row in rows)

    def layout(self, wanted: Sequence[str], origin: str) -> Layout | None:
        height = self.texts.height
        lines = ["\t".join(filter(None, row)) for row in self.texts.head(HEAD_LINES).iter_rows()]
        if not any(map(str.strip, lines)):
            return None

        def records_from(start: int, _: str) -> Iterator[Record]:
            return self.records(range(start, min(height, start + HEAD_LINES)))

        try:
            return find_header(lines, records_from, [""], wanted, origin) or first_table(
                records_from, len(lines), "", origin
            )
        except InputError:
            return None

    def column(self, place: int, rows: Any) -> pl.Series:
        """A column of numbers as it is; any other as text, with its numbers in full (`texts` rounds them)."""
        text, value = self.texts.to_series(place).gather(rows), self.numbers.to_series(place).gather(rows)
        shown = text.cast(pl.Float64, strict=False)
        if shown.null_count() == value.null_count() == text.null_count() and not (value.abs() >= 2**53).any():
            return value
        exact = value.cast(pl.String).zip_with((shown != value).fill_null(False), text)
        if text.str.contains(r"\d,\d").any():  # beside decimal commas, a true number must not pass for text
            is_number = self.load("boolean").to_series(place).gather(rows).is_not_null() & shown.is_not_null()
            exact = pl.Series(map(without_mark, value.fill_null(0)), dtype=pl.String).zip_with(
                is_number, exact
            )
        return exact.str.strip_suffix(" 00:00:00")


class SheetTable(HeadedTable):
    def __init__(self, file: InputFile, sheet: _Sheet, layout: Layout, options: ReadOptions):
        super().__init__(layout, file.origin)
        self.file, self.sheet, self.options = file, sheet, options

    def select(self, selection: Selection) -> Source:
        return _SheetSource(self, selection).loaded_if_small()


class _SheetSource(StreamedSource):
    line_name = "row"
    has_types = False

    def __init__(self, table: SheetTable, selection: Selection):
        super().__init__(selection, table.options, table.origin)
        self.paths = table.file.paths
        sheet, layout = table.sheet, table.layout
        places = {name: table.place(name) for name in self.needed}
        judge = RowJudge(layout, set(places.values()), self.origin, "row")
        rows = _data_rows(sheet, judge)
        with _workbook_errors(self.origin):
            columns = {name: sheet.column(place, rows) for name, place in places.items()}
            if selection.id and selection.id not in selection.names:
                columns[selection.id] = (
                    sheet.texts.to_series(places[selection.id]).gather(rows).str.strip_suffix(" 00:00:00")
                )
        chosen = [] if sheet.is_only else [f"Read the sheet {sheet.name!r}."]
        self._piece = Piece(
            len(rows), columns, 1.0, rows + 1, [*chosen, *layout.notes("row"), *judge.notes()]
        )

    def pieces(self, names: Sequence[str], *, as_stored: bool = False) -> Generator[Piece, None, None]:
        yield self._piece


def _data_rows(sheet: _Sheet, judge: RowJudge) -> Any:
    """The 0-based rows that hold data. Only those that look unusual are judged one by one."""
    layout, texts = judge.layout, sheet.texts
    first = texts.to_series(0).str.strip_chars().str.to_lowercase().fill_null("")
    filled = texts.select(pl.sum_horizontal(pl.all().str.strip_chars() != "")).to_series().to_numpy()
    rows = layout.body + np.flatnonzero(filled[layout.body :])
    heading = layout.names[0].lower()
    unusual = (first.str.contains(f"^(#|{'|'.join(TOTAL_WORDS)})") | (first == heading)).to_numpy()[rows]
    unusual |= (filled[rows] == 1) & (layout.width > 1)
    unusual[:EDGE_ROWS] = unusual[-EDGE_ROWS:] = True
    kept = [
        line - 1 for line, _ in judge.data_among(list(sheet.records(rows[unusual].tolist())), is_end=True)
    ]
    return rows[~unusual | np.isin(rows, kept)]
