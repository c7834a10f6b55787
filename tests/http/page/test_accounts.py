"""An admin manages accounts, and reads the audit trail."""

import csv
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from tests import synthetic
from tests.http.page.using import MARKUP, at, no_markup_was_rendered, showing, tab
from tests.http.running import TOKENS


@pytest.fixture
def root(site):
    return site.account("root", "admin")


def add(page, name, role, *tenants):
    form = page.locator("#new-account")
    form.get_by_label("Account", exact=True).fill(name)
    form.get_by_label("Role").select_option(role)
    if tenants:
        form.get_by_label("Only these tenants").fill("\n".join(tenants))
    form.get_by_role("button", name="Add the account").click()


def remove(page, name):
    page.locator("#account-list tr", has_text=name).get_by_role("button", name="Remove").click()
    return page.locator("#question")


def whose(site, token):
    return httpx.get(f"{site.url}/v1/me", headers={"Authorization": f"Bearer {token}"}, trust_env=False)


def test_an_account_is_added_with_a_token_that_is_shown_once_and_ends_on_removal(root, visit):
    page = visit(root.url, token=root.token)
    page.evaluate("delete Navigator.prototype.clipboard")  # as over plain HTTP
    tab(page, "Admin")
    add(page, "mia", "moderator", "Smith, Jones & Co ", "", MARKUP)
    token = page.locator(".secret").text_content()
    assert whose(root, token).json()["tenants"] == [MARKUP, "Smith, Jones & Co"]
    expect(page.locator("#account-list .names .tag")).to_have_text([MARKUP, "Smith, Jones & Co"])
    no_markup_was_rendered(page)
    page.get_by_role("button", name="Copy").click()
    (field := page.get_by_label("Account", exact=True)).press("Control+V")
    expect(field).to_have_value(token)

    add(page, "MIA", "scorer")
    expect(page.locator("#problem")).to_contain_text("there is an account mia already")
    add(page, "zoe", "admin")
    expect(page.locator(".secret")).to_have_count(2)
    expect(page.locator("#problem")).to_be_hidden()
    page.reload()
    expect(page.locator("#account-list tbody th")).to_have_text(["mia", "root you", "zoe"])
    assert token not in page.content() + page.evaluate("JSON.stringify([sessionStorage, localStorage])")

    remove(page, "mia").get_by_role("button", name="Cancel").click()
    assert whose(root, token).status_code == 200
    remove(page, "mia").get_by_role("button", name="Remove it").click()
    expect(page.locator("#account-list tbody th")).to_have_text(["root you", "zoe"])
    assert whose(root, token).status_code == 401


def test_removing_ones_own_or_the_last_admin_account_is_warned_of(root, visit):
    root.account("zoe", "admin")
    page = visit(root.url, "/#accounts", token=root.token)
    expect(question := remove(page, "root")).to_contain_text("your own account")
    expect(question).not_to_contain_text("last admin")
    page.keyboard.press("Escape")
    expect(remove(page, "zoe")).not_to_contain_text("your own account")
    question.get_by_role("button", name="Remove it").click()
    expect(page.locator("#account-list tbody tr")).to_have_count(1)
    expect(remove(page, "root")).to_contain_text("last admin")
    with page.expect_event("load"):
        question.get_by_role("button", name="Remove it").click()
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    assert page.evaluate("sessionStorage.getItem('token')") is None


@pytest.mark.parametrize("left_over", [False, True])
def test_the_first_account_of_an_open_server_is_an_admin_who_stays_signed_in(site, visit, left_over):
    page = visit(site.url, "/#accounts")
    if left_over:
        page.evaluate("sessionStorage.setItem('token', 'of-an-earlier-server')")
        page.reload()
    expect(page.locator("#first-account")).to_be_visible()
    expect(page.locator("#new-account option:enabled")).to_have_text(["admin"])
    add(page, "root", "admin")
    expect(page.locator("#question")).to_contain_text("every person and program needs a token")
    assert site.get("users")["accounts"] == []
    page.get_by_role("button", name="Add it and require tokens").click()
    expect(page.locator("#account")).to_have_text("Signed in as root (admin)")
    assert whose(site, page.locator(".secret").text_content()).json()["name"] == "root"
    add(page, "chat", "scorer")
    expect(page.locator("#account-list tbody th")).to_have_text(["chat", "root you"])
    expect(page.locator("#first-account")).to_be_hidden()
    page.reload()
    expect(page.locator("#account-list tbody tr")).to_have_count(2)
    expect(page.locator(".secret")).to_have_count(0)


