"""The manual keeps up with the product."""

import doctest
import importlib
import re
from pathlib import Path

import pytest
import typer

import streamnb
from streamnb.cli.application import application
from streamnb.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def test_every_command_and_option_is_documented():
    commands = typer.main.get_command(application(COMMANDS)).commands
    with_parts = [*commands.values(), *commands["user"].commands.values()]
    options = {name for command in with_parts for option in command.params for name in option.opts}
    assert [name for name in commands if f"`{name}" not in (ROOT / "docs/records.md").read_text()] == []
    assert sorted(name for name in options if name.startswith("--") and name not in MANUAL) == []


def test_the_public_api_is_the_one_that_is_listed():
    section = (ROOT / "docs/records.md").read_text().partition("The public names are")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"`([A-Z]\w+)`", section)) == streamnb.__all__
    assert [getattr(streamnb, name).__name__ for name in streamnb.__all__] == streamnb.__all__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("page", ["README.md", "docs/records.md"])
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(source, {}, page, page, 0))
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("module", ["streamnb.api", "streamnb.features.words"])
def test_docstring_examples_run(module):
    results = doctest.testmod(importlib.import_module(module))
    assert (results.failed, results.attempted > 0) == (0, True)


def test_the_demo_shows_learning_a_wave_and_revoking(capsys):
    importlib.import_module("examples.demo").main()
    shown = capsys.readouterr().out
    first, *_, last_of_stream, poisoned, revoked = map(int, re.findall(r"(\d+)/50 right", shown))
    assert first < 45 < last_of_stream
    assert poisoned < 25 < 45 < revoked
    assert "200 revisions" in shown
    assert "to the bit: True" in shown
