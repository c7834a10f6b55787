"""Turn a raw mail into a document, and derive its id."""

import hashlib
import re
from collections.abc import Iterable

import numpy as np

from streamnb.errors import InputError
from streamnb.text.charsets import decode_text
from streamnb.text.document import FIELD_CHARS, HEAD_CHARS, TAIL_CHARS, Document, clip
from streamnb.text.headers import Head, read_head
from streamnb.text.html.page import read_page
from streamnb.text.mime import Parts, after_envelope, header_text, with_newlines
from streamnb.text.spacing import squeeze

MAX_MAIL_BYTES = 64 * 2**20
TEXT_BYTES = 8 * 2**20
"""How much of a mail's text and HTML is read. If there is more, each part gets an equal share."""

_QUOTED_FROM = re.compile(rb"\n>++From ")
_LINES = re.compile(rb"(?s:.){1,65536}+.*+")


def parse_mail(raw: bytes) -> Document:
    """Any bytes give a document, unless they are past a limit of size, depth, parts or header length."""
    mail, head, start = _open(raw)
    parts = Parts(mail, head, start)
    texts, pages = [], []
    share = TEXT_BYTES
    if len(mail) > TEXT_BYTES and sum(len(body.data) for body in parts.bodies) > TEXT_BYTES:
        share //= len(parts.bodies)
    for body in parts.bodies:
        text = body.text(share)
        if body.is_html:
            pages.append(read_page(text))
            text = pages[-1].text
        elif len(text) > HEAD_CHARS + TAIL_CHARS or len(parts.bodies) > 1:
            text = squeeze(np.frombuffer(bytearray(text, "utf-8"), np.uint8))
        texts.append(text)
    return Document(
        clip("\n".join(texts).strip()),
        header_text(head.subject, head),
        header_text(head.sender, head),
        decode_text(head.others),
        _field(" ", [page.markup for page in pages]) if pages else "",
        _field(" ", dict.fromkeys(host for page in pages for host in page.hosts)) if pages else "",
        _field("\n", parts.attachments) if parts.attachments else "",
        _field("\n", [page.hidden for page in pages]) if pages else "",
    )


def mail_id(raw: bytes) -> str:
    """A hash of the body and of the headers that the author wrote and no relay or mail store changes."""
    mail, head, start = _open(raw)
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
    body = b"".join((b"\n", head.stray, memoryview(mail)[start:]))
    if b">From " in body:
        # Piece by piece, because a substitution takes far more memory than its text.
        body = b"".join(_QUOTED_FROM.sub(b"\nFrom ", piece[0]) for piece in _LINES.finditer(body))
    digest.update(body.strip())
    return digest.hexdigest()[:24]


def warm_up() -> None:
    """Load the kernels now, or compile them on the first run, so that no mail waits for that."""
    parse_mail(b"Content-Type: text/html\n\n<p>sample")


def _open(raw: bytes) -> tuple[bytes, Head, int]:
    if len(raw) > MAX_MAIL_BYTES:
        raise InputError(f"the mail is larger than the limit of {MAX_MAIL_BYTES // 2**20} MiB")
    mail = with_newlines(raw)
    head, start = read_head(mail, after_envelope(mail, 0, len(mail)), len(mail))
    return mail, head, start


def _field(separator: str, pieces: Iterable[str]) -> str:
    return separator.join(pieces).strip()[:FIELD_CHARS]
