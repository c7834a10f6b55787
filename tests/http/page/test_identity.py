"""A label goes to the text that was on show, whatever else has its id. All messages are synthetic."""

import re
from importlib.resources import files
from typing import get_args

import pytest
from playwright.sync_api import expect

from streamnb.data.answers import DecidedBy
from tests.http.page.using import COPIES, at, look_again, outcome, press, queued, tab
from tests.http.running import ids
from tests.http.test_identity import EDIT, ID, TEXTS, both, score


def reading(page, text):
    expect(page.locator(".text")).to_have_text(text)
    expect(page.locator("#desk")).to_have_attribute("aria-busy", "false")


def test_messages_with_one_id_are_skipped_labelled_and_undone_each_by_itself(site, visit):
    both(site)
    score(site, EDIT)
    first, second, third = ((item["tenant"], item["excerpt"]) for item in site.get("review")["items"])
    page = visit(site.url)
    for (_, text), key in ((first, "s"), (second, "k"), (third, "h")):
        reading(page, text)
        press(page, key)
    expect(page.get_by_text("1 message waits, which you have skipped")).to_be_visible()
    assert site.taught() == {(*first, "spam"), (*third, "ham")}
    for _, text in (third, second):
        press(page, "u")
        reading(page, text)
    assert site.taught() == {(*first, "spam")}


def test_two_moderators_are_each_given_one_tenants_message(site, visit):
    both(site)
    for item in site.get("review")["items"]:
        reading(visit(site.url), item["excerpt"])


def test_the_address_keeps_the_messages_tenant_without_narrowing_the_page(site, visit):
    both(site)
    page = visit(site.url, at("messages", words=ID))
    expect(page.locator("#found")).to_contain_text("give the tenant too")
    page.goto(site.url + at("messages", list="all"))
    page.locator("#found a", has_text=TEXTS["ann"]).click()
    reading(page, TEXTS["ann"])
    assert "of=ann" in page.url
    page.reload()
    press(page, "s")
    outcome(page, "Labelled")
    assert site.taught() == {("ann", TEXTS["ann"], "spam")}
    score(site, f"{TEXTS['ann']} again", id="other")
    page.get_by_role("link", name="All like it").click()
    expect(page.locator("#found .excerpt")).to_have_text([f"{TEXTS['ann']} again"])
    tab(page, "Review")
    expect(page.locator("#items")).to_contain_text(TEXTS["bob"])
    press(page, "u")
    reading(page, TEXTS["ann"])
    assert site.taught() == set()


def test_an_address_with_an_id_of_several_tenants_asks_for_the_tenant(site, visit):
    both(site)
    page = visit(site.url, at("message", id=ID))
    expect(page.locator("#problem")).to_contain_text("give the tenant too")
    page.get_by_label("Tenant", exact=True).fill("ann")
    page.keyboard.press("Enter")
    reading(page, TEXTS["ann"])


@pytest.mark.parametrize("path", ["/", at("message", id=ID)])
def test_an_edit_just_before_the_key_press_does_not_get_the_label(site, visit, path):
    score(site, TEXTS["bob"], "bob")
    reading(page := visit(site.url, path), TEXTS["bob"])
    page.route("**/v1/labels", lambda route: score(site, EDIT, "bob") and route.continue_())
    press(page, "h")
    outcome(page, "Labelled")
    assert site.taught() == {("bob", TEXTS["bob"], "ham")}
    if path != "/":
        reading(page, TEXTS["bob"])
        page.get_by_role("link", name="See the edit").click()
    reading(page, EDIT)
    expect(page.locator(".given")).to_have_count(0)
    expect(page.locator("#waiting")).to_have_text("1")


def test_an_edit_of_a_folded_copy_does_not_get_the_label(site, visit):
    names = ids(3)
    for id, text in zip(names, COPIES, strict=True):
        score(site, text, "ann", id)
    [copy, _] = site.get("review")["items"][0]["copies"]
    page = visit(site.url)
    page.route("**/v1/labels", lambda route: score(site, EDIT, "ann", copy["id"]) and route.continue_())
    page.get_by_role("button", name="ham × 3").click()
    reading(page, EDIT)
    assert site.taught() == {("ann", text, "ham") for text in COPIES}


@pytest.mark.parametrize(
    ("route", "record", "banner"),
    [("score", {"text": EDIT}, "#edited"), ("labels", {"deleted": True}, "#gone")],
)
def test_a_message_that_is_edited_or_deleted_is_marked_and_stays_on_show(site, visit, route, record, banner):
    [id] = queued(site, [TEXTS["ann"]])
    reading(page := visit(site.url), TEXTS["ann"])
    site.post(route, {"id": id, **record})
    look_again(page)
    expect(page.locator(banner)).to_be_visible()
    reading(page, TEXTS["ann"])
    press(page, "k")
    expect(page.locator("#message")).to_contain_text(EDIT if route == "score" else "Nothing to review")


def test_an_edited_messages_texts_are_listed_with_their_labels_and_link_to_each_other(site, visit):
    score(site, TEXTS["bob"], "bob")
    site.post("labels", {"id": ID, "tenant": "bob", "label": "ham"})
    score(site, EDIT, "bob")
    reading(page := visit(site.url), EDIT)
    expect(page.locator("#an-edit")).to_be_visible()
    texts = page.locator(".versions li")
    expect(texts).to_contain_text(["not labelled", "labelled ham"])
    texts.get_by_role("link").click()
    reading(page, TEXTS["bob"])
    expect(texts.filter(has_text="on show")).to_contain_text("labelled ham")
    expect(page.locator("#hold")).to_have_count(0)
    texts.get_by_role("link").click()
    reading(page, EDIT)


def test_it_says_what_decided_the_verdict_and_its_revision(site, visit):
    score(site, EDIT)
    page = visit(site.url, at("message", id=ID))
    expect(page.locator("#decided-by")).to_have_text("Decided by a model that is not ready")
    expect(page.locator("#scored")).to_contain_text("as review by a model that is not ready")
    site.post("labels", {"id": "other", "text": EDIT, "label": "spam"})
    site.get("revisions")
    page.reload()
    expect(page.locator("#decided-by")).to_have_text("Decided by a moderator's label on a copy")
    expect(page.locator("#scored")).to_contain_text(
        "not ready, revised to reject by a moderator's label on a copy"
    )


def test_a_teacher_with_the_same_id_is_listed_and_opens_its_own_text(site, visit):
    site.post("labels", {"id": ID, "tenant": "bob", "text": f"{EDIT} last week", "label": "ham"})
    score(site, EDIT, "ann")
    page = visit(site.url, at("message", id=ID, of="ann"))
    page.locator(".teachers a").click()
    reading(page, f"{EDIT} last week")


def test_every_cause_has_its_words():
    script = files("streamnb.servers.http").joinpath("page/explanation.js").read_text()
    assert tuple(re.findall(r'^  (\w+): "', script, re.M)) == get_args(DecidedBy)
