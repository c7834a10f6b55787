"""The API reference at /docs."""

import json

from playwright.sync_api import expect

from streamnb.servers.http.routes import ROUTES


def test_the_api_reference_lists_every_route(site, visit):
    expect(visit(site.url, "/docs").locator("summary code")).to_have_text([route.path for route in ROUTES])


def test_it_describes_fields_and_shows_an_answer(site, visit):
    page = visit(site.url, "/docs")
    labels = page.locator("details", has_text="/v1/labels")
    labels.locator("summary").click()
    expect(labels.locator("pre").first).to_contain_text('"label":"ham","source":"mod-7"')
    assert json.loads(labels.locator(".answer").text_content())["result"] == "learned"
    labels.get_by_role("link", name="Record").first.click()
    expect(page.locator("#Record tr", has_text="ham for a good message")).to_be_visible()
    expect(page.locator("#Record").get_by_role("row", name="Who gives the label")).to_contain_text("source")
