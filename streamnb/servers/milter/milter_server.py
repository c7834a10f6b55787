"""The milter: it gathers each mail of an SMTP session, and then marks or refuses it."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from io import BufferedReader
from itertools import starmap

from streamnb.data.records import MAX_MESSAGE_BYTES
from streamnb.data.settings import MilterTenant
from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb.mail.correspondence import HEAD_BYTES, Outgoing
from streamnb.mail.marks import is_forged
from streamnb.servers.connections import Connection, Server
from streamnb.servers.judging import Judge
from streamnb.servers.milter import protocol
from streamnb.servers.milter.envelope import Client, Envelope, word
from streamnb.servers.milter.protocol import Event, ProtocolError, Step
from streamnb.servers.spool import Spool
from streamnb.servers.wording import Marks
from streamnb.service.embedded import Service

MAX_CONNECTIONS = 256
"""Each SMTP session holds one, and Postfix runs up to 100 sessions for each of its ports."""
TIMEOUT = 3600.0
"""The mail server is silent while its own client uploads a mail."""
MAX_FORGED = 1000
"""The most headers that are removed from one mail. The mail server searches the mail anew for each."""

_log = logging.getLogger("streamnb")


class MilterServer(Server):
    """With `reject`, spam is refused during the SMTP session. `tenant` is the value of --milter-tenant."""

    name = "milter"
    persistent = True

    def __init__(
        self,
        service: Service,
        address: str,
        *,
        reject: bool = False,
        tenant: MilterTenant = "address",
        trial: bool = False,
        max_connections: int = MAX_CONNECTIONS,
        timeout: float = TIMEOUT,
    ) -> None:
        if reject and trial:
            raise InputError("a trial refuses no mail: leave out --milter-reject or --trial")
        super().__init__(service, address, max_connections, timeout)
        self._judge, self._reject, self._naming = Judge(service, self.name, trial), reject, tenant

    def _converse(self, incoming: BufferedReader, connection: Connection) -> None:
        try:
            with closing(_Session(self._judge, self._reject, self._naming)) as session:
                for event in protocol.events(incoming):
                    connection.send([session.answer(event)])
                    connection.idle = not session.mail.size
        except ProtocolError as error:  # the mail server then takes its default action
            _log.warning("the milter hung up: %s", error)


class _Mail:
    """A mail as it arrives. Only its start is kept, since the mail server has the whole."""

    def __init__(self) -> None:
        self.envelope, self.start, self.size = Envelope(), Spool(), 0
        self._forged: list[tuple[bytes, int]] = []
        """The name of each header to remove, and which occurrence of that name it is."""
        self._occurrences: Counter[bytes] = Counter()
        self._undecided: tuple[bytes, bytes] | None = None
        self.trouble: str | None = None
        """Why the mail could not be kept, if so."""

    def add(self, data: bytes, client: Client) -> None:
        data = data if self.size else self.envelope.headers(client) + data
        kept, self.size = data[: max(MAX_MESSAGE_BYTES - self.size, 0)], self.size + len(data)
        if kept and self.trouble is None:
            try:
                self.start.write(kept)
            except UnavailableError as error:
                self.trouble = str(error)
                self.start.close()

    def note_header(self, name: bytes, value: bytes, trial: bool) -> None:
        """Note a header that poses as one of ours.

        `X-Spam-Flag: YES` may stay if another filter wrote it, and only the next header shows whether so.
        """
        flag, self._undecided = self._undecided, None
        if flag and is_forged(flag[0], b"%s\n%s: %s" % (flag[1], name, value[:100]), trial=trial):
            self._forged.append((flag[0], self._occurrences[flag[0]]))
        if len(self._forged) < MAX_FORGED and is_forged(name, b"", trial=trial):
            self._occurrences[name := name.lower()] += 1
            if is_forged(name, value, trial=trial):
                self._forged.append((name, self._occurrences[name]))
            else:
                self._undecided = name, value

    def removals(self) -> Iterator[bytes]:
        """The packets that remove the forged headers, last first, since a removal renumbers later ones."""
        return starmap(protocol.remove_header, reversed(self._forged))


class _Session:
    """What the mail server has said of its SMTP client and of the mail under way."""

    def __init__(self, judge: Judge, reject: bool, naming: MilterTenant) -> None:
        self._judge, self._reject, self._naming = judge, reject, naming
        self._client, self.mail = Client(), _Mail()

    def answer(self, event: Event) -> bytes:
        mail, client = self.mail, self._client
        match event.step, event.values:
            case Step.MACROS, macros:
                known = dict(zip((name.strip(b"{}") for name in macros[::2]), macros[1::2], strict=False))
                client.server = word(known.get(b"j", b"")) or client.server
                mail.envelope.queue_id = word(known.get(b"i", b"")) or mail.envelope.queue_id
                mail.envelope.login = word(known.get(b"auth_authen", b"")) or mail.envelope.login
            case Step.CONNECT, (host, address):
                self._client = Client(word(host), word(address), server=client.server)
            case Step.HELO, (name,):
                client.helo = word(name)
            case Step.SENDER, (address,):
                self._next_mail(replace(mail.envelope, sender=word(address), recipients=[]))
            case Step.RECIPIENT, (address,):
                mail.envelope.add_recipient(word(address))
            case Step.HEADER, (name, value):
                mail.add(b"%s: %s\r\n" % (name, value), client)
                mail.note_header(name, value, self._judge.trial)
            case Step.END_OF_HEADERS, _:
                mail.add(b"\r\n", client)
            case Step.BODY, (data,):
                mail.add(data, client)
            case Step.END_OF_MAIL, (data,):
                mail.add(data, client)
                reply = self._conclude(mail, event.reply)
                self._next_mail(Envelope())
                return reply
            case Step.ABORT | Step.NEXT_CLIENT, _:
                self._next_mail(Envelope())
        return event.reply

    def _next_mail(self, envelope: Envelope) -> None:
        self.close()
        self.mail = _Mail()
        self.mail.envelope = envelope

    def _conclude(self, mail: _Mail, go_on: bytes) -> bytes:
        """A user's own mail is not marked, and is judged only if it could be refused."""
        outgoing = bool(mail.envelope.login)
        marks = self._marks(mail) if self._reject or not outgoing else None
        if marks and marks.spam and self._reject:
            return protocol.refuse(f"550 5.7.1 Refused as spam (id {marks.verdict.id})")
        if outgoing and not mail.trouble:
            author, start = mail.envelope.author(self._naming), mail.start.read(HEAD_BYTES)
            self._judge.note_sent(Outgoing(author, start, mail.envelope.recipients))
        headers = marks.headers().items() if marks and not outgoing else ()
        added = (protocol.insert_header(index, *header) for index, header in enumerate(headers))
        return b"".join((*mail.removals(), *added, go_on))

    def _marks(self, mail: _Mail) -> Marks | None:
        """None if the mail cannot be judged. Whatever the cause, it must go on."""
        envelope = mail.envelope
        tenant, queue_id = envelope.tenant(self._naming), envelope.queue_id
        try:
            if mail.trouble:
                raise UnavailableError(mail.trouble)
            return mail.start.use(
                lambda raw: self._judge.marks(
                    raw, mail.size, tenant, to=envelope.recipients, queue_id=queue_id
                )
            )
        except Exception as error:
            _log.warning(
                "the milter let a mail through unmarked: %s",
                str(error) or type(error).__name__,
                exc_info=not isinstance(error, StreamnbError | MemoryError),
                extra={"queue_id": queue_id},
            )
            return None

    def close(self) -> None:
        self.mail.start.close()