def test_with_a_main_token_the_first_account_locks_nobody_out(serve, visit):
    page = visit(serve(**TOKENS).url, "/#accounts", token=TOKENS["token"])
    add(page, "mia", "moderator")
    expect(page.locator("#account-list tbody th")).to_have_text(["mia"])
    expect(page.get_by_label("Labelling as")).to_be_visible()


def search(page, button="Search", **fields):
    for name, value in fields.items():
        field = page.locator(f"#find-events [name={name}]")
        field.select_option(value) if name == "action" else field.fill(value)
    page.locator("#find-events").get_by_role("button", name=button).click()


def column(page, heading):
    return page.locator(f"#events td[data-heading={heading}]")


def test_the_trail_is_searched_and_leads_to_messages_but_not_from_rules(root, visit):
    mia = root.account("mia", "moderator")
    for tenant in ("chess", MARKUP):
        mia.post("labels", {"id": MARKUP, "tenant": tenant, "text": f"from {tenant}", "label": "spam"})
    root.post("rules", {"action": "deny", "host": "pay.example", "tenant": "chess"})
    root.post("rules", {"action": "thresholds", "reject_above": 0.999, "tenant": "go"})
    page = visit(root.url, "/#audit", token=root.token)
    actions = column(page, "Action")
    expect(actions).to_have_text(["setting", "rule", "label", "label"])
    expect(page.locator("#events a")).to_have_text([MARKUP, MARKUP])
    no_markup_was_rendered(page)
    search(page, search="PAY.ex")
    expect(actions).to_have_text(["rule"])
    search(page, search="", by="mia")
    expect(actions).to_have_text(["label", "label"])
    search(page, action="rule")
    expect(page.locator("#events")).to_have_text("No events found.")
    page.go_back()
    page.locator("#events a").last.click()
    showing(page, MARKUP)
    expect(page.locator(".text")).to_have_text("from chess")
    page.goto(root.url + at("audit", tenant="chess"))
    expect(actions).to_have_text(["rule", "label"])


@pytest.mark.parametrize(("zone", "hours"), [("Etc/GMT-14", 14), ("Etc/GMT+12", -12)])
def test_the_trails_days_are_the_readers_and_include_the_last(root, visit, zone, hours):
    root.post("labels", {"id": "a", "text": "hello", "label": "ham"})
    time = datetime.fromisoformat(root.get("audit")["events"][0]["time"]).astimezone(UTC)
    before, day, after = (str((time + timedelta(days=n, hours=hours)).date()) for n in (-1, 0, 1))
    page = visit(root.url, "/#audit", timezone_id=zone, token=root.token)
    for first, last, found in (("", before, "No events"), (day, day, "ham"), (after, "", "No events")):
        search(page, **{"from": first, "to": last})
        expect(page.locator("#events")).to_contain_text(found)


def test_older_events_follow_and_the_export_has_all_that_the_search_finds(root, visit):
    root.post("labels", synthetic.labelled(200, tenant="chess"))
    root.post("labels", synthetic.labelled(3, prefix="x", tenant="go"))
    root.post("rules", {"action": "deny", "host": "pay.example", "tenant": "chess"})
    latest_first = [f"m{n}" for n in reversed(range(200))]
    page = visit(root.url, at("audit", tenant="chess"), token=root.token)
    with page.expect_download() as saved:
        search(page, "Export as CSV", action="label")
    assert saved.value.suggested_filename == "streamnb-audit.csv"
    assert [row["id"] for row in csv.DictReader(saved.value.path().read_text().splitlines())] == latest_first
    expect(column(page, "About")).to_have_text(latest_first[:100])
    root.post("labels", synthetic.labelled(3, prefix="new", tenant="chess"))
    (older := page.get_by_role("button", name="Show older")).click()
    expect(column(page, "About")).to_have_text(latest_first)
    expect(older).to_have_count(0)
