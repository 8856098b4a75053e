"""The manual's links lead somewhere, and its commands are ones that the command line takes."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from foldline_services.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "libs/foldline/weights/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links():
    for page in PAGES:
        for link in re.findall(r"]\((?!https?:)(.*?)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            assert (target := page.parent / name if name else page).exists(), (page.name, link)
            assert not anchor or anchor in list_anchors(target), (page.name, link)


def list_commands():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
            yield from re.findall(r"(?m)^(?:\.venv/bin/)?foldline ([^#&>\[\n]+)", block.replace("\\\n", " "))


@pytest.mark.parametrize("line", sorted({*map(str.strip, list_commands())}))
def test_commands(line):
    command, words = get_command(app), shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("foldline", words)  # raises for an unknown option, or a missing argument
    assert command.callback
