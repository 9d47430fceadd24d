"""The manual's links, options and keys exist."""

import dataclasses
import re
from pathlib import Path

import pytest
import typer

from bmcad.cli import app
from bmcad.reporting.result import ExamResult, LesionResult, ResponseResult, TreatmentResult
from bmcad.tracking.findings import PlanFinding

ROOT = Path(__file__).parents[2]
each_page = pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda p: p.name)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_each_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_each_command_has_its_options(page):
    root = typer.main.get_command(app)
    for line in re.findall(r"(?m)(?:^|`)bmcad ([a-z][^`#\n]*)", page.read_text()):
        command, words = root, line.split()
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", line)) <= known, line


@pytest.mark.parametrize("result", [ExamResult, LesionResult, ResponseResult, TreatmentResult, PlanFinding])
def test_each_key_of_a_result_is_described(result):
    page = (ROOT / "docs/files.md").read_text()
    assert [one.name for one in dataclasses.fields(result) if f"`{one.name}`" not in page] == []
