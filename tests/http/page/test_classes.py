"""With many classes, what is typed is a name."""

import pytest
from playwright.sync_api import expect

from tests.http.page.using import (
    COPIES,
    MARKUP,
    no_markup_was_rendered,
    outcome,
    paused,
    press,
    queued,
    showing,
)

NAMES = ["urgent", "kudos", "account", "claims", "legal", "tier1", "1st line", "/arts/music"]


@pytest.fixture
def site(serve):
    site = serve(model={"multiclass": True})
    site.post("labels", [{"id": name, "text": f"about {name}", "label": name} for name in NAMES])
    return site


def type_name(page, name):
    expect(page.locator("#skip")).to_be_enabled()
    page.keyboard.type(name)


def test_a_name_is_text_whatever_it_begins_with(site, visit):
    waiting = queued(site, ["one", "two", "three", "four", "five", "six", "seven", "eight"])
    page = visit(site.url)
    for id, name in zip(waiting, NAMES, strict=True):
        showing(page, id)
        type_name(page, name)
        expect(page.get_by_label("Another label")).to_have_value(name)
        page.keyboard.press("Enter")
    outcome(page, f"Labelled {waiting[-1]}")
    assert [site.standing()[id][0] for id in waiting] == NAMES


def test_a_name_that_is_begun_while_saving_stays_whole_and_waits_for_enter(site, visit):
    first, second = queued(site, ["one", "two"])
    showing(page := visit(site.url), first)
    with paused(site, "_submit"):
        press(page, "Alt+1")
        expect(page.locator("#outcome")).to_contain_text("Saving…")
        page.keyboard.type("tier1\n")
    showing(page, second)
    expect(page.get_by_label("Another label")).to_have_value("tier1")
    assert second not in site.standing()
    press(page, "Enter")
    outcome(page, f"Labelled {second} tier1")


@pytest.mark.parametrize(
    ("platform", "shown", "held"), [("Linux", "Alt", "Alt"), ("MacIntel", "Ctrl", "Control")]
)
def test_the_hints_show_keys_that_work_even_in_the_field(site, visit, platform, shown, held):
    site.post("score", [{"id": f"c{n}", "text": text, "sender": "eve"} for n, text in enumerate(COPIES)])
    page = visit(site.url)
    page.add_init_script(f"Object.defineProperty(navigator, 'platform', {{ value: '{platform}' }})")
    page.reload()
    digits = range(1, len(site.get("review")["items"][0]["verdict"]["probabilities"]) + 1)
    expect(page.locator("#workplace kbd")).to_have_text([f"{shown}+{key}" for key in (*"AC", *digits, *"KU")])
    press(page, "x")
    page.keyboard.press(f"{held}+c")
    expect(page.get_by_label("near-copies too")).not_to_be_checked()
    expect(page.get_by_label("Another label")).to_have_value("")
    second = page.locator("#choices bdi").nth(1).text_content()
    for key, words in (("2", second), ("u", "Took back 1 label"), ("k", "Skipped"), ("u", "Brought back")):
        expect(page.locator("#undo" if key == "u" else "#skip")).to_be_enabled()
        page.keyboard.press(f"{held}+{key}")
        outcome(page, words)
    page.keyboard.press(f"{held}+a")
    expect(page.locator("#found")).to_contain_text("From eve")


def test_a_new_class_is_asked_about(site, visit):
    names = queued(site, ["where is my invoice", "天气怎么样", "reset my password"])
    showing(page := visit(site.url), names[0])
    type_name(page, "urgant\n")
    expect(page.get_by_role("dialog")).to_contain_text("No message has the label “urgant” yet")
    page.keyboard.press("Enter")
    answers = ("Use “urgent”", "Use “urgent”", "Make the")
    for id, typed, answer in zip(names, ("urgant", "Urgent ", MARKUP), answers, strict=True):
        showing(page, id)
        type_name(page, f"{typed}\n")
        no_markup_was_rendered(page)
        page.get_by_role("button", name=answer).click()
    outcome(page, names[2])
    assert [site.standing()[id][0] for id in names] == ["urgent", "urgent", MARKUP]
