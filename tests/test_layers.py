"""Imports run one way, in the order that the data flows."""

import ast
from pathlib import Path

import pytest

import leverfit

PACKAGE = Path(leverfit.__file__).parent
LAYERS = ("data", "formula", "core", "diagnose", "stream", "sklearn", "lessons", "present", "web", "cli")


def height(module):
    top = module.removesuffix(".py")
    return LAYERS.index(top) if top in LAYERS else -1


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("leverfit"):
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


def test_no_module_imports_from_downstream():
    backwards = [
        (str(path), name)
        for path in PACKAGE.rglob("*.py")
        if path != PACKAGE / "__init__.py"
        for name in imported(path)
        if height(name) > height(path.relative_to(PACKAGE).parts[0])
    ]
    assert not backwards


@pytest.mark.parametrize("name", leverfit.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(leverfit, name).__doc__
