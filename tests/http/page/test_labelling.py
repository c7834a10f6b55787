"""No label is lost, given to the wrong message, or taken back by the wrong undo."""

import pytest
from playwright.sync_api import expect

from streamnb.errors import UnavailableError
from tests.http.page.using import (
    COPIES,
    PHONE,
    at,
    look_again,
    outcome,
    paused,
    press,
    queued,
    showing,
)


def test_keys_label_skip_and_undo(site, visit):
    first, second, third = queued(site)
    digest = site.get("status")["digest"]
    page = visit(site.url)
    showing(page, first)
    page.get_by_label("Labelling as").press_sequentially("sue h")  # typing is not labelling
    page.keyboard.press("Enter")
    press(page, "Control+h")
    for id, key in ((first, "s"), (second, "k"), (third, "h")):
        showing(page, id)
        press(page, key)
    expect(page.get_by_text("1 message waits, which you have skipped")).to_be_visible()
    assert site.standing() == {first: ("spam", "review:sue h"), third: ("ham", "review:sue h")}
    for id, left in ((third, {first}), (second, {first}), (first, set())):
        press(page, "u")
        showing(page, id)
        assert site.standing().keys() == left
    assert site.get("status")["digest"] == digest
    expect(page.locator("#waiting")).to_have_text("3")
    page.keyboard.press("ArrowDown")
    showing(page, second)


def test_an_undo_takes_back_its_own_action_alone_even_after_a_reload(site, visit):
    first, _, _ = queued(site)
    press(a := visit(site.url, at("message", id=first)), "s")
    outcome(a, "Labelled")
    press(b := visit(site.url, at("message", id=first)), "h")
    outcome(b, "Labelled")
    expect(b.locator(".remark")).to_have_text("Replaced: it replaces spam from manual")
    b.reload()
    press(b, "u")
    outcome(b, "Took back 1 label; 1 other label stands now")
    assert site.standing() == {first: ("spam", "manual")}
    press(b, "s")
    outcome(b, "Nothing changed: it is already labelled spam")
    press(a, "u")
    outcome(a, "Took back 1 label")
    assert site.standing() == {first: ("spam", "manual")}


def test_any_one_label_is_taken_back_from_the_messages_own_view(site, visit):
    site.post("labels", [{"id": "a", "text": "hello", "label": x, "source": "bob"} for x in ("ham", "spam")])
    page = visit(site.url, at("message", id="a"))
    for answer, left in (("Cancel", 2), ("Take it back", 1)):
        page.get_by_role("button", name="Take back…").first.click()
        page.get_by_role("dialog").get_by_role("button", name=answer).click()
        expect(page.locator(".given li")).to_have_count(left)
        showing(page, "a")
    assert site.standing() == {"a": ("ham", "bob")}


def test_two_moderators_are_given_different_messages(site, visit):
    first, second, third = queued(site)
    showing(a := visit(site.url), first)
    showing(b := visit(site.url), second)
    press(a, "s")
    showing(a, third)
    press(b, "h")
    expect(b.get_by_text("1 message waits, which you have skipped or another moderator")).to_be_visible()
    with a.expect_response("**/v1/review"):
        a.get_by_role("link", name="Dashboard").click()
    look_again(b)
    showing(b, third)


def test_a_message_that_another_labels_meanwhile_is_marked_and_not_taken_away(site, visit):
    first, _, _ = queued(site)
    showing(page := visit(site.url), first)
    site.post("labels", {"id": first, "label": "ham", "source": "bob"})
    look_again(page)
    expect(page.locator("#taken")).to_contain_text("Meanwhile bob has labelled this message ham")
    showing(page, first)


def test_keys_pressed_while_saving_label_nothing(site, visit):
    first, second, _ = queued(site)
    showing(page := visit(site.url), first)
    with paused(site, "_submit"):
        press(page, "s")
        expect(page.locator("#outcome")).to_contain_text("Saving…")
        expect(page.get_by_role("button", name="spam S")).to_be_disabled()
        page.keyboard.type("sshku")
    showing(page, second)
    press(page, "k")
    outcome(page, f"Skipped {second}")
    assert site.standing() == {first: ("spam", "review")}


def test_a_double_click_a_quick_second_key_and_a_held_key_label_once(site, visit):
    first, second, third = queued(site)
    showing(page := visit(site.url), first)
    spam = page.get_by_role("button", name="spam S")
    expect(spam).to_be_enabled()
    page.clock.install(time=0)
    page.clock.pause_at(3600)  # a time that it cannot have passed yet
    page.keyboard.down("s")
    showing(page, second)
    page.keyboard.press("h")  # no time has passed since the message appeared
    page.clock.resume()
    expect(spam).to_be_enabled()
    page.keyboard.down("s")
    spam.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.keyboard.press("ArrowDown")
    showing(page, third)
    assert site.standing().keys() == {first}


def test_a_label_that_fails_is_called_not_saved_until_it_is(site, visit):
    def fail(records):
        raise UnavailableError("the broker is down")

    first, second, _ = queued(site)
    showing(page := visit(site.url), first)
    with paused(site, "_submit", then=fail):
        press(page, "s")
    expect(page.locator("#problem")).to_contain_text(
        f"spam for {first} got no receipt, so count it as not saved"
    )
    expect(page.locator("#problem")).to_contain_text("the broker is down")
    with page.expect_response("**/v1/review"):
        look_again(page)
    expect(page.locator("#problem")).to_be_visible()
    press(page, "h")
    showing(page, second)
    expect(page.locator("#problem")).to_be_hidden()
    assert site.standing() == {first: ("ham", "review")}


@pytest.mark.parametrize("reload", [False, True])
def test_after_a_lost_answer_undo_takes_back_that_very_label(site, visit, reload):
    first, second, _ = queued(site)
    page = visit(site.url)
    press(page, "s")
    showing(page, second)
    page.route("**/v1/labels", lambda route: route.fetch() and route.abort())
    press(page, "h")
    expect(page.locator("#problem")).to_be_visible()
    if reload:
        page.reload()
    expect(page.locator("#problem")).to_contain_text(f"ham for {second} got no receipt")
    assert site.standing().keys() == {first, second}
    press(page, "u")
    outcome(page, "Took back 1 label")
    showing(page, second)
    assert site.standing().keys() == {first}


def test_the_button_says_how_many_messages_it_labels(site, visit):
    # Each has its own link, so a label on one decides no other.
    queued(site, [f"{text} https://pay{n}.example" for n, text in enumerate(COPIES)])
    page = visit(site.url, **PHONE)
    expect(spam := page.get_by_role("button", name="spam × 3")).to_be_in_viewport(ratio=1)
    spam.tap()
    outcome(page, "3 messages")
    assert len(site.standing()) == 3
    page.get_by_role("button", name="Undo").tap()
    page.get_by_label("Label its 2 near-copies too").tap()
    page.get_by_role("button", name="ham", exact=True).tap()
    expect(page.get_by_label("Label its 1 near-copy too")).to_be_checked()
    assert list(site.standing().values()) == [("ham", "review")]
