"""Mark mails for `filter`, import batches for `learn`, and apply rules and orders."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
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
from streamnb.servers.connections import Server, Session
from streamnb.servers.judging import Judge
from streamnb.servers.local import wire
from streamnb.servers.local.batches import decode_batch
from streamnb.servers.spool import Spool
from streamnb.service.embedded import Service

_MAX_CONNECTIONS = 20
"""As many as Postfix delivers locally at once, by default."""
_TIMEOUT = 30 * 86_400.0
"""`learn` may be reading a pipe that is silent for days."""
_MAX_LINE_BYTES = 2**16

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

    def _session(self) -> Session:
        return _Requests(self._service, self._trial, self._replica)


class _Requests(Session):
    """A client waits for each reply before it asks again."""

    idle = True

    def __init__(self, service: Service, trial: bool, replica: bool) -> None:
        self._service, self._engine, self._trial, self._replica = service, service.engine, trial, replica
        self._import: Import | None = None
        self._line = b""
        self._request: dict[str, Any] | None = None
        self._request_body, self._reply_body = Spool(), Spool()
        """The bytes that follow the request's line, and those that will follow the reply's."""

    def receive(self, data: bytes) -> Iterable[bytes]:
        try:
            if (request := self._read(data)) is None:
                return []
            reply = self._answer(request)
            self._request_body.close()
            return chain([wire.line(reply, self._reply_body.size)], self._reply_body.pieces())
        except (StreamnbError, MemoryError) as error:
            self.ended = True
            return [wire.line({"error": str(error) or "streamnb serve is out of memory"})]

    def _read(self, data: bytes) -> dict[str, Any] | None:
        """Returns the request once its line and all its bytes have come."""
        if self._request is None:
            self._line, complete, data = (self._line + data).partition(b"\n")
            if len(self._line) > _MAX_LINE_BYTES:
                raise InputError(f"the request's first line is over {_MAX_LINE_BYTES:,} bytes")
            if not complete:
                return None
            self.close()
            self._request, self._line = json.loads(self._line), b""
            self._request_body, self._reply_body = Spool(), Spool()
        self._request_body.write(data)
        self.idle = self._request_body.size >= self._request["bytes"]
        if not self.idle:
            return None
        request, self._request = self._request, None
        return request

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        match request, self._import:
            case {"job": "mark", "size": size, "tenant": tenant, "trial": trial, "settings": settings}, _:
                self._require_settings(settings)
                return {"body": self._request_body.use(lambda start: self._mark(start, size, tenant, trial))}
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
            case {"job": "begin", "cursor": cursor}, _:
                self._import = Import(self._engine, cursor)
                return {}
            case {"job": "batch"}, Import() as running:
                self._request_body.use(lambda data: running.add(decode_batch(data)), writes=True)
                return {}
            case {"job": "sent"}, Import():
                self._request_body.use(self._note_sent, writes=True)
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

    def _mark(self, start: bytes, size: int, tenant: str | None, trial: bool) -> int:
        marks = Judge(self._service, "filter", trial or self._trial).marks(start, size, tenant)
        head, body = mark(start, marks.headers(), trial=marks.trial)
        self._reply_body.write(head)
        return body

    def _note_sent(self, data: bytes) -> None:
        self._engine.note_sent(msgspec.json.decode(data, type=list[Outgoing]))

    def close(self) -> None:
        self._request_body.close()
        self._reply_body.close()
