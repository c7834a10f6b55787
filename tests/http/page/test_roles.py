"""The page shows each caller what its role may use, and nothing of the caller before."""

import pytest
from playwright.sync_api import expect

from tests.http.page.using import (
    PHONE,
    at,
    fits_the_screen,
    look_again,
    outcome,
    press,
    queued,
    showing,
    sign_in,
    tab,
)
from tests.http.running import TOKENS, ids

PROXY = {"trusted_proxies": ["127.0.0.1"]}
OWN, FOREIGN = "chess, and draughts", "zebra" * 20
CALLERS = {
    "root": ("admin",),
    "mia.of.all.the.tenants.here@a-long-domain-name.example": ("moderator",),
    "noor": ("moderator", OWN),
    "chat": ("scorer",),
}
SCREENS = {"desktop": {"viewport": {"width": 1280, "height": 800}}, "phone": PHONE}
MESSAGES = [
    {"id": id, "tenant": tenant, "sender": sender, "text": f"{text} from {sender}"}
    for tenant, sender in ((OWN, "eve"), (FOREIGN, "zebra-keeper"))
    for id, text in zip(ids(3, sender), ("claim your prize", "lunch at noon?", "free coins"), strict=True)
]


def gather(site):
    """Give the scored `MESSAGES` a history, and return the site as each caller sees it."""
    for taught, reported, _ in (MESSAGES[:3], MESSAGES[3:]):
        tenant, sender = taught["tenant"], taught["sender"]
        site.post("labels", taught | {"label": "spam", "source": f"{sender}-hunter"})
        site.post("labels", reported | {"label": "spam", "report": True, "source": f"{sender}-victim"})
        site.post("rules", {"action": "deny", "host": f"{sender}.example", "tenant": tenant})
    return {name: site.account(name, *rights) for name, rights in CALLERS.items()}


def walk(visit, team, name, screen):
    site, (role, *tenants) = team[name], CALLERS[name]
    page, refused = visit(site.url, **SCREENS[screen]), []
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    page.on("response", lambda answer: answer.status in (401, 403) and refused.append(answer.url))

    def see(selector):
        expect(page.locator(selector).first).to_be_visible()
        assert fits_the_screen(page), page.url
        assert page.locator("#problem:visible, #offline:visible").all_text_contents() == [], page.url
        assert not (tenants and "zebra" in page.content()), page.url
        assert refused == []

    expect(sign_in(page, site.token).locator("#account")).to_have_text(f"Signed in as {name} ({role})")
    expect(page.get_by_label("Labelling as")).to_be_hidden()
    if role == "scorer":
        see("#barred:has-text('This page is not for a scorer')")
        expect(page.locator("header :is(a, button, input):visible")).to_have_text(["Sign out"])
    else:
        _review(page, see, site, name)
        _look_around(page, see, role, tenants)
    if role == "admin":
        _administer(page, see)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token", exact=True)).to_be_visible()
    page.close()


def _review(page, see, site, name):
    see("#teachers > :not(.quiet)")
    before = site.standing()
    press(page, "h")
    outcome(page, "Labelled")
    assert ("ham", name) in site.standing().values()
    see("#outcome .tag")
    press(page, "u")
    outcome(page, "Took back")
    assert site.standing() == before


