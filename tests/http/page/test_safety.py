"""Message text stays text, and other sites stay out."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.http.page.using import MARKUP, no_markup_was_rendered, outcome, press, showing
from tests.http.running import ids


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
    press(page, "s")
    outcome(page, id)
    assert site.standing()[id] == ("spam", "review")
    press(page, "u")
    showing(page, id)

    page.get_by_role("link", name="Sources").click()
    page.get_by_role("row").filter(has_text=source).get_by_role("link").click()
    expect(page.locator("#revoked")).to_have_text(source)
    expect(page.locator("#preview .figure").nth(1)).to_have_text("1")
    no_markup_was_rendered(page)
    assert site.standing() == {"t": ("spam", source)}
    page.get_by_role("button", name="Revoke 1 label").click()
    expect(page.locator("#source-list tbody tr")).to_have_count(1)
    expect(page.locator("#news")).to_contain_text(source)
    assert site.standing() == {"t": ("ham", "ana")}
    page.get_by_role("button", name="Rebuild").click()
    expect(page.locator("#news code")).to_have_text(site.post("rebuild")["digest"][:16])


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
