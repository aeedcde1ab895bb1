"""`leverfit explore`: the explorer, on a file."""

from typing import Any

import click

from leverfit.cli.options import combined, file_and_formula, fit_from, model_options
from leverfit.cli.show import progress_bar

serving_options = combined(
    click.option(
        "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Any free one by default."
    ),
    click.option("--browser/--no-browser", default=True, help="Open the page, or only print its address."),
)


@click.command("explore", short_help="See a fit in linked plots, and leave rows out.")
@file_and_formula
@serving_options
@model_options
def command(port: int, browser: bool, **given: Any) -> None:
    """Open the fit of FORMULA to FILE in linked plots. Click or brush rows to see the fit without them.

    The page is served on this machine only, until you press Ctrl-C. FILE is never changed.

    \b
    Examples:
      leverfit explore stars.csv "light ~ temperature"
      leverfit explore savings.csv "sr ~ ." --id country --port 8050 --no-browser
    """
    from leverfit.web.explore import explore

    with progress_bar():
        fit = fit_from(**given)
    explore(fit, port=port, browser=browser)
