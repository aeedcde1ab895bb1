"""Reading a column's numbers, dates or times, all in the style that its own cells prove."""

import math
import re
from functools import cached_property

from leverfit.data.cells import spelling
from leverfit.data.cells.textual import CellError, TextColumn, option

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class NumberReader:
    def __init__(self, column: TextColumn):
        self.column, self._currency = column, ""

    @property
    def is_unsettled(self) -> bool:
        return vars(self).get("decimal", "") is None

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark, or None when no cell proves it."""
        mark = self.column.options.decimal or self._decimal_witness[0]
        if mark == ",":
            self.column.note("Read {} with a decimal comma.")
        return mark

    @cached_property
    def _decimal_witness(self) -> tuple[str | None, str]:
        doubt = self.column.doubt_point or any("," in text for text in self.column.head)
        for text in self.column.filled("[.,]"):
            if mark := spelling.decimal_shown(text):
                return mark, text
            if not doubt and "." in text and spelling.is_number(text):
                return ".", text
        return None, ""

    @cached_property
    def unit(self) -> str:
        """The first currency or percent sign among the first cells."""
        marked = (text for text in self.column.head if text.strip("-+.,0123456789"))
        numbers = (spelling.read_number(text) or spelling.read_number(text, ",") for text in marked)
        unit = next((number[1] for number in numbers if number and number[1]), "")
        if unit:
            self.column.note(f"Read {{}} without the {unit} signs.")
        return unit

    def plain_mark(self) -> str | None:
        """If the first cells are bare numbers, their decimal mark, or '' for whole numbers; else None."""
        return self._plain_mark if self._plain_mark != "" else vars(self).get("decimal") or ""

    @cached_property
    def _plain_mark(self) -> str | None:
        marks = set("".join(self.column.head)).difference("-+0123456789eE")
        return "" if not marks else self.decimal if marks == {self.decimal} else None

    def read(self, text: str) -> float | None:
        """The value, or None if this is no number."""
        decimal = self.decimal if "." in text or "," in text else "."
        number = spelling.read_number(text, decimal or ".")
        if number is None:
            if spelling.is_number(text):
                rival = (
                    "the decimal option" if self.column.options.decimal else repr(self._decimal_witness[1])
                )
                raise CellError(
                    f"{text!r} in column {self.column.name!r} has another decimal mark than {rival}. "
                    "Make them alike."
                )
            return None
        if decimal is None:
            mark, other = (",", ".") if "," in text else (".", ",")
            raise CellError(
                f"{text!r} in column {self.column.name!r} is ambiguous: {mark!r} may mark decimals or "
                f"thousands. Pass {option('decimal', mark)} for decimals, or {other!r} for thousands."
            )
        value, unit = number
        if value in self.column.missing_values:
            return math.nan
        if unit != self.unit and value != 0:
            self._currency = self._currency or self.unit or unit
            if {unit, self.unit} & {"%", "‰"} or unit not in ("", self._currency):
                usual = self.unit or ("no" if unit == self._currency else self._currency)
                raise CellError(
                    f"{text!r} in column {self.column.name!r} is in another unit than other cells, "
                    f"which have {usual} signs. Make them alike."
                )
        return value


class TimeReader:
    def __init__(self, column: TextColumn):
        self.column = column

    @cached_property
    def _rival(self) -> str | None:
        """A cell which suggests that 25:30 is minutes and seconds: it has seconds, or is past any clock."""
        pattern = r":\d\d[:.,]\d|^\s*-?(2[5-9]|[3-9]\d|\d{3,}):"
        return next(iter(self.column.filled(pattern)), None)

    def read(self, text: str) -> float | None:
        """Days, or None if this is no time."""
        value = spelling.read_time(text)
        if value is not None and re.fullmatch(r"-?\d+:\d\d", text):
            if self._rival:
                raise CellError(
                    f"{text!r} in column {self.column.name!r} may be hours and minutes, or minutes and "
                    f"seconds (the column also holds {self._rival!r}). Write it as {text}:00 or 0:{text}. "
                    f"If the column holds categories, write C({self.column.in_formula})."
                )
            self.column.note(
                "In {}, read cells such as 5:30 as hours and minutes; C() makes them categories."
            )
        return value


class DateReader:
    def __init__(self, column: TextColumn):
        self.column = column

    @property
    def is_unsettled(self) -> bool:
        return vars(self).get("_order", "") is None

    @cached_property
    def _order(self) -> str | None:
        """The order of day and month, from the first date that can be read in one way only."""
        order = self.column.options.dates
        for text in () if order else self.column.filled(r"^\D*\d\d?[-/. ]+\d\d?[-/. ]"):
            if re.match(r"\d\d-\d\d-\d\d(?!\d)", text):
                break  # the year may be first or last
            possible = [order for order in ("dmy", "mdy") if spelling.read_date(text, order) is not None]
            if len(possible) == 1:
                order = possible[0]
                break
        if order:
            self.column.note(f"Read the dates in {{}} with the {_ORDERS[order]}.")
        return order

    def read(self, text: str) -> float | None:
        """Days since 1970, or None if this is no date."""
        if self.column.options.dates:
            return spelling.read_date(text, self.column.options.dates)
        day_first = spelling.read_date(text, "dmy")
        if text[:4].isdigit() or day_first == spelling.read_date(text, "mdy"):
            return day_first
        if self._order is None:
            raise CellError(
                f"The date {text!r} in column {self.column.name!r} is ambiguous, and no other settles it. "
                f"Pass {option('dates', 'dmy')} if the day comes first, mdy if the month does, or ymd."
            )
        value = spelling.read_date(text, self._order)
        if value is None:
            raise CellError(
                f"The date {text!r} in column {self.column.name!r} is not {_ORDERS[self._order]}, "
                "as earlier ones are. Make them alike."
            )
        return value
