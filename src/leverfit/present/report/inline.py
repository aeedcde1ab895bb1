"""A drawing as SVG that sits in a page, and takes the page's font and its light or dark colours."""

import io
import re
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import rc_context

from leverfit.present.plots import canvas

_INCHES = (3.25, 2.8)
_THEMED = {
    canvas.INK: "ink",
    canvas.SOFT: "soft",
    canvas.RULE: "rule",
    canvas.GRID: "grid",
    canvas.PAPER: "card",
}
_COLOUR = re.compile("|".join(_THEMED))
_FONT_FAMILY = re.compile(r"font-family: [^;]*;? ?")


def inline_svg(drawing: canvas.Drawing, place: int) -> Markup:
    """`place` keeps the ids of one drawing apart from another's."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": str(place), "svg.image_inline": True}):
        canvas.compose([drawing], inches=_INCHES).savefig(
            source := io.StringIO(), format="svg", dpi=200, transparent=True
        )
    root = ElementTree.fromstring(source.getvalue())
    for element in root.iter():
        # A page's parser knows SVG without its namespaces.
        element.tag = _local(element.tag)
        element.attrib = {_local(name): value for name, value in element.items()}
        element[:] = [child for child in element if _local(child.tag) not in ("metadata", "style")]
        if element.tag == "g":
            element.attrib.pop("id", None)
        if style := element.get("style"):
            element.set(
                "style", _COLOUR.sub(lambda match: f"var(--{_THEMED[match[0]]})", _FONT_FAMILY.sub("", style))
            )
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": drawing.title}
    return Markup(re.sub(r">\s+<", "><", ElementTree.tostring(root, "unicode")))


def _local(name: str) -> str:
    return name.rpartition("}")[2]
