"""What a moderator does and sees."""

import threading
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.http.running import ids

MARKUP = """"'><img src=x onerror=alert(1)><script>alert(2)</script><u>&amp;#?/.."""
TEXTS = ["claim your free prize", "lunch at the station tomorrow?", "minutes of the garden committee"]
COPIES = [f"Dear {name}, your parcel is held at the depot: pay the release fee today" for name in "ABC"]
OFFER = "Cheap viewers for your stream at boost-{}.example, the first thousand are on us #{}"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def queued(site, texts=TEXTS):
    site.post("score", [{"id": id, "text": text} for id, text in zip(ids(len(texts)), texts, strict=True)])
    return [item["id"] for item in site.get("review")["items"]]


def at(view, **parameters):
    return f"/#{view}?{urlencode(parameters)}"


def showing(page, id):
    expect(page.locator("#message-id")).to_have_text(id)
    expect(page.locator("#desk")).to_have_attribute("aria-busy", "false")


def press(page, key):
    """Once the page takes it. Out of view, the desk ignores keys although its buttons are enabled."""
    expect(page.locator("#desk")).to_be_visible()
    expect(page.locator("#undo" if key == "u" else "#skip")).to_be_enabled()
    page.keyboard.press(key)


def outcome(page, words):
    expect(page.locator("#outcome")).to_contain_text(words)
    expect(page.locator("#desk")).to_have_attribute("aria-busy", "false")


def listed(page):
    return page.locator("#found .excerpt")


def look_again(page):
    """Coming back to the tab refreshes it at once, which spares a test the wait."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def tab(page, name):
    """The view changes a moment after the click, and until then a check would read the old one."""
    link = page.get_by_role("navigation", name="Views").get_by_role("link", name=name)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def no_markup_was_rendered(page):
    expect(page.locator("body > :not(header) :is(img, script, u)")).to_have_count(0)


def fits_the_screen(page):
    """Nothing scrolls sideways."""
    scrolling = "html, main:not([hidden]), #pane, .wide, dialog[open]"
    return page.eval_on_selector_all(scrolling, "all => all.every(one => one.scrollWidth <= one.clientWidth)")


@contextmanager
def paused(site, method, then=None):
    """The service's method waits until the block ends, and `then` runs in its place, if given.

    The block does not end before the method is called: the server may be well behind the page.
    """
    real, called, resumed = getattr(site.service, method), threading.Event(), threading.Event()

    def wait(*arguments):
        called.set()
        resumed.wait()
        return (then or real)(*arguments)

    setattr(site.service, method, wait)
    try:
        yield
        assert called.wait(60), f"{method} was never called"
    finally:
        delattr(site.service, method)
        resumed.set()


def sign_in(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.get_by_role("button", name="Sign in").click()
    return page
