"""An admin erases a message, a sender or a tenant, after a preview."""

import pytest
from playwright.sync_api import expect

from streamnb.errors import UnavailableError
from tests.http.page.using import MARKUP, at, no_markup_was_rendered, paused, tab

MESSAGES = [
    {"id": "a", "tenant": "chess", "sender": "eve", "text": "cheap rating points"},
    {"id": "a", "tenant": MARKUP, "sender": "eve", "text": f"free stones {MARKUP}"},
    {"id": "b", "tenant": "chess", "sender": "bob", "text": "good game"},
]


@pytest.fixture(autouse=True)
def history(site):
    site.post("score", MESSAGES)
    site.post("labels", [message | {"label": "spam"} for message in MESSAGES])
    site.post("rules", {"action": "deny", "sender": "eve"})


def left(site):
    return sorted(text[:4] for _, text, _ in site.taught())


def figures(page):
    return page.locator("#erasure-preview .figure")


def confirm(page):
    page.get_by_role("button", name="Erase…").click()
    expect(page.locator("#question")).to_contain_text("It cannot be undone")
    page.get_by_role("button", name="Erase for good").click()


def test_a_link_previews_one_tenants_message_and_only_the_confirmation_erases(site, visit):
    page = visit(site.url, at("erase", id="a", of=MARKUP))
    expect(page.get_by_label("Its tenant")).to_have_value(MARKUP)
    expect(figures(page)).to_have_text(["1", "1"])
    expect(page.locator("#erasure-preview li")).to_have_text([f"free stones {MARKUP}"])
    page.get_by_role("button", name="Erase…").click()
    no_markup_was_rendered(page)
    page.keyboard.press("Enter")
    expect(page.locator("#question")).to_be_hidden()
    assert left(site) == ["chea", "free", "good"]
    confirm(page)
    expect(page.locator("#news")).to_contain_text(f"Erased the message a of {MARKUP}: 1 label and 1 rem")
    assert left(site) == ["chea", "good"]
    assert "free stones" not in page.content()
    assert page.url == f"{site.url}/#erase"


def test_a_sender_is_erased_in_all_tenants_and_a_narrowed_page_says_so(site, visit):
    page = visit(site.url, at("erase", sender="eve", tenant="chess"))
    expect(figures(page)).to_have_text(["2", "2", "1"])
    expect(page.locator("#erasure-preview .banner")).to_contain_text("covers all tenants")
    confirm(page)
    expect(page.locator("#news")).to_contain_text("Erased the messages from eve in all tenants: 2 labels")
    assert left(site) == ["good"]


def test_a_tenant_is_erased_from_its_row_and_the_outcome_is_told_in_another_view(site, visit):
    page = visit(site.url, "/#tenants")
    page.get_by_role("row").filter(has_text="chess").get_by_role("link", name="Erase").click()
    expect(figures(page)).to_have_text(["2", "2", "0"])
    with paused(site, "order"):
        confirm(page)
        tab(page, "Tenants")
        expect(page.locator("#tenant-list tbody th")).to_have_count(2)
        expect(page.locator("#news")).to_contain_text("Erasing the tenant chess")
    expect(page.locator("#news")).to_contain_text("Erased the tenant chess: 2 labels")
    expect(page.locator("#tenant-list tbody th")).to_have_text([MARKUP])
    assert left(site) == ["free"]


def test_a_change_voids_the_preview_and_one_that_is_on_its_way(site, visit):
    page, held = visit(site.url, "/#erase"), []
    preview, erase = (page.get_by_role("button", name=name) for name in ("Preview", "Erase…"))
    page.get_by_label("Its id").fill("a")
    preview.click()
    expect(page.locator("#erasure-preview .alarm")).to_contain_text("tenant")
    page.get_by_label("Its tenant").fill("chess")
    preview.click()
    expect(erase).to_be_visible()
    page.get_by_label("Its id").fill("b")
    expect(erase).to_have_count(0)

    page.route("**/v1/erase", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/erase"):
        preview.click()
    page.get_by_label("What to erase").select_option("A sender")
    page.get_by_label("Whose messages").fill("nobody")
    preview.click()
    expect(page.locator("#erasure-preview")).to_contain_text("Nothing was found")
    with page.expect_event("requestfinished", lambda request: request == held[0].request):
        held[0].continue_()
    page.evaluate("fetch('healthz').then((answer) => answer.text())")  # by now it has read the late one
    expect(figures(page)).to_have_text(["0", "0", "0"])


def test_an_erasure_that_fails_is_not_announced_as_done(site, visit):
    def refuse(_):
        raise UnavailableError("the disk is full")

    page = visit(site.url, at("erase", whole="chess"))
    with paused(site, "order", refuse):
        confirm(page)
    expect(page.locator("#problem")).to_contain_text("chess is not confirmed")
    expect(page.locator("#problem")).to_contain_text("the disk is full")
    expect(page.locator("#news")).to_be_hidden()
