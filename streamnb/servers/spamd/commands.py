"""Answer each command of the protocol."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from streamnb.data.answers import Failure
from streamnb.data.records import MAX_MESSAGE_BYTES, Record
from streamnb.mail.marks import mark
from streamnb.servers.judging import Judge
from streamnb.servers.spamd.request import Exit, RefusalError, Request
from streamnb.servers.spool import Spool
from streamnb.servers.wording import REQUIRED, Marks
from streamnb.service.embedded import Service

_OK = "SPAMD/1.1 0 EX_OK\r\n"
_SOURCE = "spamd"
"""The source of a label whose request names no user."""


@dataclass(frozen=True)
class Options:
    allow_tell: bool = False
    tell_reports: bool = False
    """Whether TELL gives end users' reports, rather than a moderator's labels."""
    user_tenant: bool = False
    """Whether a request's User is its tenant."""


def answer(request: Request, mail: Spool, content: Spool, judge: Judge, options: Options) -> Iterable[bytes]:
    """The pieces of the reply, which may be read from `mail` and from `content`, an empty spool."""
    if request.command == "SKIP":
        return []
    if request.command == "PING":
        return [b"SPAMD/1.5 0 PONG\r\n"]
    tenant = request.headers.get("user") or None if options.user_tenant else None
    if request.command != "TELL":
        return _scan(request, mail, content, judge, tenant)
    if not options.allow_tell:
        raise RefusalError(Exit.EX_NOPERM, "learning is off: start streamnb with --allow-tell")
    return [f"{_OK}{_tell(request, mail, judge.service, tenant, options.tell_reports)}\r\n".encode()]


def _scan(request: Request, mail: Spool, content: Spool, judge: Judge, tenant: str | None) -> Iterable[bytes]:
    command = request.command

    def scan(start: bytes) -> tuple[Marks, int]:
        """Also returns where the part of the mail begins that follows `content` in the reply."""
        marks = judge.marks(start, mail.size, tenant, explain=command.startswith("REPORT"))
        if command in ("PROCESS", "HEADERS"):
            head, body = mark(start, marks.headers(), trial=marks.trial)
            content.write(head)
            return marks, body if command == "PROCESS" else mail.size
        if command == "SYMBOLS":
            content.write(marks.symbols().encode())
        elif command == "REPORT" or (command == "REPORT_IFSPAM" and marks.spam):
            content.write(marks.report().encode())
        return marks, mail.size

    marks, body = mail.use(scan, MAX_MESSAGE_BYTES)
    # Exim speaks 1.2, and defers the mail if it is sent a length.
    sized = command != "CHECK" and request.version >= (1, 3)
    length = f"Content-length: {content.size + mail.size - body}\r\n" if sized else ""
    # Clients refuse or file mail by this line, so in a trial it says nothing.
    spam, points = (False, 0.0) if marks.trial else (marks.spam, marks.points)
    head = f"{_OK}{length}Spam: {spam} ; {points:.1f} / {REQUIRED}\r\n\r\n".encode()
    pieces = chain(content.pieces(), mail.pieces(body))
    return chain([head + next(pieces, b"")], pieces)  # rspamd reads only the first piece that arrives


def _tell(request: Request, mail: Spool, service: Service, tenant: str | None, report: bool) -> str:
    """Learn or forget. Returns the header that says what changed, if anything did."""
    learn, forget = (
        "local" in request.headers.get(name, "").lower().replace(",", " ").split()
        for name in ("set", "remove")
    )
    label = request.headers.get("message-class", "").lower()
    if learn and (forget or label not in ("spam", "ham")):
        raise RefusalError(
            Exit.EX_PROTOCOL, "Set: local needs Message-class: spam or ham, and no Remove: local"
        )
    if not (learn or forget):
        if "set" in request.headers or "remove" in request.headers:
            return ""  # only the remote databases were meant, and there are none
        raise RefusalError(Exit.EX_PROTOCOL, "TELL needs Set: local or Remove: local")
    # The id comes from the content and not from the mail's X-Streamnb-Id, which a sender can forge.
    record = Record(
        label=label if learn else None,
        forget=forget,
        source=request.headers.get("user") or _SOURCE,
        tenant=tenant,
        report=report,
    )
    # Learning may wait long for the writer, so only parsing takes the mail's turn.
    entries = mail.use(
        lambda raw: service.engine.parser.labels([replace(record, raw=raw)]), MAX_MESSAGE_BYTES
    )
    [receipt] = service.learn(entries)
    if isinstance(receipt, Failure):
        raise RefusalError(Exit.EX_DATAERR, receipt.error)
    if receipt.result == "refused" and not report:  # a user can do nothing about being outranked
        raise RefusalError(Exit.EX_DATAERR, receipt.reason or "the label was refused")
    if receipt.result in ("unchanged", "refused"):
        return ""
    return "DidSet: local\r\n" if learn else "DidRemove: local\r\n"
