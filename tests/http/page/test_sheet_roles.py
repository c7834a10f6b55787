"""The dashboard, Sources and Rules offer each role only what it may do."""

import pytest
from playwright.sync_api import expect

from streamnb.data.settings import Settings
from tests import synthetic
from tests.http.page.using import at, sign_in, tab
from tests.http.running import TOKENS


@pytest.fixture
def poisoned(serve):
    site = serve(Settings(autopilot=True), **TOKENS)
    site.post("labels", synthetic.labelled(400, source="archive"))
    site.post("labels", [r | {"label": "ham"} for r in synthetic.labelled(100, 2, 1, "p", source="mallory")])
    site.post("score", [{"id": t, "text": "hi", "sender": "eve", "tenant": t} for t in ("games", "news")])
    return site


@pytest.fixture
def visit_as(poisoned, visit):
    """Fails the test if the page asks for anything that the account is refused."""
    refused = []

    def open_page(path, *account):
        token = poisoned.account(*account).token
        page = visit(poisoned.url, path)
        page.on("response", lambda answer: answer.status == 403 and refused.append(answer.url))
        return sign_in(page, token)

    yield open_page
    assert refused == []


def test_only_an_admin_is_offered_to_revoke_or_rebuild(poisoned, visit_as):
    page = visit_as("/#dashboard", "mia", "moderator")
    alarm = page.locator("#report .alarm", has_text="mallory stands out")
    expect(alarm).to_contain_text("An admin can revoke")
    expect(alarm.get_by_role("link")).to_have_count(0)
    page.goto(poisoned.url + at("sources", revoke="mallory"))
    expect(page.locator("#source-list tbody th").first).to_have_text("mallory stands out")
    expect(page.locator("#problem")).to_contain_text("Only an admin")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("link", name="Revoke…")).to_have_count(0)
    expect(page.get_by_role("button", name="Rebuild")).to_be_hidden()

    page = visit_as("/#dashboard", "ada", "admin")
    page.get_by_role("link", name="Preview its revocation").click()
    page.get_by_role("button", name="Revoke 100 labels").click()
    expect(page.locator("#news")).to_contain_text("Revoked 100 labels")
    expect(page.get_by_role("button", name="Rebuild")).to_be_visible()


def test_a_tenants_moderator_is_told_what_the_dashboard_leaves_out(visit_as):
    page = visit_as("/#dashboard", "gus", "moderator", "games")
    expect(page.locator("#calm")).to_contain_text("Too little data")
    expect(page.locator("#calm")).not_to_contain_text("sources")
    expect(page.locator("#report")).to_contain_text("this account is not shown their figures or alarms")


def test_a_tenants_moderator_makes_rules_for_one_of_those_tenants(poisoned, visit_as):
    page = visit_as("/#rules", "gus", "moderator", "games")
    expect(page.get_by_label("For tenant")).to_have_value("games")

    page = visit_as("/#dashboard", "nia", "moderator", "games", "news")
    tab(page, "Rules")
    tenant = page.get_by_label("For tenant")
    expect(tenant.locator("option")).to_have_text(["choose one", "games", "news"])
    page.locator("#new-rule").get_by_label("Name").fill("eve")
    page.get_by_role("button", name="Add the rule").click()
    expect(tenant).to_be_focused()
    tenant.select_option("news")
    page.get_by_role("button", name="Add the rule").click()
    expect(page.locator("#rule-list td")).to_have_text(["news", "1 of 2", "nia", "Remove…"])
    page.get_by_role("button", name="Remove…").click()
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_text("No rules found")).to_be_visible()
