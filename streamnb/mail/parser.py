"""Turn a raw mail into a document, and derive its id."""

import base64
import hashlib
import re
from collections.abc import Iterable
from functools import reduce
from operator import iadd

import msgspec
from msgspec.structs import replace

from streamnb.data.document import FIELD_CHARS, LINE_CHARS, TEXT_CHARS, Document, fit
from streamnb.errors import InputError
from streamnb.mail.bodies import Body, BodyReader
from streamnb.mail.carriers import with_enclosed, with_quoted
from streamnb.mail.charsets import decode_text
from streamnb.mail.correspondence import MESSAGE_ID
from streamnb.mail.headers import Head, read_head
from streamnb.mail.html.page import Page
from streamnb.mail.mime import Mail, Parts, after_envelope, header_text, sole_body, with_newlines
from streamnb.mail.recipients import also_for, fitted
from streamnb.mail.work_limit import Budget
from streamnb.text.prose import with_links
from streamnb.text.senders import address_in, organisation_of, shortened
from streamnb.text.spacing import squeeze_text

MAX_MAIL_BYTES = 64 * 2**20
_CARRIERS = 3  # a report on a forward of a forward; what lies deeper is learned with its carrier

_QUOTED_FROM = re.compile(rb"\n>++From ")
_LINES = re.compile(rb"(?s:.){1,65536}+.*+")


class _Content(msgspec.Struct, gc=False):
    """What was read of a mail, with all that it encloses."""

    pages: list[Page]
    attachments: list[str]
    document: Document | None


def parse_mail(raw: bytes) -> Document:
    """Any bytes within the limit of size give a document. Past another limit, `Document.limit` names it."""
    budget = Budget(len(raw))
    mail, head, start = _open(raw, budget)
    document: Document | None
    if body := sole_body(mail, head, start):
        document = with_quoted(_document(head, [BodyReader(budget).read(body)], []))
    else:
        found = Parts(budget).read(mail, head, start, len(mail))
        document = _read(found, BodyReader(budget), _CARRIERS).document
        assert document is not None
    return _with_limit(document, budget.limit) if budget.limit else document


def _with_limit(document: Document, limit: str) -> Document:
    wrapped, forwarded = (one and _with_limit(one, limit) for one in (document.wrapped, document.forwarded))
    return replace(document, limit=limit, wrapped=wrapped, forwarded=forwarded)


def _read(mail: Mail, reader: BodyReader, carriers: int) -> _Content:
    """Read the bodies and the enclosed mails.

    `carriers` is how many more levels of enclosed mail get a document. Below 0, this mail gets none.
    """
    pages: list[Page] = []
    own: list[Page] = []
    attachments = mail.attachments
    enclosed: list[tuple[Mail, _Content]] = []
    content = mail.content
    if len(content) > 1:
        content = sorted(content, key=lambda item: isinstance(item, Body) and item.attached)
    for item in content:
        if isinstance(item, Body):
            own.append(reader.read(item))
            pages.append(own[-1])
        else:
            inner = _read(item, reader, -1 if enclosed else carriers - 1)
            enclosed.append((item, inner))
            pages += [Page(header_text(item.head.subject, item.head)), *inner.pages]
    if enclosed:
        attachments = attachments + [line for _, inner in enclosed for line in inner.attachments]
    if carriers < 0:
        return _Content(pages, attachments, None)
    whole = _document(mail.head, pages, attachments)
    if not enclosed or (first := enclosed[0][1].document) is None:
        return _Content(pages, attachments, with_quoted(whole))
    if len(enclosed) > 1:  # A label teaches one message, so they are joined under the headers of the first.
        together = [page for _, inner in enclosed for page in inner.pages]
        first = _document(enclosed[0][0].head, together, attachments[len(mail.attachments) :])
    carrier = _document(mail.head, own, mail.attachments)
    first = also_for(whole.recipients, first)
    return _Content(pages, attachments, with_enclosed(whole, carrier, first, enclosed[0][0].marked))


