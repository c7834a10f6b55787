"""Find the parts of a mail that a reader is shown, within limits and whatever the damage."""

import re
from collections.abc import Iterator

import msgspec

from streamnb.data.document import LINE_CHARS
from streamnb.mail.bodies import CARD, FLOWED, HTML, PLAIN, TEXT_BYTES, TEXT_SIZE, Body
from streamnb.mail.charsets import decode_header
from streamnb.mail.headers import Head, read_head
from streamnb.mail.parameters import read_parameters
from streamnb.mail.transfer import is_encoded, unwrap
from streamnb.mail.work_limit import Budget, OverBudgetError

MAX_DEPTH = 32
"""How deeply multiparts and forwarded messages may nest."""
MAX_PARTS = 5000
HEADER_BYTES = 8192
"""How much of one header is decoded: more than `LINE_CHARS` characters take in any encoding."""
DEPTH = f"MIME nesting depth of {MAX_DEPTH} levels"
PARTS = f"{MAX_PARTS:,} MIME parts"
FIELD_LENGTH = f"header length of {HEADER_BYTES // 1024} KiB for a part's type or name"

_TEXT_PLAIN, _TEXT_HTML, _MESSAGE = b"text/plain", b"text/html", b"message/rfc822"
_FORMS = {
    **dict.fromkeys((_TEXT_HTML, b"application/xhtml+xml", b"image/svg+xml", b"text/x-amp-html"), HTML),
    **dict.fromkeys((b"text/calendar", b"text/x-vcalendar", b"application/ics"), CARD),
    **dict.fromkeys((b"text/vcard", b"text/x-vcard", b"text/directory"), CARD),
}
_NOT_PROSE = (b"text/rfc822-headers", b"text/rtf", b"text/css", b"text/javascript")
# A saved file is opened by its name, whatever type the sender gave it.
_KIND_OF_FILE = {
    **dict.fromkeys(("htm", "html", "shtm", "shtml", "xht", "xhtml", "svg"), _TEXT_HTML),
    **dict.fromkeys(("ics", "ical", "vcs", "vcf"), b"text/calendar"),
    **dict.fromkeys(("txt", "text", "md", "csv"), _TEXT_PLAIN),
    **dict.fromkeys(("eml", "mht", "mhtml"), _MESSAGE),
}
_BOUNDARY_END = re.compile(rb"(--)?[ \t]*+(?=\n|\Z)")
_LONGEST_BOUNDARY = 250
_LISTED_ATTACHMENTS = 200
_CR = ord("\r")


class Mail(msgspec.Struct, gc=False):
    """A mail, or one that is enclosed in another."""

    head: Head
    content: list["Body | Mail"]
    attachments: list[str]
    marked: bool = False
    """Whether a filter has tagged it as the original that its report is about."""


