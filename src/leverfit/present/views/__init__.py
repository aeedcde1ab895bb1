"""One module per kind of result, each with `describe(result) -> Document`."""

from importlib import import_module
from typing import Any

from leverfit.present.document import Document, Heading, Item


def describe(result: Any) -> Document:
    """A result in words and tables, followed by its notes."""
    document = import_module(f"{__name__}.{result.view}").describe(result)
    if result.notes:
        document += [Heading("Notes"), *(Item("-", note) for note in result.notes)]
    return document
