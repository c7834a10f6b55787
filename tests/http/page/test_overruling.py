"""Nobody reverses another moderator's decision without being told of it. All messages are synthetic."""

import pytest
from playwright.sync_api import expect

from streamnb.data.settings import Settings
from tests import synthetic
from tests.http.page.using import (
    MARKUP,
    OFFER,
    at,
    look_again,
    no_markup_was_rendered,
    outcome,
    press,
    queued,
    showing,
)
from tests.http.running import ids

WAVE = ids(12, "w")


def wave(serve, hosts=1, names=WAVE):
    site = serve(Settings(hold_waves=True))
    copies = enumerate(names)
    site.post("score", [{"id": id, "text": OFFER.format(n % hosts, n), "sender": id} for n, id in copies])
    return site


def actions(site):
    return [match["action"] for match in site.get("search", words="viewers", limit=100)["matches"]]


def answer(page, question, button):
    expect(dialog := page.get_by_role("dialog")).to_contain_text(question)
    dialog.get_by_role("button", name=button).click()
    expect(page.locator("#desk")).to_have_attribute("aria-busy", "false")


@pytest.mark.parametrize("path", ["/", at("message", id=WAVE[0])])
@pytest.mark.parametrize(("theirs", "what"), [(WAVE[0], "this message"), (WAVE[7], "a copy of this message")])
def test_the_second_moderator_of_a_wave_is_told_and_chooses(serve, visit, path, theirs, what):
    site = wave(serve)
    showing(page := visit(site.url, path), WAVE[0])
    site.post("labels", {"id": theirs, "label": "spam", "source": MARKUP})
    question = f"{MARKUP} has labelled {what} spam"
    press(page, "h")
    expect(page.get_by_role("dialog")).to_be_visible()
    no_markup_was_rendered(page)
    answer(page, question, "Cancel")
    assert set(actions(site)) == {"reject"}
    press(page, "h")
    answer(page, question, "Label ham anyway")
    outcome(page, "Labelled")
    assert site.standing()[WAVE[0]][0] == "ham"


def test_a_decision_that_the_page_has_noticed_is_still_asked_about_and_can_be_kept(serve, visit):
    site = wave(serve)
    showing(second := visit(site.url), WAVE[0])
    press(first := visit(site.url, at("message", id=WAVE[0])), "s")
    outcome(first, "Labelled")
    look_again(second)
    expect(second.locator("#taken")).to_be_visible()
    press(second, "h")
    answer(second, "manual has labelled this message spam", "Keep their decision")
    expect(second.get_by_role("heading", name="Nothing to review")).to_be_visible()
    assert set(actions(site)) == {"reject"}
    expect(second.locator("#problem")).to_be_hidden()


def test_two_moderators_without_names_are_told_apart(site, visit):
    [id] = queued(site, ["claim your free prize"])
    a, b = (visit(site.url, at("message", id=id)) for _ in "ab")
    showing(b, id)
    press(a, "s")
    outcome(a, "Labelled")
    press(b, "h")
    answer(b, "manual has labelled this message spam", "anyway")
    press(a, "s")
    answer(a, "manual has labelled this message ham", "Cancel")


@pytest.mark.parametrize(("hosts", "theirs"), [(3, 1), (3, 4), (30, 31)], ids=["label", "copy", "many"])
def test_a_folded_copy_that_another_has_decided_can_be_left_out(serve, visit, hosts, theirs):
    site = wave(serve, hosts, names := ids(2 * hosts + 2, "w"))
    showing(page := visit(site.url), names[0])
    site.post("labels", {"id": names[theirs], "label": "spam", "source": "bob"})
    rejected = actions(site).count("reject")
    press(page, "h")
    answer(page, "bob has labelled", f"Label only the other {hosts - 1}")
    outcome(page, f"Labelled {hosts - 1} messages ham")
    assert site.get("message", id=names[1])["verdict"]["action"] == "reject"
    assert actions(site).count("reject") == rejected


def test_a_waves_release_is_told_of_although_a_rule_rejects_the_copy_on_show(serve, visit):
    site = wave(serve)
    site.post("rules", {"action": "deny", "sender": WAVE[0]})
    showing(page := visit(site.url, at("message", id=WAVE[0])), WAVE[0])
    site.post("labels", {"id": WAVE[7], "label": "ham", "source": "bob"})
    press(page, "s")
    answer(page, "bob has labelled a copy of this message ham", "Cancel")


def test_a_label_on_a_copy_is_told_of_although_the_score_keeps_the_message_held(serve, visit):
    site = serve(Settings(accept_below=0, reject_above=1e-30))
    site.post("labels", synthetic.labelled(100))
    site.post("score", [{"id": id, "text": "claim your free prize"} for id in "ab"])
    showing(page := visit(site.url, at("message", id="a")), "a")
    site.post("labels", {"id": "b", "label": "ham", "source": "bob"})
    verdict = site.get("message", id="a")["verdict"]
    assert (verdict["action"], verdict["decided_by"]) == ("review", "copy")
    press(page, "s")
    answer(page, "bob has labelled a copy of this message ham", "Cancel")


@pytest.mark.parametrize("theirs", [WAVE[0], WAVE[7]])
@pytest.mark.parametrize("case", ["agreed", "known", "own", "report"])
def test_nothing_is_asked_without_another_moderators_unseen_dissent(serve, visit, theirs, case):
    site = wave(serve)
    ann, bob, root = (
        site.account(*who) for who in [("ann", "moderator"), ("bob", "moderator"), ("root", "admin")]
    )
    label = {"id": theirs, "label": "ham" if case == "agreed" else "spam"}
    if case == "known":
        bob.post("labels", label)
    showing(page := visit(site.url, at("message", id=WAVE[0]), token=ann.token), WAVE[0])
    if case == "report":
        root.post("labels", label | {"report": True, "source": "user:eve"})
    elif case != "known":
        (ann if case == "own" else bob).post("labels", label)
    press(page, "h")
    expect(page.locator(".given")).to_contain_text("ham by ann")


def test_a_moderator_without_a_name_is_not_asked_about_their_own_label_on_a_copy(serve, visit):
    site = wave(serve, hosts=3)
    showing(page := visit(site.url), WAVE[0])
    stale = site.get("review")
    page.goto(site.url + at("message", id=WAVE[4]))
    showing(page, WAVE[4])
    press(page, "s")
    outcome(page, "Labelled")
    page.route("**/v1/review", lambda route: route.fulfill(json=stale))  # as a list from before that label
    page.go_back()
    showing(page, WAVE[0])
    press(page, "h")
    outcome(page, "Labelled 3 messages ham")
