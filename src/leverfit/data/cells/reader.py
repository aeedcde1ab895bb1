"""Reading a column of text cells as numbers, dates or categories.

Every choice (the kind, the decimal mark, the order of day and month) rests on the column's first cells,
or on the first cell that proves it. None rests on a batch, so batch boundaries cannot change a result.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Literal, TypeAlias

import numpy as np

from leverfit.data.cells import spelling
from leverfit.data.source import Categories, Column, ReadOptions
from leverfit.errors import InputError
from leverfit.wording import listing

HEAD_CELLS = 30
"""How many filled cells decide a column's kind."""

Role: TypeAlias = Literal["numeric", "categorical", "any"]
Scan: TypeAlias = Callable[[str], Iterable[str]]
"""Gives, lazily and from the top, the column's non-empty cells in which a regular expression is found."""
Locate: TypeAlias = Callable[[int], str]

_PADDING = " \t\r\n\u00a0\u202f\u2009\u3000\u200b\ufeff"
_FEW_LEVELS = 12
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class CellError(InputError):
    """A cell that cannot be read. Whoever knows its place puts that in front of the message."""


def unpadded(text: str) -> str:
    return text.strip(_PADDING)


def option(name: str, value: str) -> str:
    """An option as it is spelt on the command line and in Python."""
    return f"--{name} {value if value.isalnum() else repr(value)} (in Python, {name}={value!r})"


def missing_codes(options: ReadOptions) -> tuple[frozenset[str], tuple[float, ...]]:
    """The user's own spellings of missing, and the values of those that are numbers."""
    texts = [unpadded(str(code)) for code in options.na]
    numbers = [spelling.read_number(text) or spelling.read_number(text, ",") for text in texts]
    return frozenset(texts), tuple(number[0] for number in numbers if number)


