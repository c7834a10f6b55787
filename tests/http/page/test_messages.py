"""Searching, recent rejections, waves, and all that one sender posted."""

import pytest
from playwright.sync_api import expect

from streamnb.settings import Settings
from tests import synthetic
from tests.http.page.using import (
    MARKUP,
    at,
    look_again,
    no_markup_was_rendered,
    outcome,
    press,
    queued,
    showing,
    tab,
)
from tests.http.running import ids

OFFER = "Cheap viewers for your stream at boost-{}.example, the first thousand are on us #{}"


def listed(page):
    return page.locator("#found .excerpt")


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
