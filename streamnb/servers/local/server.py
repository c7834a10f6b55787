"""Mark mails for `filter`, import batches for `learn`, and apply rules and orders."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.errors import InputError, StreamnbError
from streamnb.ledger.entries import Actor, Order
from streamnb.mail.correspondence import Outgoing
from streamnb.mail.marks import mark
from streamnb.readers.importing import Import
from streamnb.servers.connections import Connection, Server
from streamnb.servers.judging import Judge
from streamnb.servers.local import wire
from streamnb.servers.local.batches import decode_batch
from streamnb.servers.spool import Spool
from streamnb.service.embedded import Service

_MAX_CONNECTIONS = 20
"""As many as Postfix delivers locally at once, by default."""
_TIMEOUT = 30 * 86_400.0
"""`learn` may be reading a pipe that is silent for days."""
_MAX_LINE_BYTES = _PIECE_BYTES = 2**16

_log = logging.getLogger("streamnb")


@contextmanager
def serving_locally(
    service: Service, database: Path, *, trial: bool = False, replica: bool = False
) -> Iterator[None]:
    """Where the folder can hold no socket, this only warns: the other servers do not need one."""
    path = wire.socket_path(database)
    with ExitStack() as started:
        try:
            address = started.enter_context(wire.address_of(path))
            started.enter_context(_LocalServer(service, address, trial, replica))
        except (StreamnbError, OSError) as error:
            _log.warning("other commands cannot reach this process: %s", error)
        yield


class _LocalServer(Server):
    name = "the local socket"
    persistent = True
    socket_mode = 0o600  # like the database

    def __init__(self, service: Service, address: str, trial: bool, replica: bool) -> None:
        super().__init__(service, address, _MAX_CONNECTIONS, _TIMEOUT)
        self._trial, self._replica = trial, replica

    def _converse(self, incoming: BufferedReader, connection: Connection) -> None:
        jobs = _Jobs(self._service, self._trial, self._replica)
        try:
            while line := incoming.readline(_MAX_LINE_BYTES):
                if not line.endswith(b"\n"):
                    raise InputError(f"the request's line is cut short, or over {_MAX_LINE_BYTES:,} bytes")
                connection.idle, request = False, json.loads(line)
                with Spool() as body, Spool() as content:
                    while piece := incoming.read(min(_PIECE_BYTES, request["bytes"] - body.size)):
                        body.write(piece)
                    if body.size < request["bytes"]:
                        return
                    reply = jobs.answer(request, body, content)
                    connection.send(chain([wire.line(reply, content.size)], content.pieces()))
                connection.idle = True
        except (StreamnbError, MemoryError) as error:
            connection.send([wire.line({"error": str(error) or "streamnb serve is out of memory"})])


class _Jobs:
    """Answers one client's requests. An import spans several of them."""

    def __init__(self, service: Service, trial: bool, replica: bool) -> None:
        self._service, self._engine, self._trial, self._replica = service, service.engine, trial, replica
        self._import: Import | None = None

    def answer(self, request: dict[str, Any], body: Spool, content: Spool) -> dict[str, Any]:
        """`body` holds the bytes that followed the request's line. `content` will follow the reply's."""
        match request, self._import:
            case {"job": "mark", "size": size, "tenant": tenant, "trial": trial, "settings": settings}, _:
                self._require_settings(settings)
                return {"body": body.use(lambda start: self._mark(start, size, tenant, trial, content))}
            case {"job": "model", "asked": asked}, _:
                self._engine.require_model(asked)
                return {"settings": self._engine.model_settings}
            case {"job": "begin"}, _ if self._replica:
                raise InputError("this serve learns from Kafka alone: give the labels to streamnb send")
            case {"job": "rule" | "order"}, _ if self._replica:
                raise InputError("this file is a replica of a Kafka label log: give the command --kafka")
            case {"job": "rule", "rule": rule, "by": by}, _:
                [receipt] = self._service.label([Record(rule=rule)], msgspec.convert(by, Actor))
                if isinstance(receipt, Failure):
                    raise InputError(receipt.error)
                return {"receipt": receipt}
            case {"job": "order", "entry": entry}, _:
                outcome = self._service.order(msgspec.convert(entry, Order))
                return {"outcome": outcome or self._service.status()}
            case {"job": "begin", "cursor": cursor, "by": by}, _:
                self._import = Import(self._engine, cursor, msgspec.convert(by, Actor))
                return {}
            case {"job": "batch"}, Import() as running:
                body.use(lambda data: running.add(decode_batch(data)), writes=True)
                return {}
            case {"job": "sent"}, Import():
                body.use(self._note_sent, writes=True)
                return {}
            case {"job": "flush"}, Import() as running:
                running.learn_waiting()
                return {}
            case {"job": "finish"}, Import() as running:
                return {"summary": running.finish()}
        raise InputError("streamnb serve does not know this request: restart it after an upgrade")

    def _require_settings(self, asked: dict[str, Any]) -> None:
        for name, value in asked.items():
            own = getattr(self._engine.settings, name, None)
            if (sorted(own) != sorted(value)) if isinstance(own, list | tuple) else own != value:
                raise InputError(f"streamnb serve runs with {name} = {own}, not {value}")

    def _mark(self, start: bytes, size: int, tenant: str | None, trial: bool, content: Spool) -> int:
        marks = Judge(self._service, "filter", trial or self._trial).marks(start, size, tenant)
        head, body = mark(start, marks.headers(), trial=marks.trial)
        content.write(head)
        return body

    def _note_sent(self, data: bytes) -> None:
        self._engine.note_sent(msgspec.json.decode(data, type=list[Outgoing]))