class CellReader:
    """Reads the text cells of one column. With `doubt_point`, '1.234' does not prove a decimal point."""

    has_types = False
    """Whether the input could have held numbers as numbers, so that '1', '2' were made text on purpose."""

    def __init__(self, name: str, role: Role, options: ReadOptions, scan: Scan, doubt_point: bool = False):
        self.name, self.role, self.options = name, role, options
        self.scan, self.doubt_point = scan, doubt_point
        self._missing_texts, self._missing_values = missing_codes(options)
        self._notes: dict[str, None] = {}
        self._currency = ""
        self._numeric_levels: set[str] = set()

    @property
    def notes(self) -> tuple[str, ...]:
        """How the cells were read, with {} in place of the column's name."""
        return tuple(self._notes)

    def read_list(self, cells: list[str | None], locate: Locate) -> Column:
        """The column that these cells spell."""
        mark = None if self.options.na else self.plain_mark()
        if mark is not None:
            texts = [cell or "" for cell in cells]
            if (mark or "." not in "".join(texts)) and (values := spelling.bare_numbers(texts, mark or ".")):
                return np.array(values)
        return self.read(encode(cells), locate)

    def read(self, cells: Categories, locate: Locate) -> Column:
        """As `read_list`, for coded cells. Each distinct cell is read once."""
        convert = self._level if self.kind == "text" else self.value
        results: list[object] = []
        try:
            for text in cells.levels:
                results.append(convert(text))
        except CellError as error:
            raise InputError(f"{locate(int(np.argmax(cells.codes == len(results))))}: {error}") from None
        if self.kind != "text":
            return np.array([*results, math.nan])[cells.codes]
        levels = {level: code for code, level in enumerate(dict.fromkeys(filter(None, results)))}
        codes = np.array([*(levels.get(level, -1) for level in results), -1], np.int32)
        return Categories(codes[cells.codes], tuple(map(str, levels)))

    def value(self, text: str) -> float:
        """One cell of a column of numbers or dates; NaN when missing."""
        text = unpadded(text)
        if self._is_code(text):
            return math.nan
        value = self._date(text) if self.kind == "date" else self._number(text)
        if value is not None:
            return value
        if spelling.is_missing(text):
            return math.nan
        remedy = f"If it means missing, pass {option('na', text[:60])}."
        if self.role == "any":
            remedy += f" If the column holds categories, write C({self._in_formula})."
        raise CellError(f"{text[:60]!r} in column {self.name!r} is not a {self.kind}. Correct it. {remedy}")

    # The kind

    @cached_property
    def head(self) -> list[str]:
        """The first filled cells."""
        first = list(islice(self.scan(""), HEAD_CELLS))
        if not self.options.na and " " not in "".join(first) and _are_bare(first):
            return first
        return list(islice(self._filled(r"\S"), HEAD_CELLS))

    @cached_property
    def kind(self) -> Literal["number", "date", "text"]:
        if self.has_types and self.role != "numeric" and self._all_digits():
            self._note("Read {} as categories: the cells are text, though all digits.")
            return "text"
        if self.role == "categorical":
            return "number" if self._all_exact_numbers() else "text"
        if _are_bare(self.head):
            return "number"
        counts = Counter(self.head)
        if counts and all(text.lower() in ("true", "false") for text in counts):
            return "text"
        numbers = [text for text in counts if spelling.is_number(text)]
        dates = [text for text in counts.keys() - numbers if spelling.is_date(text)]
        values = numbers + dates
        if (
            self.role == "numeric"
            or 4 * sum(counts[text] for text in values) >= len(self.head)
            or 2 * len(values) > len(counts)
            or _are_measurements(counts)
        ):
            if len(dates) <= len(numbers):
                return "number"
            self._note("Read {} as dates, counted in days since 1970.")
            return "date"
        return "text"

    def _all_digits(self) -> bool:
        is_whole = re.compile(r"-?\d+").fullmatch
        return bool(self.head) and all(map(is_whole, chain(self.head, self.scan(r"[^\d-]|\d-|-$"))))

    def _all_exact_numbers(self) -> bool:
        """Whether every cell is a number, and none an integer that float64 would round."""
        if not self.head and next(iter(self.scan(r"\S")), None) is not None:
            return False
        for cell in self.scan(r"[^\d\s]|\d{16}|\d\s+\d"):
            text = unpadded(cell)
            if text in spelling.MISSING_ANYWHERE or self._is_code(text):
                continue
            if re.fullmatch(r"[-+]?\d{16,}", text) or not (
                spelling.is_number(text) or set(text) <= {"-", "–"}
            ):
                return False
        return True

    def _filled(self, pattern: str) -> Iterable[str]:
        cells = map(unpadded, self.scan(pattern))
        return (text for text in cells if not self._is_code(text) and not spelling.is_missing(text))

    def _is_code(self, text: str) -> bool:
        """Whether the user said that this means missing."""
        if text in self._missing_texts or not self._missing_values:
            return text in self._missing_texts
        number = spelling.read_number(text, self.options.decimal or ".") or spelling.read_number(text, ",")
        return number is not None and number[0] in self._missing_values

    @property
    def _in_formula(self) -> str:
        return self.name if self.name.isidentifier() else f"`{self.name}`"

    # Numbers

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark, or None when no cell proves it."""
        mark = self.options.decimal or self._decimal_witness[0]
        if mark == ",":
            self._note("Read {} with a decimal comma.")
        return mark

    @cached_property
    def _decimal_witness(self) -> tuple[str | None, str]:
        doubt = self.doubt_point or any("," in text for text in self.head)
        for text in self._filled("[.,]"):
            if mark := spelling.decimal_shown(text):
                return mark, text
            if not doubt and "." in text and spelling.is_number(text):
                return ".", text
        return None, ""

    @cached_property
    def unit(self) -> str:
        """The first currency or percent sign among the first cells."""
        marked = (text for text in self.head if text.strip("-+.,0123456789"))
        numbers = (spelling.read_number(text) or spelling.read_number(text, ",") for text in marked)
        unit = next((number[1] for number in numbers if number and number[1]), "")
        if unit:
            self._note(f"Read {{}} without the {unit} signs.")
        return unit

    def plain_mark(self) -> str | None:
        """If the first cells are bare numbers, their decimal mark, or '' for whole numbers; else None."""
        return self._plain_mark if self._plain_mark != "" else vars(self).get("decimal") or ""

    @cached_property
    def _plain_mark(self) -> str | None:
        marks = set("".join(self.head)).difference("-+0123456789eE")
        if self.role == "categorical" or self.kind != "number":
            return None
        return "" if not marks else self.decimal if marks == {self.decimal} else None

    def _number(self, text: str) -> float | None:
        decimal = self.decimal if "." in text or "," in text else "."
        number = spelling.read_number(text, decimal or ".")
        if number is None:
            if spelling.is_number(text):
                rival = "the decimal option" if self.options.decimal else repr(self._decimal_witness[1])
                raise CellError(
                    f"{text!r} in column {self.name!r} has another decimal mark than {rival}. "
                    "Make them alike."
                )
            return None
        if decimal is None:
            mark, other = (",", ".") if "," in text else (".", ",")
            raise CellError(
                f"{text!r} in column {self.name!r} is ambiguous: {mark!r} may mark decimals or thousands. "
                f"Pass {option('decimal', mark)} for decimals, or {other!r} for thousands."
            )
        value, unit = number
        if value in self._missing_values:
            return math.nan
        if unit != self.unit and value != 0:
            self._currency = self._currency or self.unit or unit
            if {unit, self.unit} & {"%", "‰"} or unit not in ("", self._currency):
                usual = self.unit or ("no" if unit == self._currency else self._currency)
                raise CellError(
                    f"{text!r} in column {self.name!r} is in another unit than other cells, which have "
                    f"{usual} signs. Make them alike."
                )
        return value

    # Dates

    @cached_property
    def _order(self) -> str | None:
        """The order of day and month, from the first date that can be read in one way only."""
        order = self.options.dates
        for text in () if order else self._filled(r"^\D*\d\d?[-/. ]+\d\d?[-/. ]"):
            if re.match(r"\d\d-\d\d-\d\d(?!\d)", text):
                break  # the year may be first or last
            possible = [order for order in ("dmy", "mdy") if spelling.read_date(text, order) is not None]
            if len(possible) == 1:
                order = possible[0]
                break
        if order:
            self._note(f"Read the dates in {{}} with the {_ORDERS[order]}.")
        return order

    def _date(self, text: str) -> float | None:
        if self.options.dates:
            return spelling.read_date(text, self.options.dates)
        day_first = spelling.read_date(text, "dmy")
        if text[:4].isdigit() or day_first == spelling.read_date(text, "mdy"):
            return day_first
        if self._order is None:
            raise CellError(
                f"The date {text!r} in column {self.name!r} is ambiguous, and no other settles it. "
                f"Pass {option('dates', 'dmy')} if the day comes first, mdy if the month does, or ymd."
            )
        value = spelling.read_date(text, self._order)
        if value is None:
            raise CellError(
                f"The date {text!r} in column {self.name!r} is not {_ORDERS[self._order]}, "
                "as earlier ones are. Make them alike."
            )
        return value

    # Categories

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Each level's spelling by its folded case: the commonest in the head, else the first met."""
        return {text.casefold(): _composed(text) for text, _ in reversed(Counter(self.head).most_common())}

    def _level(self, text: str) -> str | None:
        text = _composed(unpadded(text)).replace("\r\n", "\n")
        if not text or self._is_code(text):
            return None
        if text == "NA" and self.head and all(re.fullmatch("[A-Z]{2}", code) for code in self.head):
            self._note("In {}, read 'NA' as a code like the others; --na NA makes it missing.")
        elif text in spelling.MISSING_ANYWHERE:
            self._note(f"In {{}}, read {text!r} as missing, not as a category.")
            return None
        self._count_level(text)
        usual = self._spellings.setdefault(folded := text.casefold(), text)
        if usual == text:
            return text
        pair = listing(sorted([repr(usual), repr(text)]))
        if self.role == "categorical":
            self._note(f"In {{}}, {pair} differ only in case, and were kept apart.")
            return text
        if folded != "no" and (
            len(folded) < 3 or len(set(folded)) < 2 or (_is_mixed(text) and _is_mixed(usual))
        ):
            raise CellError(  # as with the genotypes AA and Aa, or mPa and MPa, case may be the whole meaning
                f"{pair} in column {self.name!r} differ only in case. "
                f"Spell them alike, or write C({self._in_formula}) to keep them apart."
            )
        self._note(f"In {{}}, read {pair} as one category; C({self._in_formula}) keeps them apart.")
        return usual

    def _count_level(self, text: str) -> None:
        """Words at the top of a sorted column, such as '<LOD', must not make categories of its numbers."""
        if (
            self.role == "any"
            and not self.head[0].lstrip("-").isdigit()
            and text[-1].isdigit()
            and spelling.is_value(text)
        ):
            self._numeric_levels.add(text)
            if len(self._numeric_levels) > max(_FEW_LEVELS, len(self._spellings) - len(self._numeric_levels)):
                raise CellError(
                    f"Column {self.name!r} holds numbers such as {text!r}, but starts with words such as "
                    f"{self.head[0]!r}. Correct the words, or pass {option('na', self.head[0])}. "
                    f"If the column holds categories, write C({self._in_formula})."
                )

    def _note(self, sentence: str) -> None:
        if len(self._notes) < 6:
            self._notes[sentence] = None


def _are_bare(cells: list[str]) -> bool:
    return bool(spelling.bare_numbers(cells) or spelling.bare_numbers(cells, ","))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _is_mixed(text: str) -> bool:
    return text not in (text.lower(), text.upper(), text.title(), text.capitalize())


def _are_measurements(cells: Iterable[str]) -> bool:
    """Whether these are many numbers with one unit, such as '12.5 kg', which nobody means as categories."""
    units = Counter(found[1] for text in cells if (found := re.fullmatch(r"[-+]?[\d.,]+ ?(\D{1,8})", text)))
    return any(count > _FEW_LEVELS for count in units.values())


def encode(cells: Sequence[str | None]) -> Categories:
    """Cells as codes into their distinct texts, in order of appearance."""
    levels = dict.fromkeys(cells)
    levels.pop(None, None)
    codes: dict[str | None, int] = {text: code for code, text in enumerate(levels)}
    codes[None] = -1
    return Categories(
        np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), tuple(map(str, levels))
    )