def _look_around(page, see, role, tenants):
    tab(page, "Messages")
    page.locator("#lists").get_by_role("link", name="Reported", exact=True).click()
    see("#found li")
    page.locator("#lists").get_by_role("link", name="All", exact=True).click()
    page.locator("#found a", has_text="claim your prize from eve").click()
    see(".given li")
    page.locator("#message a[href*='like=']").click()
    see("#found:not(:has-text('Loading')) > *")
    tab(page, "Try")
    page.get_by_label("Try a message").fill("claim your prize today")
    see(".text:has-text('today')")
    tab(page, "Dashboard")
    see(".panels")
    tab(page, "Rules")
    see("#rule-list td")
    tab(page, "Tenants")
    see("#tenant-list td")
    expect(page.locator("#tenant-list tbody th")).to_have_text(tenants or [OWN, FOREIGN])
    expect(page.locator("#tenant")).to_have_attribute("placeholder", f"{'My' if tenants else 'All'} tenants")
    for link, shown in (("Admin", role == "admin"), ("Erase", role == "admin"), ("Sources", not tenants)):
        expect(page.get_by_role("link", name=link).first).to_be_visible(visible=shown)
    if not tenants:
        tab(page, "Sources")
        see("#source-list td")
        expect(page.locator("#rebuild")).to_be_visible(visible=role == "admin")


def _administer(page, see):
    tab(page, "Admin")
    see("#account-list td")
    page.get_by_role("link", name="Audit trail").click()
    see("#events td")
    page.get_by_role("link", name="Erase").click()
    page.get_by_label("What to erase").select_option("A tenant")
    page.get_by_label("Which tenant").fill(FOREIGN)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Erase…").click()
    see("#question")
    page.get_by_role("button", name="Cancel").click()


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", CALLERS)
def test_each_role_uses_every_view_that_it_has(site, visit, name, screen):
    site.post("score", MESSAGES)
    walk(visit, gather(site), name, screen)


def test_a_view_or_a_tenant_that_is_not_ones_own_says_so_and_asks_for_no_token(site, visit):
    site.post("score", {"id": "a", "text": "good game", "tenant": "go"})
    page = visit(site.url, token=site.account("mia", "moderator", "chess").token)
    for view in ("sources", "accounts", "audit", "erase"):
        tab(page, "Rules")
        page.goto(site.url + at(view, sender="eve", revoke="eve"))
        expect(page.locator("main:visible")).to_contain_text("This view is not for your role")
    page.goto(site.url + at("dashboard", tenant="go"))
    expect(page.locator("main:visible")).to_contain_text("Your account may not use “go”")
    page.get_by_role("link", name="Show my tenants").click()
    expect(page.locator(".tiles .figure").first).to_have_text("0")
    expect(page.locator(".notices .banner:visible")).to_have_count(0)
    page.route("**/v1/message?*", lambda route: route.continue_(url=f"{route.request.url}&tenant=go"))
    page.goto(site.url + at("message", id="a"))
    expect(page.locator("#problem")).to_contain_text("mia may not use that tenant")
    expect(page.locator("dialog[open]")).to_have_count(0)


@pytest.mark.parametrize("parameter", ["of", "tenant"])
def test_a_link_to_a_message_of_a_foreign_tenant_says_so_and_leads_to_the_queue(site, visit, parameter):
    site.post("score", {"id": "own", "text": "hello", "tenant": "chess"})
    path = at("message", id="theirs", **{parameter: "go"})
    page = visit(site.url, path, token=site.account("mia", "moderator", "chess").token)
    expect(page.locator("#barred")).to_contain_text("Your account may not use “go”")
    page.get_by_role("link", name="Show my tenants").click()
    showing(page, "own")
    expect(page.locator("#problem")).to_be_hidden()


def test_the_scoring_token_is_told_that_the_page_is_not_for_it_and_signs_out(serve, visit):
    site = serve(**TOKENS)
    first, _, _ = queued(site)
    page = visit(site.url, token=TOKENS["score_token"])
    expect(page.locator("main:visible")).to_contain_text("This page is not for the scoring token")
    page.get_by_role("button", name="Sign out").click()
    showing(sign_in(page, TOKENS["token"]), first)
    expect(page.get_by_label("Labelling as")).to_be_visible()


