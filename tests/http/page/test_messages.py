"""Searching, recent rejections, waves, and all that one sender posted."""

import re

import pytest
from playwright.sync_api import expect

from streamnb.data.settings import Settings
from tests import synthetic
from tests.http.page.using import (
    MARKUP,
    OFFER,
    PHONE,
    at,
    listed,
    look_again,
    no_markup_was_rendered,
    outcome,
    press,
    queued,
    showing,
    tab,
)
from tests.http.running import ids


def test_rejections_are_listed_and_a_message_is_found_by_words_or_id_and_restored(trained, visit):
    texts = {
        "bad": "win free cash prize claim jackpot casino bonus now",
        "good": f"lunch by the xylophone {MARKUP}",
    }
    verdicts = trained.post("score", [{"id": id, "text": text} for id, text in texts.items()])
    assert [verdict["action"] == "reject" for verdict in verdicts] == [True, False]
    page = visit(trained.url, "/#messages")
    expect(listed(page)).to_have_text([texts["bad"]])
    page.keyboard.press("/")
    expect(page.get_by_label("Words, id")).to_be_focused()
    expect(listed(page)).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(listed(page)).to_have_count(200)
    for words, found in (("XYLO* lunch", "good"), ("bad", "bad")):
        page.get_by_label("Words, id").fill(words)
        page.keyboard.press("Enter")
        expect(listed(page)).to_have_text([texts[found]])
        no_markup_was_rendered(page)
    listed(page).click()
    press(page, "h")
    outcome(page, "Labelled bad ham")
    expect(page.locator(".facts")).to_contain_text(
        "as reject by its score, revised to accept by a moderator's label"
    )
    assert trained.get("dashboard")["overall"]["complaints"] == 1


@pytest.mark.parametrize("hosts", [1, 30])
def test_a_wave_is_one_item_at_the_top_and_one_press_pulls_every_copy(serve, visit, hosts):
    site = serve(Settings(hold_waves=True))
    first, _, _ = queued(site)
    showing(page := visit(site.url), first)
    copies = [{"id": f"w{n}", "text": OFFER.format(n % hosts, n), "sender": f"bot{n}"} for n in range(30)]
    site.post("score", copies)
    look_again(page)
    expect(page.locator("#queue-note")).to_contain_text("1 wave · 3 uncertain")
    press(page, "k")
    expect(page.locator("#wave")).to_contain_text("A wave: 30 copies from 30 senders")
    expect(page.locator("#items li").first).to_contain_text("wave ×30")
    page.get_by_role("link", name="See the copies").click()
    expect(listed(page)).to_have_count(30)
    page.go_back()
    page.get_by_role("button", name="spam × 30").click()
    outcome(page, "which decides its wave")
    assert len(site.standing()) == hosts
    tab(page, "Messages")
    expect(listed(page)).to_have_count(30)
    tab(page, "Review")
    press(page, "u")
    expect(page.get_by_role("button", name="spam × 30")).to_be_enabled()
    assert not site.standing()


@pytest.mark.parametrize(("hours", "left"), [(72, "72 h left"), (0.5, re.compile(r"(30|2\d) min left"))])
def test_the_queue_and_the_message_say_how_long_a_hold_has_left(serve, visit, hours, left):
    [id] = queued(site := serve(Settings(hold_hours=hours)), ["hello"])
    page = visit(site.url)
    for place in ("#items", "#hold"):
        expect(page.locator(f"{place} time")).to_have_text(left)
    site.post("labels", {"id": id, "label": "ham"})
    look_again(page)
    expect(page.locator("#hold")).to_have_count(0)


def test_the_reviews_left_today_are_counted_down_also_on_a_phone(serve, site, visit):
    on_autopilot = serve(Settings(autopilot=True, hold_waves=True, reviews_per_day=1))
    on_autopilot.post(
        "score", [{"id": f"w{n}", "text": OFFER.format(0, n), "sender": f"b{n}"} for n in range(9)]
    )
    page = visit(on_autopilot.url, **PHONE)
    expect(left := page.locator("#reviews-left")).to_have_text("1 review left today")
    expect(left).to_be_in_viewport()
    page.get_by_role("button", name="spam").tap()
    expect(left).to_contain_text("Today's reviews are done")
    expect((page := visit(site.url)).locator("#unready")).to_be_visible()
    expect(page.locator("#reviews-left")).to_be_hidden()


def test_a_moderator_takes_back_only_their_own_labels_and_only_an_admin_is_offered_erasure(site, visit):
    site.post("score", {"id": "a", "text": "hello", "tenant": "chess"})
    site.post("labels", {"id": "a", "label": "ham", "source": "bob"})
    root, mo = site.account("root", "admin"), site.account("mo", "moderator", "chess")
    page = visit(site.url, at("message", id="a"), token=mo.token)
    for take_back in (False, True):
        press(page, "s")
        outcome(page, "Labelled")
        expect(page.locator(".given li:has(button)")).to_contain_text(["spam by mo"])
        expect(page.locator(".given button")).to_have_count(1)
        if take_back:
            page.get_by_role("button", name="Take back…").click()
            page.get_by_role("button", name="Take it back").click()
        else:
            press(page, "u")
        outcome(page, "Took back 1 label")
    assert site.standing() == {"a": ("ham", "bob")}
    expect(page.get_by_role("link", name="Erase…")).to_have_count(0)
    page = visit(site.url, at("message", id="a"), token=root.token)
    expect(page.locator(".given button")).to_have_count(1)
    expect(page.get_by_role("link", name="Erase…")).to_have_attribute("href", "#erase?id=a&of=chess")


def test_one_key_shows_all_that_the_sender_posted_and_a_link_its_likes(site, visit):
    texts = [record["text"] for record in synthetic.labelled(3)]
    senders = ("Eve <eve@example.org>", "eve@example.org", "bob@example.org")
    names = ids(4)
    records = zip(names, texts, senders, strict=False)
    site.post("score", [{"id": id, "text": text, "sender": sender} for id, text, sender in records])
    site.post("score", {"id": names[3], "text": f"{texts[0]} again"})
    showing(page := visit(site.url, at("message", id=names[0])), names[0])
    page.keyboard.press("a")
    expect(listed(page)).to_have_text([texts[1], texts[0]])
    page.go_back()
    page.get_by_role("link", name="All like it").click()
    expect(listed(page)).to_have_text([f"{texts[0]} again"])
