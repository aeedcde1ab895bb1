"""`leverfit audit`."""

from typing import Any

import click

from leverfit.cli.options import file_and_formula, fit_from, json_option, model_options, plot_option
from leverfit.cli.show import check_outputs, draw, progress_bar, put, rendered


@click.command("audit")
@file_and_formula
@click.option("--term", metavar="TERM", help="The coefficient that matters most, as the fit names it.")
@click.option("--html", metavar="FILE", help="Also write the verdict, tables and figures as one page.")
@click.option("--strict", is_flag=True, help="Exit with status 1 if a finding is serious.")
@click.option(
    "--drop-outliers", is_flag=True, help="Audit the fit without the rows that the verdict calls outliers."
)
@json_option
@plot_option
@model_options
def command(
    term: str | None,
    html: str | None,
    strict: bool,
    drop_outliers: bool,
    as_json: bool,
    plot: str | None,
    **given: Any,
) -> None:
    """Say what a fit rests on, and what to do next.

    \b
    Examples:
      leverfit audit stars.csv "light ~ temperature"
      leverfit audit trial.xlsx "profit ~ treated + age" --term treated --se HC3
      leverfit audit sales.csv "log(price) ~ ." --id name --html report.html --strict
    """
    from leverfit.diagnose.audit import audit

    check_outputs(given["file"], html, plot)
    with progress_bar():
        result = audit(fit_from(**given), term=term)
        if drop_outliers and len(result.outliers):
            result = audit(result.fit.without(result.outliers), term=term)
        text = rendered(result, as_json)
        draw(result, plot, result.fit.source.paths)
        if html:
            result.to_html(html)
    put(text)
    if strict and result.serious:
        click.get_current_context().exit(1)