class Parts:
    """Walks the parts of a mail with LF line ends. Past a limit, the parts found so far are kept.

    fast-mail-parser and the standard library build the whole tree before any limit can apply, and the
    first gives up on a mail for one damaged part.
    """

    __slots__ = ("_attachments", "_budget", "_count")

    def __init__(self, budget: Budget) -> None:
        self._budget, self._count = budget, 0
        self._attachments: list[str] = []

    def read(
        self, mail: bytes, head: Head, start: int, end: int, depth: int = 0, marked: bool = False
    ) -> Mail:
        outer, self._attachments = self._attachments, []
        content = self._part(mail, head, start, end, depth, _TEXT_PLAIN, alone=depth == 0)
        own, self._attachments = self._attachments, outer
        return Mail(head, content, own, marked)

    def _part(
        self, mail: bytes, head: Head, start: int, end: int, depth: int, kind: bytes, alone: bool = False
    ) -> list[Body | Mail]:
        self._count += 1
        if self._count > MAX_PARTS or depth > MAX_DEPTH:
            self._budget.reach(DEPTH if depth > MAX_DEPTH else PARTS)
            return []
        declared, parameters = self._parameters(head.content_type)
        kind = declared if b"/" in declared else kind
        stray: list[Body | Mail] = [Body(memoryview(head.stray))] if head.stray else []
        if kind.startswith(b"multipart/"):
            children = self._multipart(mail, parameters.get(b"boundary", b""), start, end, depth, kind)
            if children is not None:
                return children
            kind = _TEXT_PLAIN
        disposition, filing = self._parameters(head.disposition) if head.disposition else (b"", {})
        marked = b"x-spam-type" in parameters
        if marked and depth:  # SpamAssassin can also attach the original as plain text.
            kind = _MESSAGE
        attached = disposition == b"attachment" or kind not in (_TEXT_PLAIN, _TEXT_HTML)
        if attached:
            name = _filename(filing.get(b"filename") or parameters.get(b"name", b""))
            if len(self._attachments) < _LISTED_ATTACHMENTS:
                self._attachments.append(f"{kind.decode()} {name}".rstrip())
            if not kind.startswith(b"message/"):
                kind = _KIND_OF_FILE.get(name.rpartition(".")[2].lower(), kind) if "." in name else kind
            if kind in (_MESSAGE, b"message/global", b"message/news"):
                return self._enclosed(mail, head, start, end, depth, marked)
            if kind not in _FORMS and (not kind.startswith(b"text/") or kind in _NOT_PROSE):
                return []
        form = _FORMS.get(kind, PLAIN)
        if b"delsp" in parameters and form == PLAIN:
            flowed = (parameters[b"delsp"].lower(), parameters.get(b"format", b"").lower())
            form = FLOWED if flowed == (b"yes", b"flowed") else form
        charset = parameters.get(b"charset", b"")
        # Mail programs show an attached text when there is nothing else.
        must_open = attached and not alone
        return [*stray, Body(memoryview(mail)[start:end], form, head.transfer_encoding, charset, must_open)]

    def _parameters(self, header: bytes) -> tuple[bytes, dict[bytes, bytes]]:
        if len(header) > HEADER_BYTES:
            header = b" ".join(header.split())
            if len(header) > HEADER_BYTES:
                self._budget.reach(FIELD_LENGTH)
        return read_parameters(header[:HEADER_BYTES])

    def _head(self, mail: bytes, start: int, end: int) -> tuple[Head, int]:
        """The headers of a part, paid for with the decoding that they will need."""
        head, body = read_head(mail, start, end, self._budget)
        decoded = head.content_type + head.disposition + head.subject + head.sender
        self._budget.spend(10 + (body - start) // 32 + len(decoded) // 16 + 2 * decoded.count(b"="))
        return head, body

    def _multipart(
        self, mail: bytes, boundary: bytes, start: int, end: int, depth: int, kind: bytes
    ) -> list[Body | Mail] | None:
        """The parts that are shown, or None if the boundary never comes: the content is then plain text."""
        default = _MESSAGE if kind == b"multipart/digest" else _TEXT_PLAIN
        children = []
        try:
            for first, last in _sections(
                mail, boundary.rstrip()[:_LONGEST_BOUNDARY], start, end, self._budget
            ):
                inner, body = self._head(mail, first, last)
                children.append(self._part(mail, inner, body, last, depth + 1, default))
                if self._count > MAX_PARTS or depth == MAX_DEPTH:
                    break
        except OverBudgetError:
            children.append([])
        if not children:
            return None
        if kind != b"multipart/alternative":
            return [item for child in children for item in child]
        # The last alternative is the one preferred, and HTML is preferred to plain text.
        shown = max(reversed(children), key=lambda child: max(map(_preference, child), default=0))
        others = (item for child in children if child is not shown for item in child)
        # An invitation is shown beside whichever is chosen.
        return shown + [item for item in others if isinstance(item, Body) and item.form == CARD]

    def _enclosed(
        self, mail: bytes, head: Head, start: int, end: int, depth: int, marked: bool
    ) -> list[Body | Mail]:
        try:
            if is_encoded(head.transfer_encoding):
                # Each level is a copy, so only as much is unwrapped as could be read.
                if end - start > TEXT_BYTES:
                    self._budget.reach(TEXT_SIZE)
                wrapped = mail[start : min(end, start + TEXT_BYTES)]
                self._budget.spend(len(wrapped) // 64)
                mail = with_newlines(unwrap(wrapped, head.transfer_encoding, self._budget))
                start, end = 0, len(mail)
            inner, body = self._head(mail, after_envelope(mail, start, end), end)
        except OverBudgetError:
            return []
        return [self.read(mail, inner, body, end, depth + 1, marked)]


def sole_body(mail: bytes, head: Head, start: int) -> Body | None:
    """The body of a mail that is one text or page and nothing else, as most are. They need no walk."""
    if (
        head.stray
        or len(head.content_type) > HEADER_BYTES
        or head.disposition.strip() not in (b"", b"inline")
    ):
        return None
    kind, parameters = read_parameters(head.content_type)
    if kind not in (b"", _TEXT_PLAIN, _TEXT_HTML) or b"delsp" in parameters:
        return None
    form = HTML if kind == _TEXT_HTML else PLAIN
    return Body(memoryview(mail)[start:], form, head.transfer_encoding, parameters.get(b"charset", b""))


def _preference(item: Body | Mail) -> int:
    if isinstance(item, Mail):
        return 2
    if not item.data:
        return 0
    return 1 if item.attached else 3 if item.form == HTML else 2


def with_newlines(raw: bytes) -> bytes:
    """The mail with LF line ends."""
    if _CR not in raw:
        return raw
    if b"\n" not in raw:
        return raw.replace(b"\r", b"\n")
    mail = raw.replace(b"\r\n", b"\n")
    if _CR not in mail:
        return mail
    # Each careless conversion has added one more CR.
    while b"\r\r" in mail:
        mail = mail.replace(b"\r\r", b"\r")
    return mail.replace(b"\r\n", b"\n")


_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*:)[^\n]*\n){0,4}")


