"""Decode the parts of a mail that hold text, within one allowance of bytes for them all."""

import msgspec
from msgspec.structs import replace

from streamnb.data.document import TEXT_CHARS
from streamnb.mail.cards import read_card, unfold
from streamnb.mail.charsets import declared_in_page, decode_text
from streamnb.mail.html.page import Page, read_page
from streamnb.mail.transfer import unwrap
from streamnb.mail.work_limit import Budget
from streamnb.text.spacing import squeeze_text

TEXT_BYTES = 8 * 2**20
"""How much of a mail's text and HTML is read."""
TEXT_SIZE = f"text size of {TEXT_BYTES // 2**20} MiB"

# The forms of a body. FLOWED is plain text whose lines may end inside a word.
PLAIN, FLOWED, HTML, CARD = range(4)


class Body(msgspec.Struct, frozen=True, gc=False):
    """A part that holds text, not yet decoded."""

    data: memoryview
    form: int = PLAIN
    transfer_encoding: bytes = b""
    charset: bytes = b""
    attached: bool = False
    """Whether the recipient has to open this part to see it."""


class BodyReader:
    """Reads the bodies of one mail, the most important first."""

    __slots__ = ("_budget", "_card", "_has_page", "_left")

    def __init__(self, budget: Budget) -> None:
        self._budget, self._left, self._has_page = budget, TEXT_BYTES, False
        self._card = ("", "")

    def read(self, body: Body) -> Page:
        data = body.data
        if len(data) <= self._left:
            self._left -= len(data)
            return self._page(self._decode(data.tobytes(), body), body.form)
        # Of a part that is too long, read both ends, and leave a quarter of the allowance for later parts.
        quarter = self._left = self._left // 4
        last = data[len(data) - quarter :].tobytes()
        start = self._decode(data[: 2 * quarter].tobytes(), body)
        end = self._decode(last[last.find(b"\n") + 1 :], body)
        self._budget.reach(TEXT_SIZE)
        return self._page(f"{start}\n{end}", body.form)

    def _decode(self, data: bytes, body: Body) -> str:
        if body.transfer_encoding:
            data = unwrap(data, body.transfer_encoding, self._budget)
        if body.form == HTML:
            return decode_text(data, body.charset, declared_in_page)
        text = decode_text(unfold(data) if body.form == CARD else data, body.charset)
        return text.replace("\r\n", "\n") if "\r" in text else text

    def _page(self, text: str, form: int) -> Page:
        if form == HTML:
            # Past the budget, a first page is still read for its text.
            if self._has_page and self._budget.left < 0:
                return Page("")
            self._has_page = True
            return read_page(text, self._budget)
        if form == CARD:
            card = read_card(text, self._budget)
            if card == self._card:  # An invitation often comes twice, to be shown and as a file.
                return Page("")
            text, html = self._card = card
            if html:
                page = self._page(html, HTML)
                return replace(page, text=squeeze_text(f"{page.text}\n{text}"))
        elif form == FLOWED:
            text = text.replace("\n-- \n", "\n--  \n\n").replace(" \n", "")
        return Page(squeeze_text(text) if len(text) > TEXT_CHARS else text)
