"""`leverfit fit`."""

from typing import Any

import click

from leverfit.cli.options import file_and_formula, fit_from, json_option, model_options, plot_option
from leverfit.cli.show import check_outputs, draw, progress_bar, put, rendered


@click.command("fit")
@file_and_formula
@json_option
@plot_option
@model_options
def command(as_json: bool, plot: str | None, **given: Any) -> None:
    """Fit FORMULA to FILE and print the coefficients.

    FILE is delimited text, Parquet or xlsx; - reads standard input.

    \b
    Examples:
      leverfit fit stars.csv "light ~ temperature"
      leverfit fit stars.csv "light ~ temperature" --drop 12,21,31,35
      leverfit fit air.csv 'log(ozone) ~ `wind speed` * season' --na=-200 --se HC3
    """
    check_outputs(given["file"], plot)
    with progress_bar():
        fit = fit_from(**given)
        text = rendered(fit, as_json)
        draw(fit, plot, fit.source.paths)
    put(text)
