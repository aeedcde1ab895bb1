"""`leverfit lesson`: the two interactive lessons."""

import click

from leverfit.cli.explore import serving_options


@click.command("lesson", short_help="Learn least squares and influence by dragging a line.")
@serving_options
def command(port: int, browser: bool) -> None:
    """Open two interactive lessons: the least-squares line, and influential points.

    The pages are served on this machine only, until you press Ctrl-C.

    \b
    Examples:
      leverfit lesson
      leverfit lesson --port 8050 --no-browser
    """
    from leverfit.web.lessons.pages import answer, pages
    from leverfit.web.server import Server

    Server(pages(), answer, port).run(browser=browser)
