"""`leverfit verify`."""

from typing import Any

import click
from click.core import ParameterSource

from leverfit.cli.options import fit_from, formula_argument, json_option, model_options, plot_option
from leverfit.cli.show import check_outputs, draw, progress_bar, put, rendered


@click.command("verify")
@click.argument("file", required=False)
@formula_argument("[FORMULA]")
@json_option
@plot_option
@model_options
@click.pass_context
def command(context: click.Context, as_json: bool, plot: str | None, **given: Any) -> None:
    """Prove a fit, or the lessons' claims.

    The fit of FORMULA to FILE is solved again by another method, and what must hold at the answer is
    checked. With no FILE, every claim in the two lessons is recomputed. The status is 1 if anything fails.

    \b
    Examples:
      leverfit verify stars.csv "light ~ temperature"
      leverfit verify
    """
    if given["file"] is None:
        for name in sorted({*given, "plot"} - {"file", "formula"}):
            if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"--{name} needs FILE and FORMULA.")
        from leverfit.lessons.claims import recompute

        with progress_bar("Recomputing the lessons' claims"):
            result: Any = recompute()
        text = rendered(result, as_json)
    else:
        from leverfit.diagnose.verify import verify

        check_outputs(given["file"], plot)
        with progress_bar():
            result = verify(fit_from(**given))
            text = rendered(result, as_json)
            draw(result, plot, result.fit.source.paths)
    put(text)
    context.exit(0 if result.passed else 1)
