"""Ask the `serve` that has a database open."""

import json
import socket
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from streamnb.data.accounts import Account
from streamnb.data.answers import Erasure, Receipt, Revocation
from streamnb.data.records import Rule
from streamnb.data.settings import ModelSettings
from streamnb.data.status import Status
from streamnb.errors import StreamnbError, UnavailableError
from streamnb.servers.local import wire

if TYPE_CHECKING:
    from streamnb.ledger.entries import Actor, Order
    from streamnb.mail.correspondence import Outgoing
    from streamnb.readers.batch import Batch
    from streamnb.readers.summary import Summary


class Client:
    """Each call raises `StreamnbError` if the server refuses, stops or takes too long."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def mark(
        self, start: bytes, size: int, tenant: str | None, trial: bool, settings: Mapping[str, Any]
    ) -> tuple[bytes, int]:
        """A mail's new header block, and where its body begins. The server must share these `settings`."""
        reply, head = self._ask("mark", [start], size=size, tenant=tenant, trial=trial, settings=settings)
        return head, reply["body"]

    def model_settings(self, asked: Mapping[str, Any]) -> ModelSettings:
        """The server's settings, which must agree with those that were `asked` for."""
        return ModelSettings(**self._ask("model", asked=asked)[0]["settings"])

    def learn(self, batches: Iterable["Batch"], cursor: str | None, by: "Actor") -> "Summary":
        # Imported only now, since `filter` need not wait for the readers.
        from streamnb.readers.summary import Summary
        from streamnb.servers.local.batches import encode_batch

        self._ask("begin", cursor=cursor, by=by)
        try:
            for batch in batches:
                self._ask("batch", encode_batch(batch))
        except StreamnbError:
            with suppress(StreamnbError):
                self._ask("flush")  # what was read before a bad file stays learned, as in `Import.run`
            raise
        return msgspec.convert(self._ask("finish")[0]["summary"], Summary)

    def note_sent(self, mails: Sequence["Outgoing"]) -> None:
        """As a part of an import, between its batches."""
        self._ask("sent", [wire.encode(mails)])

    def rule(self, rule: Rule, by: "Actor") -> Receipt:
        return msgspec.convert(self._ask("rule", rule=rule, by=by)[0]["receipt"], Receipt)

    def order(self, entry: "Order") -> object:
        """Returns once the order is carried out, however long that takes. A rebuild gives the status."""
        outcome = self._ask("order", entry=entry)[0]["outcome"]
        return msgspec.convert(outcome, Revocation | Erasure | Account | Status)

    def _ask(self, job: str, pieces: Sequence[bytes] = (), **fields: Any) -> tuple[dict[str, Any], bytes]:
        with suppress(OSError), self._connection.makefile("rb") as replies:
            for piece in (wire.line({"job": job, **fields}, sum(map(len, pieces))), *pieces):
                self._connection.sendall(piece)
            if (line := replies.readline()).endswith(b"\n"):
                reply = json.loads(line)
                if "error" in reply:
                    raise StreamnbError(reply["error"])
                if len(content := replies.read(reply["bytes"])) == reply["bytes"]:
                    return reply, content
        raise UnavailableError("streamnb serve stopped or failed before it had answered: run this again")


@contextmanager
def running_server(database: Path, timeout: float | None = None) -> Iterator[Client | None]:
    """None if no server listens for this database. `timeout` bounds each wait for it, in seconds."""
    with ExitStack() as opened:
        client, path = None, wire.socket_path(database)
        with suppress(OSError):
            # In a shared folder such as /tmp, anyone could have made a socket of this name.
            if path.lstat().st_uid in (0, database.stat().st_uid):
                connection = opened.enter_context(socket.socket(socket.AF_UNIX))
                connection.settimeout(timeout)
                with wire.address_of(path) as address:
                    connection.connect(address)
                client = Client(connection)
        yield client
