"""docs/commands.md is written from the commands' help."""

from tests.command_reference import PAGE, page


def test_the_reference_is_current():
    assert PAGE.read_text() == page(), "docs/commands.md is out of date: run `make reference`"


def test_a_shared_option_stands_once_with_its_default_and_variable():
    [row] = [line for line in page().splitlines() if line.startswith("| `--hold-hours")]
    assert row.endswith("| 72 | `STREAMNB_HOLD_HOURS` |")
