"""A page that is narrowed to a tenant shows and teaches no other. All messages are synthetic."""

import pytest
from playwright.sync_api import expect

from streamnb.data.settings import Settings
from tests.http.page.using import OFFER, TEXTS, at, outcome, press, showing
from tests.http.running import ids

ANNS, BOBS, NOBODYS = ids(3)


@pytest.fixture
def site(site):
    messages = zip((ANNS, BOBS, NOBODYS), TEXTS, ("ann", "bob", None), strict=True)
    site.post("score", [{"id": id, "text": text, "tenant": tenant} for id, text, tenant in messages])
    return site


def narrow(page, tenant):
    page.get_by_label("Tenant", exact=True).fill(tenant)
    page.keyboard.press("Enter")


def nothing_to_label(page):
    expect(page.locator(".letter")).to_have_count(0)
    expect(page.locator("#choices .spam")).to_be_disabled()


@pytest.mark.parametrize(
    "message", [{"id": BOBS, "of": "bob"}, {"id": NOBODYS}, {"id": NOBODYS, "of": "ann"}], ids=str
)
def test_an_address_opens_no_message_of_another_tenant_or_of_none(site, visit, message):
    page = visit(site.url, at("message", tenant="ann", **message))
    expect(page.locator("#message")).to_contain_text("This message is not for ann")
    nothing_to_label(page)
    page.get_by_role("link", name="Show all tenants").click()
    expect(page.locator("#tenant")).to_have_value("")


def test_an_address_with_a_version_opens_no_message_of_another_tenant(site, visit):
    version = site.get("message", id=BOBS)["version"]
    page = visit(site.url, at("message", tenant="ann", id=BOBS, version=version))
    expect(page.locator("#message")).to_contain_text("No text is kept")


@pytest.mark.parametrize("path", [at("review"), at("message", id=BOBS, of="bob")])
def test_narrowing_clears_the_desk_before_the_server_answers(site, visit, path):
    page = visit(site.url, path)
    if "review" in path:
        showing(page, site.get("review")["items"][0]["id"])
        page.locator("#items button", has_text=TEXTS[1]).click()
    showing(page, BOBS)
    page.route("**/v1/review", lambda route: None)
    narrow(page, "ann")
    nothing_to_label(page)
    expect(page.locator("#workplace")).not_to_contain_text(TEXTS[1])
    page.unroute_all()
    expect(page.locator("#message")).to_contain_text(TEXTS[0] if "review" in path else "not for ann")


def test_a_wave_of_two_tenants_is_labelled_for_one(serve, visit):
    site = serve(Settings(hold_waves=True))
    copies = enumerate(zip(names := ids(12), ("ann", "bob") * 6, strict=True))
    site.post(
        "score", [{"id": id, "text": OFFER.format(0, n), "sender": id, "tenant": t} for n, (id, t) in copies]
    )
    showing(page := visit(site.url), names[0])
    narrow(page, "ann")
    page.get_by_role("button", name="spam × 6").click()
    outcome(page, "Labelled")
    assert [tenant for tenant, *_ in site.taught()] == ["ann"]


def test_undo_passes_over_the_steps_of_other_tenants_until_the_page_is_widened(site, visit):
    page = visit(site.url)
    for id, tenant in ((ANNS, "ann"), (BOBS, "bob")):
        narrow(page, tenant)
        showing(page, id)
        press(page, "s")
        outcome(page, f"Labelled {id}")
    narrow(page, "ann")
    expect(page.locator("#outcome")).to_be_empty()
    press(page, "u")
    showing(page, ANNS)
    expect(page.locator("#undo")).to_be_disabled()
    assert site.standing().keys() == {BOBS}
    narrow(page, "")
    press(page, "u")
    showing(page, BOBS)
    assert not site.standing()


def test_the_tenants_own_teachers_are_listed_however_many_of_others_are_closer(site, visit):
    own = f"{TEXTS[0]} and some more words of her own"
    others = [{"text": f"{TEXTS[0]} {n}", "label": "spam", "tenant": "bob" if n else None} for n in range(6)]
    site.post("labels", [{"text": own, "label": "spam", "tenant": "ann"}, *others])
    page = visit(site.url, at("message", id=ANNS, of="ann"))
    expect(page.locator(".teachers a")).to_have_count(3)
    expect(page.locator(".teachers")).not_to_contain_text(own)
    narrow(page, "ann")
    expect(page.locator(".teachers a")).to_have_text([own])
    page.get_by_role("link", name="All like it").click()
    expect(page.locator("#found .excerpt")).to_have_text([own])


@pytest.mark.parametrize(("before", "after"), [("", "ann"), ("bob", "ann"), ("bob", "")])
def test_a_draft_that_is_read_while_the_narrowing_changes_is_for_the_new_tenant(site, visit, before, after):
    page, late = visit(site.url, at("try", tenant=before)), []
    expect(page.locator("#unready")).to_be_visible()
    page.evaluate("""window.shown = [];
        const note = () => shown.push(...[...message.querySelectorAll(".facts")].map((one) => one.innerText));
        new MutationObserver(note).observe(message, { childList: true })""")
    page.route("**/v1/message?*", lambda route: late.append(route), times=1)
    with page.expect_request("**/v1/message?*"):
        page.get_by_label("Try a message").fill("hello there")
    page.route("**/v1/review", lambda route: None)  # the second reading waits for this call
    narrow(page, after)
    expect(page.locator("#desk")).to_have_attribute("aria-busy", "true")
    with page.expect_event("requestfinished", lambda request: "/message?" in request.url):
        late[0].continue_()
    page.unroute_all()
    page.get_by_role("button", name="spam").click()
    outcome(page, "Labelled")
    assert site.taught() == {(after or None, "hello there", "spam")}
    assert {facts.partition("for ")[2] for facts in page.evaluate("shown")} == {after}
