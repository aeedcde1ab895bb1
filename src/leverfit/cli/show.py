"""What commands put out: results on standard output, figures in files, progress on standard error."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from leverfit.output import check_target
from leverfit.progress import listening
from leverfit.result import Result
from leverfit.wording import printable

_PATIENCE = 1.0
"""Seconds of work before a progress bar appears."""


def rendered(result: Result, as_json: bool) -> str:
    """The text to print. Making it can take a pass over the data, so it belongs inside `progress_bar`."""
    return json.dumps(result.to_dict(), allow_nan=False) if as_json else str(result)


def check_outputs(file: str, *outputs: str | None) -> None:
    """Refuse an output path before the work rather than after it."""
    targets = [check_target(path, [Path(file)]) for path in outputs if path is not None]
    if len(set(targets)) < len(targets):
        raise click.UsageError("Two outputs have the same name.")


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the library's progress reports, if the work is long and someone is watching."""
    start, bar = time.monotonic(), None

    def listener(activity: str, share: float | None) -> None:
        nonlocal bar
        if bar is None and sys.stderr.isatty() and time.monotonic() - start > _PATIENCE:
            bar = stack.enter_context(_new_bar())
        if bar is not None:
            task = bar.tasks[0]
            task.total, task.finished_time = None if share is None else 1, None
            bar.update(task.id, description=printable(activity), completed=share or 0)

    with ExitStack() as stack, listening(listener):
        yield


def _new_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("")
    return bar
