"""Reported messages and appeals on the desk."""

from typing import get_args

from playwright.sync_api import expect

from streamnb.data.answers import DecidedBy
from tests.http.page.using import MARKUP, at, no_markup_was_rendered, outcome, press, showing
from tests.http.running import ids
from tests.http.test_disputes import HAM, SPAM, action, report


def test_reporters_and_appeals_are_marked_and_a_label_settles_each(trained, visit):
    reported, appealed = ids(2)
    trained.post("score", [{"id": reported, "text": f"{HAM} {MARKUP}"}, {"id": appealed, "text": SPAM}])
    report(trained, reported, "spam", "ann", "bob", MARKUP)
    report(trained, appealed, "ham", "eve")
    showing(page := visit(trained.url), reported)
    expect(page.locator("#queue-note")).to_have_text("2 reported · 0 uncertain · 0 to audit")
    expect(page.locator("#items .tag")).to_have_text(["3 reporters", "appeal"])
    expect(page.locator(".facts")).to_contain_text("3 reporters")
    expect(page.locator("#decided-by")).to_contain_text("reports, which can hold a message but never reject")
    no_markup_was_rendered(page)
    press(page, "s")
    showing(page, appealed)
    expect(page.locator(".facts .tag").last).to_have_text("appeal")
    press(page, "h")
    outcome(page, f"Labelled {appealed} ham")
    assert [action(trained, id) for id in (reported, appealed)] == ["reject", "accept"]
    press(page, "u")
    showing(page, appealed)


def test_an_appeal_is_told_of_on_a_message_that_was_looked_up_until_it_is_answered(trained, visit):
    trained.post("score", {"id": "a", "text": SPAM})
    report(trained, "a", "ham", "eve", "bob")
    page = visit(trained.url, at("message", id="a"))
    expect(page.locator("#appeal")).to_contain_text("eve and 1 other say that this rejected message is good")
    reporter = page.locator(".given").get_by_role("link", name="bob")
    expect(reporter).to_have_attribute("href", at("messages", list="reported", reporter="bob")[1:])
    press(page, "s")
    outcome(page, "Labelled")
    expect(page.locator("#appeal")).to_have_count(0)


def test_every_cause_has_words(site, visit):
    causes = get_args(DecidedBy)
    script = "async (causes) => causes.map((await import('./page/explanation.js')).by)"
    assert set(visit(site.url).evaluate(script, causes)).isdisjoint(f" by {cause}" for cause in causes)
