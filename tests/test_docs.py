"""The manual keeps up with the product."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

import streamnb

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTION = re.compile(r"--[a-z][a-z-]*")


def test_every_option_that_the_manual_names_exists():
    """tests/cli/test_reference.py holds the page of commands equal to the code."""
    about_other_programs = ("benchmarks.md", "contributing.md")
    prose = "".join(page.read_text() for page in PAGES if page.name not in about_other_programs)
    uses = re.findall(r"`--[^`]*|\bstreamnb [a-z]+ [^`|\n]*", prose.replace("\\\n", ""))
    named = set(OPTION.findall(" ".join(uses)))
    assert "--reviewer-url" in named
    assert named - set(OPTION.findall((ROOT / "docs/commands.md").read_text())) == set()


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_the_public_api_is_the_one_that_is_listed():
    section = (ROOT / "docs/records.md").read_text().partition("The public names are")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"`([A-Z]\w+)`", section)) == streamnb.__all__
    assert [getattr(streamnb, name).__name__ for name in streamnb.__all__] == streamnb.__all__


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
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
