"""The manual's examples run, its links resolve, and the README's verdict is the real one."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from leverfit.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, scratch):
    namespace = {}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            if line.startswith("leverfit "):
                done = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                assert done.exit_code in ((0, 1) if "--strict" in line else (0,)), f"{line}\n{done.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_readme_shows_the_real_verdict(scratch):
    command, shown = next(code for language, code in blocks(PAGES[0]) if language == "console").split("\n", 1)
    printed = CliRunner().invoke(main, shlex.split(command)[2:]).stdout
    assert shown.removesuffix("...\n").strip() in printed