def test_no_control_is_shown_until_the_server_says_who_asks_and_the_page_waits_for_that(site, visit):
    first, _, _ = queued(site)
    page = visit(site.url, "/docs")
    page.route("**/v1/**", lambda route: route.abort())
    page.get_by_role("link", name="Review page").click()
    expect(page.locator("main:visible")).to_contain_text("The server does not answer. The page keeps trying")
    expect(page.locator(":is(a, button, input):visible")).to_have_count(0)
    page.unroute("**/v1/**")
    showing(page, first)
    expect(page.locator("#barred")).to_be_hidden()


@pytest.fixture
def removed_at_work(serve, visit):
    """The page of a moderator who has labelled one message, and whose next label is refused with 401."""
    site = serve(**TOKENS)
    texts = dict(zip(ids(2, "chess-"), ("cheap rating points", "good game, well played"), strict=True))
    site.post("score", [{"id": id, "text": text, "tenant": "chess"} for id, text in texts.items()])
    page = visit(site.url, at("review", tenant="chess"))
    press(sign_in(page, site.account("mia", "moderator", "chess").token), "s")
    outcome(page, "Labelled")

    def remove_first(route):
        site.post("users/remove", {"name": "mia"})
        route.continue_()

    page.route("**/v1/labels", remove_first, times=1)
    press(page, "s")
    expect(page.locator("#sign-in-problem")).to_contain_text("the token is wrong")
    return site, page


@pytest.mark.parametrize(("name", "tenant"), [("noor", "go"), ("mia", "go"), ("noor", "chess")])
def test_another_caller_starts_afresh_and_does_not_give_the_waiting_label(removed_at_work, name, tenant):
    site, page = removed_at_work
    sign_in(page, "a-guess")
    with page.expect_event("load"):
        sign_in(page, site.account(name, "moderator", tenant).token)
    expect(page.locator("#account")).to_have_text(f"Signed in as {name} (moderator)")
    expect(page.locator("#pane").locator(".empty, .text")).to_be_visible()
    expect(page.locator("#desk")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#undo")).to_be_disabled()
    expect(page.locator("#problem")).to_be_hidden()
    kept = page.content() + page.url + page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    assert ("chess" in kept) == (tenant == "chess")
    assert len(site.standing()) == 1


def test_the_same_caller_with_a_new_token_keeps_the_tabs_work(removed_at_work):
    site, page = removed_at_work
    outcome(sign_in(page, site.account("mia", "moderator", "chess").token), "Labelled")
    assert list(site.standing().values()) == [("spam", "mia")] * 2
    for remaining in (1, 0):
        page.reload()
        press(page, "u")
        outcome(page, "Took back 1 label")
        assert len(site.standing()) == remaining


def test_a_page_that_back_wakes_after_signing_out_asks_for_a_token(serve, visit):
    site = serve(**TOKENS)
    first, _, _ = queued(site)
    showing(page := visit(site.url, token=TOKENS["token"]), first)
    with page.expect_event("load"):  # Playwright turns the browser's own cache of pages off
        page.evaluate(
            "sessionStorage.clear(); dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))"
        )
    expect(page.get_by_label("Token", exact=True)).to_be_visible()


def test_a_proxys_user_needs_no_token_and_the_page_follows_the_account(serve, visit):
    site = serve(**TOKENS, **PROXY)
    first, _, _ = queued(site)
    site.account("mia", "moderator")
    site.account("noor", "moderator", "go")
    showing(page := visit(site.url, extra_http_headers={"X-Forwarded-User": "mia"}), first)
    expect(page.locator("#account")).to_have_text("Signed in as mia (moderator)")
    expect(page.get_by_role("button", name="Sign out")).to_have_count(0)
    page.context.set_extra_http_headers({"X-Forwarded-User": "noor"})
    look_again(page)
    expect(page.locator("#account")).to_have_text("Signed in as noor (moderator)")
    expect(page.locator("#pane .empty")).to_be_visible()
    site.post("users/remove", {"name": "noor"})
    look_again(page)
    expect(page.locator("main:visible")).to_contain_text("'noor' has no account: ask an administrator")
    expect(page.locator(":is(a, button, input):visible")).to_have_count(0)
