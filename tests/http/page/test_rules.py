"""A rule says what it matches, and leaves nothing behind when it goes."""

import pytest
from playwright.sync_api import expect

from tests.http.page.using import TEXTS, at, showing, tab
from tests.http.running import ids
from tests.http.test_disputes import HAM, report


@pytest.fixture
def chat(site):
    """Eve has posted twice in one room, and Bob once in another. Neither has a mail address."""
    posts = zip(TEXTS, ("eve", "eve", "bob"), ("games", "games", "news"), strict=True)
    site.post("score", [{"id": text, "text": text, "sender": who, "tenant": at} for text, who, at in posts])
    return site


def add(page, kind, name, tenant=None):
    form = page.locator("#new-rule")
    form.locator("[name=kind]").select_option(kind)
    form.get_by_label("Name").fill(name)
    if tenant is not None:
        form.get_by_label("For tenant").fill(tenant)
    form.get_by_role("button", name="Add the rule").click()


def counts(page):
    return page.locator("#rule-list td[data-heading='Latest messages that it decides']")


@pytest.mark.parametrize(
    ("rule", "warning"),
    [(("domain", "bad.example"), "has a mail address"), (("sender", "eve", "gmaes"), "check its name")],
)
def test_a_rule_that_may_never_match_is_made_only_once_that_is_agreed_to(chat, visit, rule, warning):
    page = visit(chat.url, "/#rules")
    add(page, *rule)
    expect(page.get_by_role("dialog")).to_contain_text(warning)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("button", name="Add the rule")).to_be_enabled()
    assert chat.get("rules")["rules"] == []
    page.get_by_role("button", name="Add the rule").click()
    page.get_by_role("button", name="Add it anyway").click()
    expect(page.locator("#news")).to_contain_text("The rule is in force")
    assert len(chat.get("rules")["rules"]) == 1


def test_each_rule_has_its_count_and_searching_does_not_count_again(chat, visit):
    chat.post("rules", {"action": "thresholds", "reject_above": 0.999})
    page = visit(chat.url, "/#rules")
    for rule, outcome, listed in (
        (("sender", "eve"), "2 of the latest 3 messages.", ["2 of 3"]),
        (("host", "bad.example"), "0 of the latest 3 messages.", ["0 of 3", "2 of 3"]),
        (("sender", "bob", "news"), "1 of the latest 1 message of news.", ["1 of 3", "0 of 3", "2 of 3"]),
    ):
        add(page, *rule)
        expect(page.locator("#news")).to_contain_text(f"The rule is in force. It matches {outcome}")
        expect(counts(page)).to_have_text([*listed, "not counted"])
    asked = []
    page.on("request", lambda request: "/v1/rules" in request.url and asked.append(request))
    page.get_by_label("Find a rule").press_sequentially("eve")
    expect(counts(page)).to_have_text(["2 of 3"])
    page.get_by_label("Find a rule").clear()
    assert asked == []
    page.goto(chat.url + at("rules", tenant="news"))
    expect(counts(page)).to_have_text(["1 of 1", "0 of 3", "2 of 3", "not counted"])


@pytest.mark.parametrize("rule_first", [True, False])
def test_a_reported_message_is_judged_afresh_once_the_rule_that_rejected_it_goes(trained, visit, rule_first):
    [id] = ids(1)
    steps = [
        ("rules", {"action": "deny", "sender": "eve"}),
        ("score", {"id": id, "text": HAM, "sender": "eve"}),
    ]
    for step in steps if rule_first else reversed(steps):
        trained.post(*step)
    report(trained, id, "spam", "ann", "bob", "cy")
    page = visit(trained.url, "/#messages")
    page.locator("#found a", has_text=HAM).click()
    expect(page.locator(".ruled")).to_contain_text("deny the sender eve")
    tab(page, "Rules")
    page.get_by_role("button", name="Remove…").click()
    page.get_by_role("button", name="Remove it").click()
    expect(page.get_by_text("No rules found")).to_be_visible()

    page.go_back()
    expect(page.locator("#decided-by")).to_contain_text("users' reports")
    expect(page.locator("#scored .tag").last).to_have_text("review")
    expect(page.locator(".ruled")).to_have_count(0)
    tab(page, "Messages")
    expect(page.locator("#found")).to_contain_text("No such message was found")
    page.get_by_role("link", name="All", exact=True).click()
    expect(page.locator("#found li", has_text=HAM).locator(".tag").first).to_have_text("review")
    page.get_by_role("link", name="Reported").click()
    expect(page.locator("#found li", has_text=HAM)).to_contain_text("not handled")
    tab(page, "Review")
    showing(page, id)
