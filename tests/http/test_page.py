"""The review page in a real browser."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from streamnb.errors import UnavailableError
from streamnb.servers.http.routes import ROUTES
from tests import synthetic
from tests.http.running import TOKENS, ids
from tests.programs import require

MARKUP = """"'><img src=x onerror=alert(1)><script>alert(2)</script><u>&amp;#?/.."""
TEXTS = ["claim your free prize", "lunch at the station tomorrow?", "minutes of the garden committee"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on a script error, an alert, or a request that leaves the site."""
    context, faults = browser.new_context(), []

    def open_page(url, path="/"):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.goto(url + path)
        return page

    yield open_page
    context.close()
    assert faults == []


def queued(site, texts=TEXTS):
    site.post("score", [{"id": id, "text": text} for id, text in zip(ids(len(texts)), texts, strict=True)])
    return [item["id"] for item in site.get("review")["items"]]


def showing(page, id):
    expect(page.locator("#message-id")).to_have_text(id)


def look_up(page, id):
    page.get_by_label("Open a message by id").fill(id)
    page.keyboard.press("Enter")
    showing(page, id)


def no_markup_was_rendered(page):
    expect(page.locator("main img, main script, main u, dialog img, dialog u")).to_have_count(0)


def test_keys_label_skip_and_undo(site, visit):
    first, second, third = queued(site)
    digest = site.get("status")["digest"]
    page = visit(site.url)
    showing(page, first)
    page.get_by_label("Labelling as").press_sequentially("sue h")  # typing is not labelling
    page.keyboard.press("Enter")
    page.keyboard.press("Control+h")
    page.keyboard.type("skh")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert site.standing() == {first: ("spam", "review:sue h"), third: ("ham", "review:sue h")}
    for id, left in ((third, {first}), (second, {first}), (first, set())):
        page.keyboard.press("u")
        showing(page, id)
        assert site.standing().keys() == left
    assert site.get("status")["digest"] == digest
    expect(page.locator("#waiting")).to_have_text("3")
    page.keyboard.press("ArrowDown")
    showing(page, second)


def test_a_key_that_is_held_down_labels_once(site, visit):
    first, _, third = queued(site)
    page = visit(site.url)
    showing(page, first)
    for _ in range(3):
        page.keyboard.down("s")
    page.keyboard.press("ArrowDown")
    showing(page, third)
    assert site.standing().keys() == {first}


def test_one_key_labels_near_copies_unless_they_are_left_out(site, visit):
    queued(
        site, [f"Dear {name}, your parcel is held at the depot: pay the release fee today" for name in "ABC"]
    )
    page = visit(site.url)
    expect(page.get_by_label("Label its 2 near-copies too")).to_be_checked()
    page.keyboard.press("s")
    expect(page.locator("#outcome")).to_contain_text("3 messages")
    assert len(site.standing()) == 3
    page.keyboard.type("uch")
    expect(page.get_by_label("Label its 1 near-copy too")).to_be_checked()
    assert list(site.standing().values()) == [("ham", "review")]


def test_undo_brings_back_the_label_that_stood_before_even_ones_own(site, visit):
    site.post("labels", {"id": "a", "text": "hello", "label": "ham", "source": "bob"})
    page = visit(site.url)
    for key, label in (("s", "spam"), ("h", "ham")):
        look_up(page, "a")
        page.keyboard.press(key)
        expect(page.get_by_text("Nothing to review")).to_be_visible()
        assert site.standing() == {"a": (label, "review")}
    for rows, stands in ((2, ("spam", "review")), (1, ("ham", "bob"))):
        page.keyboard.press("u")
        expect(page.locator(".given li")).to_have_count(rows)
        assert site.standing() == {"a": stands}


def test_clues_are_highlighted_where_they_stand(trained, visit):
    text = "😀😀 jackpot 𝒳 casino then lunch"
    clues = trained.post("score", {"id": "a", "text": text}, explain=True)["clues"]
    page = visit(trained.url)
    look_up(page, "a")
    assert page.locator(".text").text_content() == text
    marked = {side: page.locator(f".text mark.{side}").all_text_contents() for side in ("spam", "ham")}
    assert {"jackpot", "casino"} <= set(marked["spam"]) <= {c["text"] for c in clues if c["contribution"] > 0}
    assert "lunch" in marked["ham"]


def test_markup_in_a_message_id_and_source_stays_text_through_label_undo_and_revoke(site, visit):
    [id], source = ids(1, MARKUP), f"mod {MARKUP}"
    site.post("labels", {"id": "t", "text": f"win {MARKUP}", "label": "ham", "source": "ana"})
    site.post("labels", {"id": "t", "label": "spam", "source": source})
    site.post("score", {"id": id, "text": f"win {MARKUP} \u202egpj.exe", "subject": MARKUP, "sender": MARKUP})
    page = visit(site.url)
    showing(page, id)
    expect(page.locator(".text")).to_have_text(f"win {MARKUP} ‹202E›gpj.exe")
    expect(page.locator(".teachers")).to_contain_text(source)
    no_markup_was_rendered(page)
    page.keyboard.press("s")
    expect(page.locator("#outcome")).to_contain_text(id)
    assert site.standing()[id] == ("spam", "review")
    page.keyboard.press("u")
    showing(page, id)

    page.get_by_role("link", name="Sources").click()
    page.get_by_role("row").filter(has_text=source).get_by_role("button").click()
    expect(page.locator("#revoked")).to_have_text(source)
    expect(page.locator(".figures .figure").nth(1)).to_have_text("1")
    no_markup_was_rendered(page)
    assert site.standing() == {"t": ("spam", source)}
    page.get_by_role("button", name="Revoke 1 label").click()
    expect(page.locator("#source-rows tr")).to_have_count(1)
    expect(page.locator("#source-outcome")).to_contain_text(source)
    assert site.standing() == {"t": ("ham", "ana")}
    page.get_by_role("button", name="Rebuild").click()
    expect(page.locator("#source-outcome code")).to_have_text(site.post("rebuild")["digest"][:16])


def test_a_mails_html_is_shown_as_its_text_and_loads_nothing(site, visit):
    mail = (
        b"Subject: Offer\nContent-Type: text/html\n\n<u>Cheap pills</u><img src='http://pixel.invalid/p.gif'>"
        b"<script>alert(1)</script><div style='display:none'>garden meeting</div>"
    )
    site.post("score", {"raw_b64": base64.b64encode(mail).decode()})
    page = visit(site.url)
    expect(page.locator(".text")).to_have_text("Cheap pills")
    expect(page.locator("details", has_text="Hidden text")).to_contain_text("garden meeting")
    expect(page.locator("details", has_text="Links")).to_contain_text("pixel.invalid")
    no_markup_was_rendered(page)


def test_the_preview_lists_changed_verdicts_and_heeds_since(trained, visit):
    trained.post(
        "labels", [r | {"label": "ham"} for r in synthetic.labelled(100, 1, 1, "p", source="mallory")]
    )
    trained.post("score", synthetic.labelled(40, 2, 1, "n"))
    changes = trained.post("revoke", {"source": "mallory", "dry_run": True})["changes"]
    page = visit(trained.url, "/#sources")
    expect(page.locator("#source-rows th").first).to_have_text("mallory stands out")
    page.get_by_role("button", name="Revoke…").first.click()
    expect(page.locator(".changes li > bdi")).to_have_text([change["excerpt"] for change in changes])
    assert changes
    page.get_by_label("Only labels given since").fill("2999-01-01T00:00")
    expect(page.get_by_role("button", name="Revoke 0 labels")).to_be_disabled()
    page.keyboard.press("Escape")
    assert len(trained.standing()) == 500


def test_many_classes_are_labelled_by_number_or_by_name(serve, visit):
    site = serve(model={"multiclass": True})
    first, second, _ = queued(site, ["where is my invoice", "天气怎么样", "reset my password"])
    page = visit(site.url)
    showing(page, first)
    page.keyboard.type(f"sl{MARKUP}\n")
    showing(page, second)
    expect(page.locator("#choices button bdi")).to_have_text([MARKUP])
    no_markup_was_rendered(page)
    page.keyboard.press("1")
    expect(page.locator("#outcome")).to_contain_text(second)
    assert site.standing() == {first: (MARKUP, "review"), second: (MARKUP, "review")}


def test_a_label_that_fails_is_reported_and_its_message_stays(site, visit, monkeypatch):
    def fail(records):
        raise UnavailableError("the broker is down")

    first, second, _ = queued(site)
    page = visit(site.url)
    showing(page, first)
    with monkeypatch.context() as outage:
        outage.setattr(site.service, "teach", fail)
        page.keyboard.press("s")
        expect(page.locator("#problem")).to_contain_text("the broker is down")
    page.keyboard.press("h")
    showing(page, second)
    expect(page.locator("#problem")).to_be_hidden()
    assert site.standing() == {first: ("ham", "review")}


def test_it_asks_for_the_main_token(serve, visit):
    site = serve(**TOKENS)
    first, _, _ = queued(site)
    page = visit(site.url)
    for token, problem in (("guess", "the token is wrong"), (TOKENS["score_token"], "scoring token")):
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in-problem")).to_contain_text(problem)
    page.get_by_label("Token", exact=True).fill(TOKENS["token"])
    page.keyboard.press("Enter")
    showing(page, first)
    page.reload()
    showing(page, first)


def test_the_dashboard_plots_errors_and_shows_drift(site, visit):
    audits = ids(10, audit=True)
    for n, id in enumerate(audits + ids(390)):
        site.saw(id, "ham", "review" if n >= 300 else "accept")
    site.post("labels", [{"id": id, "label": n < 2, "source": "review"} for n, id in enumerate(audits)])
    page = visit(site.url, "/#dashboard")
    expect(page.locator(".tiles .figure")).to_have_text(["400", "25.0%", "20.0%", "0"])
    expect(page.locator(".alarm")).to_contain_text("sent to review rose from 0.0% to 100.0%")
    expect(page.get_by_role("img", name="Error rate, by audit").locator("circle").first).to_be_visible()
    page.get_by_label("Period").select_option("720")
    expect(page.get_by_text("steps of 12 hours")).to_be_visible()


def test_the_api_reference_lists_every_route(site, visit):
    expect(visit(site.url, "/docs").locator("summary code")).to_have_text([route.path for route in ROUTES])


def test_another_sites_page_cannot_label(site, browser):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        request = {"method": "POST", "mode": "no-cors", "body": '{"text": "win", "label": "spam"}'}
        with page.expect_response(f"{site.url}/v1/labels") as answered:
            page.evaluate("([url, request]) => fetch(url, request)", [f"{site.url}/v1/labels", request])
        other.shutdown()
        assert answered.value.status == 403
    assert site.standing() == {}
