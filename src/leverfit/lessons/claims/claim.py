"""One claim of a lesson: a sentence that holds the figures just computed, and whether they are as taught."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Claim:
    topic: str
    statement: str
    passed: bool


class Figures:
    """Formats computed values for a sentence, and keeps track of whether all came out as expected."""

    def __init__(self, topic: str) -> None:
        self.topic, self.passed = topic, True

    def __call__(self, value: Any, taught: str) -> str:
        """`value`, rounded as the figure `taught` is. Where they differ, both are shown."""
        digits, exponent, _ = taught.partition("e")
        shown = f"{float(value):z,.{len(digits.partition('.')[2])}{exponent or 'f'}}"
        self.require(shown == taught)
        return shown if shown == taught else f"{shown} (not {taught})"

    def under(self, errors: Any, bound: float) -> str:
        """The largest of `errors`, which rounding alone should explain."""
        largest = float(np.max(np.abs(errors)))
        self.require(largest < bound)
        return f"{largest:.0e}" if largest else "0"

    def undefined(self, *values: float) -> str:
        self.require(all(map(math.isnan, values)))
        return "undefined" if all(map(math.isnan, values)) else f"{values}"

    def require(self, *conditions: Any) -> None:
        self.passed &= all(np.all(condition) for condition in conditions)

    def claim(self, statement: str) -> Claim:
        return Claim(self.topic, statement, self.passed)