def _document(head: Head, pages: list[Page], attachments: list[str]) -> Document:
    if len(pages) == 1:
        texts = [pages[0].text.strip()]
    else:
        texts = [text for page in pages if (text := squeeze_text(page.text))]
    is_cut = sum(map(len, texts)) + len(texts) - 1 > TEXT_CHARS
    document = Document(
        fit(texts) if is_cut else "\n".join(texts),
        header_text(head.subject, head),
        _sender(head),
        decode_text(head.others),
        recipients=fitted(head.recipients.decode(errors="replace")),
        message_id=head.message_id.strip()[:LINE_CHARS].decode(errors="replace"),
        mailing_list=_list_name(head.list_id) if head.list_id else "",
        replies_to=_thread(head.references + head.in_reply_to),
    )
    if len(pages) == 1 and not (pages[0].markup or attachments or is_cut):
        return document
    document = replace(
        document,
        markup=_field(" ", [page.markup for page in pages if page.markup]),
        attachments=_field("\n", attachments),
        hidden=_field("\n", [page.hidden for page in pages if page.markup]),
    )
    return with_links(document, [link for page in pages for link in page.links], texts if is_cut else ())


def _list_name(list_id: bytes) -> str:
    name = list_id[-LINE_CHARS:].rpartition(b"<")[2].partition(b">")[0]
    return name.strip().lower().decode(errors="replace")


def _thread(references: bytes) -> str:
    """The Message-IDs of the last mails before this one in its thread."""
    if not references:
        return ""
    return " ".join(dict.fromkeys(MESSAGE_ID.findall(references[-LINE_CHARS:].decode(errors="replace"))))


def _sender(head: Head) -> str:
    shown = header_text(head.sender, head)
    if len(head.sender) <= LINE_CHARS and b"=?" not in head.sender:
        return shown
    return shortened(shown, address_in(decode_text(head.sender)))


def mail_id(raw: bytes) -> str:
    """A hash of the body and of the headers that the author wrote and no relay or mail store changes."""
    mail, head, start = _open(raw, Budget(0), others=False)
    digest = hashlib.sha256()
    for value in (
        head.message_id,
        head.date,
        head.sender,
        head.to,
        head.subject,
        head.content_type,
        head.transfer_encoding,
    ):
        digest.update(b"".join(value.split()) + b"\n")
    # An mbox quotes lines that start with "From ", and adds an empty line at the end.
    body: bytes | bytearray = b"".join((b"\n", head.stray, memoryview(mail)[start:]))
    del mail  # Each step below copies the mail, so this one is freed first.
    if b">From " in body:
        # Piece by piece, because a substitution takes far more memory than its text.
        pieces = (_QUOTED_FROM.sub(b"\nFrom ", piece[0]) for piece in _LINES.finditer(body))
        body = reduce(iadd, pieces, bytearray())
    digest.update(body.strip())
    return digest.hexdigest()[:24]


def warm_up() -> None:
    """Load the kernels now, or compile them on the first run, so that no mail waits for that."""
    # `scale` sets a bool and `opacity` a number, and a kernel is compiled for each type.
    style = "<style>p:has(b):first-child b,b+b{--a:0;opacity:var(--a);scale:1}.a{top:0}</style>"
    page = base64.b64encode(f"{style}<p><b><a href=//a.example>sample".encode())
    organisation_of("a.example")
    parse_mail(b"\n" + b"long " * TEXT_CHARS)
    parse_mail(b"Content-Type: text/html\nContent-Transfer-Encoding: base64\n\n" + page)


def _open(raw: bytes, budget: Budget, others: bool = True) -> tuple[bytes, Head, int]:
    if len(raw) > MAX_MAIL_BYTES:
        raise InputError(f"the mail is larger than the limit of {MAX_MAIL_BYTES // 2**20} MiB")
    mail = with_newlines(raw)
    head, start = read_head(mail, after_envelope(mail, 0, len(mail)), len(mail), budget, others)
    return mail, head, start


def _field(separator: str, pieces: Iterable[str]) -> str:
    return separator.join(pieces).strip()[:FIELD_CHARS]
