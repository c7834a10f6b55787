"""A mail in Try is read as its file is. All mails are synthetic."""

import pytest
from playwright.sync_api import expect

from tests.http.page.using import outcome, press

LARGEST = 41 * 2**20
HEAD = "From: ann@example.org\r\nSubject: lunch\r\n"


def part(text, charset, kind="plain"):
    declared = f"Content-Type: text/{kind};\r\n charset={charset}\r\nContent-Transfer-Encoding: 8bit"
    return f"{declared}\r\n\r\n{text}\r\n", charset.strip('"')


MAILS = {
    "crlf": [(f"{HEAD}\r\nsee you at noon\r\n", "ascii")],
    "other headers first": [(f"X-Mailer: a\r\nDKIM-Signature: v=1;\r\n\tb=x\r\n{HEAD}\r\nnoon\r\n", "ascii")],
    "latin": [
        ("Subject: Café\r\nFrom: é@example.org\r\n", "latin-1"),
        part("Grüße, à bientôt", "ISO-8859-1"),
    ],
    "windows": [(HEAD, "ascii"), part("“Frühstück” für 5 €\r\n-- \r\nRené", '"windows-1252"')],
    "utf-8": [(HEAD, "ascii"), part("Grüße 😀 привет", "UTF-8")],
    "japanese": [(HEAD, "ascii"), part("お昼ご飯を食べましょう", "Shift_JIS")],
    "meta": [(f"{HEAD}Content-Type: text/html\r\n\r\n<meta charset=koi8-r><p>обед\r\n", "koi8-r")],
    "parts": [
        (f'{HEAD}Content-Type: multipart/mixed; boundary="a.(b"\r\n\r\n--a.(b\r\n', "ascii"),
        part("обед в полдень", "koi8-r"),
        ("--a.(b\r\n\r\nnaïve\r\n--a.(b\r\n", "utf-8"),
        (f"Content-Type: message/rfc822\r\n\r\n{HEAD}", "ascii"),
        part("<p>żółty obiad", "iso-8859-2", "html"),
        ("--a.(b--\r\n", "ascii"),
    ],
}


def as_file(pieces):
    return b"".join(text.encode(charset) for text, charset in pieces)


def read(site, mail):
    return site.client.post("/v1/message", content=mail, headers={"Content-Type": "message/rfc822"}).json()


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.get_by_label("Try a message").press("Control+a")
    with page.expect_response("**/v1/message?*") as answered:
        page.keyboard.press("Control+v")
    return answered.value.json()


def choose(page, data):
    page.locator("#draft-file").set_input_files({"name": "a.eml", "mimeType": "text/plain", "buffer": data})


@pytest.fixture
def page(trained, visit):
    opened = visit(trained.url, "/#try", permissions=["clipboard-read", "clipboard-write"])
    expect(opened.get_by_label("Try a message")).to_be_focused()  # keys, unlike clicks, do not wait for it
    return opened


@pytest.mark.parametrize("name", MAILS)
def test_a_pasted_mail_gets_the_id_and_verdict_of_its_file(trained, page, name):
    assert paste(page, "".join(text for text, _ in MAILS[name])) == read(trained, as_file(MAILS[name]))
    expect(page.locator(".letter")).to_be_visible()
    expect(page.locator("#misread")).to_be_hidden()


def test_each_paste_over_the_whole_text_is_taken_for_what_it_is(page):
    for text, is_mail in ((f"{HEAD}\r\nnoon", True), ("Note: one\r\nAlso: two\r\n\r\nthree", False)):
        paste(page, text)
        expect(page.get_by_label("It is a whole mail")).to_be_checked(checked=is_mail)


@pytest.mark.parametrize(("text", "charset"), [("caf\ufffd", "utf-8"), ("привет", "iso-8859-1")])
def test_a_paste_that_cannot_be_the_files_text_says_so(page, text, charset):
    paste(page, HEAD + part(text, charset)[0])
    expect(page.locator("#misread")).to_contain_text("Choose its file")


def test_a_file_goes_unchanged_is_labelled_and_gives_way_to_typing(trained, page):
    mail = as_file(MAILS["parts"]) + bytes(range(256))
    expected = read(trained, mail)
    page.get_by_label("Try a message").fill("typed before")
    choose(page, mail)
    expect(page.locator("#message-id")).to_have_text(expected["id"])
    expect(page.get_by_label("Try a message")).to_be_hidden()
    page.get_by_role("button", name="Back to typing").click()
    expect(page.locator(".text")).to_have_text("typed before")
    page.locator("#draft-file").focus()
    choose(page, mail)
    expect(page.locator("#message-id")).to_have_text(expected["id"])
    press(page, "h")
    outcome(page, "Labelled")
    assert trained.get("message", id=expected["id"])["document"] == expected["document"]
    expect(page.get_by_label("Try a message")).to_be_visible()


def test_a_file_is_read_up_to_the_limit_and_refused_unsent_beyond_it(site, visit, tmp_path):
    page, file = visit(site.url, "/#try"), tmp_path / "large.eml"
    file.write_bytes(f"{HEAD}Content-Type: image/png\r\n\r\n".encode().ljust(LARGEST, b"x"))
    page.locator("#draft-file").set_input_files(file)
    expect(page.locator(".letter h1")).to_have_text("lunch")
    page.route("**/v1/message?*", lambda route: route.abort())
    for size, words in ((LARGEST + 1, "larger than the limit of 41 MiB"), (0, "is empty")):
        with (file := tmp_path / f"{size}.eml").open("wb") as written:
            written.truncate(size)
        page.locator("#draft-file").set_input_files(file)
        expect(page.locator("#message")).to_contain_text(words)


@pytest.mark.parametrize("tenants", [["ann"], ["ann", "bob"]])
def test_a_moderator_of_several_tenants_is_asked_whose_draft_it_is(site, visit, tenants):
    account = site.account("mo", "moderator", *tenants)
    page = visit(site.url, "/#try", token=account.token)
    page.get_by_label("Try a message").fill("hello there")
    if len(tenants) > 1:
        expect(page.locator("#message")).to_contain_text("Choose the tenant")
        page.locator("#message").get_by_role("link", name="bob").click()
    page.get_by_role("button", name="ham").click()
    outcome(page, "Labelled")
    assert site.taught() == {(tenants[-1], "hello there", "ham")}
