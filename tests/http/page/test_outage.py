"""While the server is away no label is lost unnoticed, and once it is back nothing says that it is away."""

import pytest
from playwright.sync_api import expect

from streamnb.servers.http import HttpServer
from tests.http.page.using import at, look_again, outcome, press, queued, showing, tab

SILENCE = "does not answer"


def test_the_warning_outlasts_a_restart_other_labels_other_errors_and_a_reload(site, visit):
    first, second, _ = queued(site)
    with HttpServer(site.service, "0") as server:
        showing(page := visit(f"http://{server.address}"), first)
        expect(page.locator("#teachers")).to_contain_text("No labelled message")
    press(page, "s")
    expect(problem := page.locator("#problem")).to_contain_text(f"spam for {first}")
    expect(problem).to_contain_text(SILENCE)
    with page.expect_event("requestfailed"):
        press(page, "k")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    expect(problem).to_contain_text(f"spam for {first}")
    with HttpServer(site.service, server.address):
        look_again(page)
        showing(page, second)
        expect(page.get_by_text(SILENCE).filter(visible=True)).to_have_count(0)
        press(page, "h")
        outcome(page, f"Labelled {second}")
        press(page, "u")
        outcome(page, "Took back")
        expect(problem).to_contain_text(f"spam for {first}")
        page.reload()
        problem.get_by_role("link", name=first).click()
        expect(page.locator("#queue")).to_be_hidden()
        showing(page, first)
        press(page, "s")
        expect(problem).to_be_hidden()
        assert site.standing() == {first: ("spam", "manual")}


def test_each_unsaved_label_has_its_own_warning_until_that_is_dismissed(site, visit):
    first, second, _ = queued(site)
    page = visit(site.url)
    page.route("**/v1/labels", lambda route: route.abort())
    for id in (first, second):
        showing(page, id)
        press(page, "s")
        outcome(page, "")
        expect(page.locator("#problem")).to_contain_text(f"spam for {id}")
        press(page, "k")
    page.get_by_role("button", name="Dismiss").first.click()
    page.reload()
    expect(page.locator("#problem a")).to_have_text([second])


@pytest.mark.parametrize("view", ["message", "try", "teachers"])
def test_what_could_not_be_loaded_can_be_tried_again(site, visit, view):
    first, second, _ = queued(site)
    showing(page := visit(site.url), first)
    page.route("**/v1/message?*teachers*" if view == "teachers" else "**/v1/message*", lambda r: r.abort())
    if view == "try":
        tab(page, "Try")
        page.get_by_label("Try a message").fill("hello")
    else:
        page.goto(site.url + at("message", id=second))
    expect(again := page.get_by_role("button", name="Try again")).to_be_visible()
    page.unroute_all()
    look_again(page)
    expect(page.get_by_text(SILENCE).filter(visible=True)).to_have_count(0)
    again.click()
    expect(page.locator("#teachers")).to_contain_text("No labelled message")


@pytest.mark.parametrize(
    ("view", "route", "loaded"),
    [
        ("messages", "search", "#found:has-text('No such message')"),
        ("dashboard", "dashboard", ".panels"),
        ("sources", "sources", "#source-list:has-text('No sources')"),
        ("rules", "rules", "#rule-list:has-text('No rules')"),
        ("tenants", "tenants", "#tenant-list:has-text('No tenants')"),
        ("accounts", "users", "#new-account"),
        ("audit", "audit", "#events:has-text('No events')"),
    ],
)
def test_a_sheet_that_could_not_be_loaded_says_so_and_can_be_tried_again(site, visit, view, route, loaded):
    expect((page := visit(site.url)).locator("#unready")).to_be_visible()
    page.route(f"**/v1/{route}?*", lambda route: route.abort())
    page.goto(site.url + at(view))
    expect(page.get_by_text("could not be loaded")).to_be_visible()
    page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(loaded)).to_be_visible()


@pytest.mark.parametrize(
    ("view", "route", "buttons", "doubt"),
    [
        ("rules", "rules", ["Add the rule"], "The new rule is not confirmed"),
        ("rules", "rules", ["Remove…", "Remove it"], "may still be in force: deny the sender eve"),
        ("accounts", "users/remove", ["Remove…", "Remove it"], "removal of mia is not confirmed"),
        ("sources", "rebuild", ["Rebuild the model"], "The rebuild is not confirmed"),
    ],
)
def test_a_change_without_an_answer_is_warned_of_until_it_is_made(site, visit, view, route, buttons, doubt):
    site.post("score", {"text": "hello", "sender": "bob"})
    site.post("rules", {"action": "deny", "sender": "eve"})
    site.account("mia", "moderator")
    page = visit(site.url, at(view, sender="bob"), token=site.account("root", "admin").token)

    def change():
        for name in buttons:
            page.get_by_role("button", name=name).first.click()

    page.route(f"**/v1/{route}", lambda route: route.abort(), times=1)
    change()
    expect(problem := page.locator("#problem")).to_contain_text(doubt)
    look_again(page)
    expect(problem).not_to_contain_text(SILENCE)
    expect(problem).to_contain_text(doubt)
    change()
    expect(problem).to_be_hidden()
