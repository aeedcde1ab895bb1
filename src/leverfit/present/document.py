"""A result in words and tables, before it is set as text or HTML. Every string here is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Item:
    """A list entry behind a marker such as '-' or '1.', with an optional command to copy."""

    marker: str
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Grid:
    """A table of formatted cells. Columns are set flush right, except those in `left`."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: tuple[int, ...] = (0,)


Part: TypeAlias = Heading | Paragraph | Item | Grid
Document: TypeAlias = list[Part]
