"""Delimited text. Python splits small files and irregular blocks; polars, the rest (see bulk.py)."""

import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing

import numpy as np

from leverfit.data.files import InputFile
from leverfit.data.layout import HEAD_LINES, HeadedTable, find_layout
from leverfit.data.records import QuoteError, Record, records, split_lines
from leverfit.data.rows import RowJudge
from leverfit.data.source import ReadOptions, Selection, Source
from leverfit.data.streamed import Piece, StreamedSource
from leverfit.data.text import ENCODING_REMEDY, LONGEST_LINE, Block, TextFile
from leverfit.errors import InputError

FIRST_BLOCK_BYTES = 256 << 10


def _is_small(data: bytes) -> bool:
    """Whether Python reads this sooner than polars, whose import takes as long as 200 kB do."""
    return len(data) < (10_000 if "polars" in sys.modules else 200_000)


class DelimitedTable(HeadedTable):
    def __init__(self, file: InputFile, wanted: Sequence[str], options: ReadOptions):
        self.text, self.options = TextFile(file, options.encoding), options
        with closing(self.text.blocks(FIRST_BLOCK_BYTES)) as blocks:
            head = next(blocks).data
            if head.count(b"\n") < 10:
                head += next(blocks, Block(b"", 1, True)).data
        if b"\0" in head:
            raise InputError(f"{file.origin} is not a workbook, Parquet or plain text. {ENCODING_REMEDY}")
        lines = split_lines(head.decode(errors="replace"))[:HEAD_LINES]
        super().__init__(find_layout(lines, wanted, options.sep, file.origin), file.origin)
        # Enough rows, even of a wide file, to settle what its columns hold.
        self.first_size = min(max(FIRST_BLOCK_BYTES, 300 * len(lines[-1])), 32 << 20)

    def select(self, selection: Selection) -> Source:
        return DelimitedSource(self, selection).loaded_if_small()


class DelimitedSource(StreamedSource):
    line_name = "line"

    def __init__(self, table: DelimitedTable, selection: Selection):
        file = table.text.file
        super().__init__(selection, table.options, file.origin, file.paths, table.layout.doubts_point())
        self.table = table

    def pieces(self, names: Sequence[str], *, as_stored: bool = False) -> Generator[Piece, None, None]:
        text, layout = self.table.text, self.table.layout
        places = {name: self.table.place(name) for name in names}
        judge = RowJudge(layout, {self.table.place(name) for name in self.needed}, self.origin)
        line, unfinished = layout.body + 1, b""
        for block in text.blocks(self.table.first_size, layout.body):
            block, result = block._replace(data=unfinished + block.data), None
            if not _is_small(block.data):
                from leverfit.data.bulk import read_block

                numeric = {} if as_stored else {n: self.readers[n] for n in names if n != self.selection.id}
                result = read_block(block, line, judge, places, numeric)
            piece, line, unfinished = result or self._split(block, line, judge, places)
            if len(unfinished) > LONGEST_LINE:
                raise self._quote_error(line)
            yield piece
        encoding = [] if text.encoding.startswith("utf") else [f"The text was read as {text.encoding}."]
        self.layout_notes = [*encoding, *layout.notes(), *judge.notes()]

    def _split(
        self, block: Block, line: int, judge: RowJudge, places: Mapping[str, int]
    ) -> tuple[Piece, int, bytes]:
        """The block's rows, the number of the line that follows them, and the row that it leaves unfinished."""
        try:
            lines = split_lines(block.data.decode())
        except UnicodeDecodeError as error:
            line += block.data.count(b"\n", 0, error.start)
            raise InputError(f"{self.origin}, line {line} is not UTF-8. {ENCODING_REMEDY}") from None
        rows: list[Record] = []
        whole = len(lines)
        try:
            rows.extend(records(lines, judge.layout.separator, line))
        except QuoteError as error:
            if block.is_last or not error.is_open:
                raise self._quote_error(error.line) from None
            whole = error.line - line
        kept = judge.data_among(rows, block.is_last, not block.data.endswith((b"\n", b"\r")))
        columns = {
            name: [cells[i] if i < len(cells) else "" for _, cells in kept] for name, i in places.items()
        }
        piece = Piece(len(kept), columns, block.share, np.array([number for number, _ in kept], np.int64))
        return piece, line + whole, "".join(text + "\n" for text in lines[whole:]).encode()

    def _quote_error(self, line: int) -> InputError:
        return InputError(
            f"{self.origin}, line {line} opens a quote that is not properly closed, or has a cell of over 131,072 "
            "characters. Remove or close the quote, and check that the file is not cut off."
        )
