"""Answer each command of the protocol."""

from streamnb.errors import UnavailableError
from streamnb.records import Failure, Record
from streamnb.servers.spamd import wording
from streamnb.servers.spamd.request import Exit, RefusalError, Request
from streamnb.service import Service
from streamnb.text.marks import mark

Reply = list[bytes | memoryview]

_OK = "SPAMD/1.1 0 EX_OK\r\n"
_SOURCE = "spamd"
"""The source of a label whose request names no user."""


def answer(request: Request, service: Service, allow_tell: bool) -> Reply:
    """The pieces of the reply, or `RefusalError`."""
    if request.command == "SKIP":
        return []
    # A client that is told to come back tries its next server.
    if (problem := service.problem()) is not None:
        raise RefusalError(Exit.EX_TEMPFAIL, f"streamnb is not ready: {problem}")
    if request.command == "PING":
        return [b"SPAMD/1.5 0 PONG\r\n"]
    if request.command != "TELL":
        return _scan(request, service)
    if not allow_tell:
        raise RefusalError(Exit.EX_NOPERM, "learning is off: start streamnb with --allow-tell")
    return [f"{_OK}{_tell(request, service)}\r\n".encode()]


def _scan(request: Request, service: Service) -> Reply:
    command = request.command
    [verdict] = service.score([Record(raw=request.mail)], explain=command.startswith("REPORT"))
    if isinstance(verdict, Failure):
        raise RefusalError(Exit.EX_DATAERR, verdict.error)
    spam, points = verdict.action == "reject", wording.points(verdict, service.engine.settings)
    content: Reply = []
    if command in ("PROCESS", "HEADERS"):
        head, body = mark(request.mail, wording.headers(verdict, points))
        content = [head, body] if command == "PROCESS" else [head]
    elif command == "SYMBOLS":
        content = [wording.symbols(verdict).encode()]
    elif command == "REPORT" or (command == "REPORT_IFSPAM" and spam):
        content = [wording.report(verdict, points).encode()]
    # Exim speaks 1.2, and defers the mail if it is sent a length.
    sized = command != "CHECK" and request.version >= (1, 3)
    length = f"Content-length: {sum(map(len, content))}\r\n" if sized else ""
    return [f"{_OK}{length}Spam: {spam} ; {points:.1f} / {wording.REQUIRED}\r\n\r\n".encode(), *content]


def _tell(request: Request, service: Service) -> str:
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
        raw=request.mail,
        label=label if learn else None,
        forget=forget,
        source=request.headers.get("user") or _SOURCE,
    )
    try:
        [receipt] = service.label([record])
    except UnavailableError as error:
        raise RefusalError(Exit.EX_TEMPFAIL, str(error)) from error
    if isinstance(receipt, Failure):
        raise RefusalError(Exit.EX_DATAERR, receipt.error)
    if receipt.result == "refused":
        raise RefusalError(Exit.EX_DATAERR, receipt.reason or "the label was refused")
    if receipt.result == "unchanged":
        return ""
    return "DidSet: local\r\n" if learn else "DidRemove: local\r\n"