def after_envelope(mail: bytes, start: int, end: int) -> int:
    """Where the headers begin: after a byte order mark and the `From ` line of an mbox."""
    found = _ENVELOPE.match(mail, start, end)
    return found.end() if found else start


def header_text(value: bytes, head: Head) -> str:
    """One of the header values in `head`, decoded and cut to a line."""
    text = value.decode("latin-1")
    if not text.isascii() or "=?" in text or "\x1b" in text:
        charset = read_parameters(head.content_type[:HEADER_BYTES])[1].get(b"charset", b"")
        text = decode_header(b" ".join(value.split())[:HEADER_BYTES], charset)
    text = text.strip()
    return (text if text.isprintable() and "  " not in text else " ".join(text.split()))[:LINE_CHARS]


def _sections(
    mail: bytes, boundary: bytes, start: int, end: int, budget: Budget
) -> Iterator[tuple[int, int]]:
    """The start and end of each part of a multipart. The last needs no closing boundary."""
    if not boundary:
        return
    marker = b"\n--" + boundary
    first, exact = -1, None
    budget.spend((end - start) // 1024)  # Each level of nesting searches its content again.
    at = mail.find(marker, max(start - 1, 0), end)
    while at >= 0:
        rest = _BOUNDARY_END.match(mail, at + len(marker), end)
        if rest is None:
            # Another boundary starts like this one. A pattern is slow to compile, but skips them all.
            if exact is None:
                budget.spend(200 + 2 * len(marker))
                exact = re.compile(re.escape(marker) + _BOUNDARY_END.pattern)
            rest = exact.search(mail, at, end)
            budget.spend(((rest.start() if rest else end) - at) // 128)
            if rest is None:
                break
            at = rest.start()
        if first >= 0:
            yield first, max(first, at)
        if rest[1]:
            return
        first = min(rest.end() + 1, end)
        at = mail.find(marker, rest.end(), end)
    if first >= 0:
        yield first, end


def _filename(name: bytes) -> str:
    text = decode_header(name) if name else ""
    # The extension says the most, so a long name loses its middle.
    return text if len(text) <= 100 else text[:80] + text[-20:]
