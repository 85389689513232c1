"""The docs' examples run, and their tables match the code."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from graphs import ROOT, SAMPLES

from tfinspect import program
from tfinspect.backends.findings import LEVELS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
KINDS = {"console": "", "shell-session": " --format table"}  # what a pipe gets, and what a terminal shows


def blocks(language):
    found = [
        (page.name, re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)) for page in PAGES
    ]
    return [pytest.param(block, id=f"{name}-{n}") for name, each in found for n, block in enumerate(each)]


@pytest.fixture(autouse=True)
def samples(scratch_folder, monkeypatch):
    shutil.copytree(SAMPLES, ".", dirs_exist_ok=True)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("block", "flags"),
    [pytest.param(*each.values, flags, id=each.id + flags) for kind, flags in KINDS.items() for each in blocks(kind)],
)
def test_shell_examples(block, flags):
    """A line after a command is a line of its output, where … stands for anything."""
    for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
        command, *shown = example.splitlines()
        command = re.sub(r" *(#|$)", rf"{flags} \1", command, count=1)
        done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == ("# exits 1" in command), done.stderr
        for line in shown:
            assert re.search("^" + ".*".join(map(re.escape, line.split("…"))) + r"\s*$", done.stdout, re.M), done.stdout


@pytest.mark.parametrize("block", blocks("python"))
def test_python_examples(block):
    assert "assert " in block
    exec(block, {})


@pytest.mark.parametrize("command", [each for each in program.commands() if each.columns], ids=lambda each: each.name)
def test_the_first_example_in_each_help_text(run, command):
    shutil.copy("digits.pb", "other.pb")
    words = command.examples[0].replace("MODEL", "digits.pb").split()
    assert run(*words).status == 0
    assert f"tfinspect {command.examples[0]}" in run(command.name, "--help").out


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run: python scripts/reference.py"


def test_every_rule_is_documented_with_its_level():
    rows = re.findall(
        r"^\| (`.*`) \| (error|warning) \|", (ROOT / "docs/verdicts.md").read_text(encoding="utf-8"), re.M
    )
    assert {rule: level for cell, level in rows for rule in re.findall(r"`(.*?)`", cell)} == LEVELS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
