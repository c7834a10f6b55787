"""Users' reports, those that are not handled, and each reporter's record."""

from playwright.sync_api import expect

from tests.http.page.using import (
    MARKUP,
    PHONE,
    TEXTS,
    at,
    fits_the_screen,
    listed,
    no_markup_was_rendered,
    tab,
)
from tests.http.test_disputes import report


def post(site):
    site.post("score", [{"id": id, "text": text} for id, text in zip("abc", TEXTS, strict=True)])


def test_reports_are_narrowed_to_those_not_handled(site, visit):
    post(site)
    report(site, "a", "spam", "ann")
    report(site, "b", "spam", *(f"user{n}" for n in range(8)))
    site.post("labels", {"id": "a", "label": "spam"})
    page = visit(site.url, "/#messages")
    page.get_by_role("link", name="Reported").click()
    expect(listed(page)).to_have_text([TEXTS[1], TEXTS[0]])
    expect(page.locator("#found li", has_text="not handled")).to_contain_text("user4, and 3 more")
    page.get_by_role("link", name="Not yet handled").click()
    expect(listed(page)).to_have_text([TEXTS[1]])
    expect(page.locator("#messages [aria-current]")).to_have_text(["Reported", "Not yet handled"])
    site.post("labels", {"id": "b", "label": "ham"})
    page.reload()
    expect(page.locator("#found")).to_contain_text("No report is waiting")


def test_a_reporters_record_is_reached_from_a_report_and_from_sources(trained, visit):
    name = MARKUP + "w" * 100
    post(trained)
    for id in "abc":
        report(trained, id, "spam", name if id != "c" else "bob")
    trained.post("labels", {"id": "a", "label": "spam"})
    page = visit(trained.url, at("messages", list="reported"), **PHONE)
    page.get_by_role("link", name=name, exact=True).first.click()
    expect(page.locator("#reporter h2")).to_contain_text(name)
    expect(page.locator("#reporter .figure")).to_have_text(["2", "1", "0"])
    expect(page.locator("#reporter")).to_contain_text("still teach the filter")
    expect(listed(page)).to_have_text([TEXTS[1], TEXTS[0]])
    no_markup_was_rendered(page)
    assert fits_the_screen(page)
    page.get_by_role("link", name="Not yet handled").click()
    expect(listed(page)).to_have_text([TEXTS[1]])

    trained.post("labels", {"id": "c", "label": "ham"})
    tab(page, "Sources")
    page.get_by_role("link", name="bob").click()
    expect(page).to_have_url(trained.url + at("messages", list="reported", reporter="bob"))
    expect(page.locator("#reporter .figure")).to_have_text(["1", "0", "1"])
    expect(page.locator("#reporter")).to_contain_text("teach nothing")


def test_a_narrowed_page_lists_only_its_tenants_reports_and_likes(site, visit):
    tenants = {"a": "games", "b": "games", "c": "news"}
    for id, tenant in tenants.items():
        site.post("score", {"id": id, "text": f"{TEXTS[2]} {id}", "tenant": tenant})
        report(site, id, "spam", "user:ann", tenant=tenant)
    page = visit(site.url, at("messages", list="reported", reporter="user:ann", tenant="news"))
    expect(page.locator("#reporter h2")).to_have_text("The record of user:ann in news")
    expect(page.locator("#reporter .figure").first).to_have_text("1")
    expect(listed(page)).to_have_text([f"{TEXTS[2]} c"])
    page.goto(site.url + at("messages", like="a", of="games"))
    expect(listed(page)).to_have_count(2)
    page.goto(site.url + at("messages", like="a", of="games", tenant="games"))
    expect(listed(page)).to_have_text([f"{TEXTS[2]} b"])
