"""People find their way: on day one, with the keyboard, with Back, and on a phone."""

import pytest
from playwright.sync_api import expect

from streamnb.data.document import HEAD_CHARS
from tests import synthetic
from tests.http.page.using import (
    PHONE,
    at,
    fits_the_screen,
    look_again,
    outcome,
    press,
    queued,
    showing,
    sign_in,
    tab,
)
from tests.http.running import TOKENS, ids


def test_an_empty_filter_is_taught_by_pasting_and_says_when_it_is_ready(site, visit):
    page = visit(site.url)
    expect(page.locator("#unready")).to_contain_text("10 more ham and 10 more spam")
    page.get_by_role("link", name="Paste a message and label it").click()
    page.get_by_label("Try a message").fill("win a free prize")
    expect(page.locator(".text")).to_have_text("win a free prize")
    assert (site.get("status")["remembered"], site.standing()) == (0, {})
    page.get_by_role("button", name="spam S").click()
    expect(page.locator("#unready")).to_contain_text("10 more ham and 9 more spam")

    site.post("labels", synthetic.labelled(9, 1, 1, "s") + synthetic.labelled(9, 1, 0, "h"))
    look_again(page)
    expect(page.locator("#unready")).to_contain_text("it needs 1 more ham.")
    page.get_by_label("Try a message").fill("From: ann@example.org\nSubject: Café at noon\n\nsee you there")
    page.get_by_label("It is a whole mail").check()
    expect(page.locator(".letter h1")).to_have_text("Café at noon")
    page.get_by_role("button", name="ham H").click()
    expect(page.locator("#news")).to_contain_text("The filter is ready")
    expect(page.locator("#unready")).to_be_hidden()


def test_it_asks_for_the_main_token_until_signing_out(serve, visit):
    site = serve(**TOKENS)
    first, _, _ = queued(site)
    page = visit(site.url)
    sign_in(page, "guess")
    expect(page.locator("#sign-in-problem")).to_contain_text("the token is wrong")
    sign_in(page, TOKENS["score_token"])
    expect(page.get_by_role("heading", name="scoring token")).to_be_visible()
    with page.expect_event("load"):
        page.get_by_role("button", name="Sign out").click()
    sign_in(page, TOKENS["token"])
    showing(page, first)
    page.reload()
    showing(page, first)
    with page.expect_event("load"):
        page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    expect(page.locator("#message-id")).to_have_count(0)
    assert page.evaluate("sessionStorage.getItem('token')") is None


def test_an_error_is_dismissed_and_an_outage_is_told_while_it_lasts(site, visit):
    first, _, _ = queued(site)
    showing(page := visit(site.url), first)
    page.route("**/v1/**", lambda route: route.abort())
    press(page, "s")
    page.locator("#problem").get_by_role("button", name="Dismiss").click()
    expect(page.locator("#problem")).to_be_hidden()
    look_again(page)
    expect(page.locator("#offline")).to_contain_text("may be out of date")
    page.unroute("**/v1/**")
    look_again(page)
    expect(page.locator("#offline")).to_be_hidden()


def test_back_returns_from_a_message_and_from_a_dialog(site, visit):
    site.post("labels", {"id": "t", "text": "claim your free holiday now", "label": "spam"})
    [first] = queued(site, ["claim your free prize"])
    page = visit(site.url)
    page.locator(".teachers a").click()
    showing(page, "t")
    page.go_back()
    showing(page, first)
    tab(page, "Sources")
    page.get_by_role("link", name="Revoke…").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()


def test_counts_follow_the_server_in_every_view(site, visit):
    page = visit(site.url)
    expect(page.get_by_role("heading", name="Nothing to review")).to_be_visible()
    first, _, _ = queued(site)
    look_again(page)
    showing(page, first)
    for count, view in ((5, "Review"), (8, "Sources")):
        tab(page, view)
        site.post("score", [{"id": id, "text": id} for id in ids(count - 3, "more")])
        look_again(page)
        expect(page.locator("#waiting")).to_have_text(str(count))


@pytest.mark.parametrize("key", ["PageDown", "End", "Space"])
def test_a_long_text_shows_where_it_was_cut_and_scrolls_by_keyboard(site, visit, key):
    text = " ".join(f"word{n}" for n in range(3000))
    [id] = queued(site, [text])
    showing(page := visit(site.url), id)
    assert page.locator(".text").text_content().startswith(f"{text[:HEAD_CHARS]}[cut here")
    expect(page.locator("#message-id")).to_be_in_viewport()
    page.keyboard.press(key)
    expect(page.locator("#message-id")).not_to_be_in_viewport()


def test_every_clue_is_whole_highlighted_where_it_stands_and_adds_up(trained, visit):
    long = "supercalifragilistic" * 2
    trained.post("labels", {"text": long, "label": "spam"})
    text = f"😀😀 jackpot 𝒳 casino then lunch {long}"
    clues = trained.post("score", {"id": "a", "text": text}, explain=True)["clues"]
    showing(page := visit(trained.url, at("message", id="a")), "a")
    assert page.locator(".text").text_content() == text
    marked = {side: page.locator(f".text mark.{side}").all_text_contents() for side in ("spam", "ham")}
    assert {"jackpot", "casino"} <= set(marked["spam"]) <= {c["text"] for c in clues if c["contribution"] > 0}
    assert "lunch" in marked["ham"]
    expect(page.locator(".clues bdi")).to_have_text([clue["text"] for clue in clues])
    expect(page.locator(".clues bdi").last).to_have_text("everything else")
    whole = "one => one.firstElementChild.scrollWidth <= one.firstElementChild.clientWidth"
    assert page.locator(".clues li", has_text=long).evaluate(whole)


def test_every_view_fits_a_phone_and_chart_labels_keep_their_size(trained, visit):
    long = "w" * 120
    trained.post("labels", synthetic.labelled(30, 1, prefix="n", source=long, tenant=long))
    trained.post("rules", {"action": "deny", "sender": long, "source": long})
    trained.post("score", {"id": long, "text": long, "sender": long, "tenant": long})
    page = visit(trained.url, **PHONE)
    for path, ready in (
        ("/#sources", "#source-list td"),
        (at("sources", revoke=long), "#preview .figure"),
        ("/#rules", "#rule-list td"),
        ("/#tenants", "#tenant-list td"),
        ("/#messages", "#found li"),
        (at("message", id=long), ".ruled"),
        ("/docs", "summary"),
        ("/#dashboard", ".chart text"),
    ):
        page.goto(trained.url + path)
        expect(page.locator(ready).first).to_be_visible()
        assert fits_the_screen(page), path
    assert page.locator(".chart text").first.bounding_box()["height"] >= 12


def test_the_outcome_names_a_repost_of_a_good_message(site, visit):
    site.post("labels", {"id": "good", "text": "claim your free prize", "label": "ham"})
    site.post("score", {"id": "repost", "text": "claim your free prize"})
    press(page := visit(site.url, at("message", id="repost")), "s")
    outcome(page, "the same text is labelled ham under another id")
