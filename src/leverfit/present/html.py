"""A document as an HTML fragment, with all text escaped."""

from collections.abc import Sequence
from html import escape

from leverfit.present.document import Document, Grid, Heading, Item, Paragraph, Part


def as_html(document: Document) -> str:
    # The classes keep a notebook from typesetting a name that holds dollar signs.
    return f'<div class="leverfit tex2jax_ignore mathjax_ignore">{"".join(map(_element, document))}</div>'


def _element(part: Part) -> str:
    match part:
        case Heading(text):
            return f"<h3>{escape(text)}</h3>"
        case Paragraph(text):
            return f"<p>{escape(text)}</p>"
        case Item(marker, text, command):
            code = f"<pre><code>{escape(command)}</code></pre>" if command else ""
            return f'<p class="item"><b>{escape(marker)}</b> {escape(text)}</p>{code}'
        case Grid(header, rows, left):
            body = "".join(_row(row, "td", left) for row in rows)
            return f"<table><thead>{_row(header, 'th', left)}</thead><tbody>{body}</tbody></table>"


def _row(cells: Sequence[str], tag: str, left: tuple[int, ...]) -> str:
    marked = (
        f'<{tag} style="text-align:{"left" if at in left else "right"}">{escape(cell)}</{tag}>'
        for at, cell in enumerate(cells)
    )
    return f"<tr>{''.join(marked)}</tr>"
