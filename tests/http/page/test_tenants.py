"""Tenants, rules and users' reports on the page."""

from playwright.sync_api import expect

from tests.http.page.using import TEXTS, at, outcome, press, showing, tab
from tests.http.running import ids


def test_the_queue_and_the_dashboard_are_narrowed_to_a_tenant(site, visit):
    names = ids(3)
    tenants = zip(names, TEXTS, ("ann", "ann", "bob"), strict=True)
    site.post("score", [{"id": id, "text": text, "tenant": tenant} for id, text, tenant in tenants])
    page = visit(site.url)
    expect(page.locator("#items li")).to_have_count(3)
    tab(page, "Tenants")
    expect(page.locator("#tenant-list tbody th")).to_have_text(["ann", "bob"])
    page.get_by_role("row").filter(has_text="bob").get_by_role("link", name="Review").click()
    showing(page, names[2])
    expect(page.locator("#items li")).to_have_count(1)
    press(page, "s")
    outcome(page, "Labelled")
    assert [label.tenant for label in site.service.engine.labels()] == ["bob"]
    tab(page, "Dashboard")
    for typed, verdicts in (("bob", "1"), ("ann", "2"), ("an", "0")):
        page.get_by_label("Tenant", exact=True).fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator(".tiles .figure").first).to_have_text(verdicts)
    expect(page.locator("#unknown-tenant")).to_be_visible()


def test_an_explanation_shows_the_shared_part_and_the_tenants(trained, visit):
    text = "garden offer this week: a free voucher for the library"
    shared = trained.post("score", {"id": "s", "text": text})["score"]
    trained.post("labels", {"text": text, "label": "spam" if shared < 0 else "ham", "tenant": "ann"})
    shared, own = (
        trained.post("score", {"id": "a", "text": text, "tenant": t})["score"] for t in ("x", "ann")
    )
    page = visit(trained.url, at("message", id="a"))
    parts = f"Shared {shared:+.2f}, this tenant {own - shared:+.2f}".replace("-", "−")
    expect(page.locator(".parts")).to_have_text(parts)


def test_a_rule_is_made_from_a_message_named_in_its_explanation_and_removed(trained, visit):
    trained.post("score", {"id": "a", "text": "lunch tomorrow", "sender": "Eve <eve@example.org>"})
    page = visit(trained.url, at("message", id="a"))
    page.get_by_role("link", name="Make a rule").click()
    page.get_by_role("button", name="Add the rule").click()
    expect(page.locator("#rule-list tbody th")).to_have_text(["deny the sender eve@example.org"])
    page.go_back()
    expect(page.locator(".ruled")).to_contain_text("deny the sender eve@example.org, by manual")

    tab(page, "Rules")
    page.locator("#new-rule").get_by_label("Action").select_option("thresholds")
    page.get_by_role("button", name="Add the rule").click()
    expect(page.locator("#problem")).to_contain_text("a thresholds rule takes")
    page.get_by_label("Reject above").fill("0.999")
    page.get_by_label("For tenant").fill("sales")
    page.get_by_role("button", name="Add the rule").click()
    page.get_by_role("button", name="Add it anyway").click()
    page.get_by_role("row").filter(has_text="eve@").get_by_role("button").click()
    expect(page.locator("#rule-list tbody th")).to_have_count(2)
    page.get_by_role("button", name="Remove it").click()
    expect(page.locator("#rule-list tbody th")).to_have_text(["reject above 0.999"])
    assert [rule["tenant"] for rule in trained.get("rules")["rules"]] == ["sales"]


def test_users_reports_are_counted_listed_and_overruled(trained, visit):
    trained.post("score", {"id": "a", "text": "lunch meeting tomorrow"})
    trained.post(
        "labels", [{"id": "a", "label": "spam", "report": True, "source": f"user:{n}"} for n in "xy"]
    )
    page = visit(trained.url, "/#dashboard")
    expect(page.get_by_role("region", name="Users' reports")).to_contain_text("2 spam")
    tab(page, "Sources")
    expect(page.get_by_role("rowheader", name="user:x")).to_have_text("user:x reporter")
    expect(page.get_by_role("row", name="user:x")).to_contain_text("1 of 1: too few to say")
    page.goto(trained.url + at("messages", list="reported"))
    page.locator("#found a", has_text="2 × spam").click()
    expect(page.locator(".given li").first).to_contain_text("spam reported by user:y")
    press(page, "h")
    outcome(page, "it replaces spam from user:y")
    page.go_back()
    expect(page.locator("#found")).to_contain_text("a moderator says ham")
