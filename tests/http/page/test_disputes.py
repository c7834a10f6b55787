"""Reported messages and appeals on the desk."""

from typing import get_args

from playwright.sync_api import expect

from streamnb.records import DecidedBy
from tests.http.page.using import MARKUP, no_markup_was_rendered, outcome, press, showing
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


def test_every_cause_has_words(site, visit):
    causes = get_args(DecidedBy)
    script = "async (causes) => causes.map((await import('./page/explanation.js')).by)"
    assert set(visit(site.url).evaluate(script, causes)).isdisjoint(f" by {cause}" for cause in causes)
