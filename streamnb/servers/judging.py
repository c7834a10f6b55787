"""From a raw mail to its marks, in the same way for spamd, the milter and `filter`."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from streamnb.data.answers import Verdict
from streamnb.data.message import Message
from streamnb.data.records import MAX_MESSAGE_BYTES, Record
from streamnb.engine.engine import Engine
from streamnb.intake import clock
from streamnb.ledger.entries import OTHER_FILTER, Label
from streamnb.mail.correspondence import Outgoing
from streamnb.mail.recipients import also_for
from streamnb.servers.wording import Marks
from streamnb.service.embedded import Service

_log = logging.getLogger("streamnb")
_MARGIN = 1e-12
"""Keeps a threshold of 0 or 1 from having infinite log-odds."""
DELIVERY_SECONDS = 3.0
"""The delay before another filter's verdict on a mail is learned. The same mail is often judged again at
delivery, and if it had been learned by then, that verdict would only repeat the other filter's."""


def read_mail(engine: Engine, start: bytes, size: int, tenant: str | None, arriving: bool = False) -> Message:
    """`start` is the first `MAX_MESSAGE_BYTES` of a mail of this `size`. Raises `InputError`."""
    message = engine.parser.message(Record(raw=start, tenant=tenant), arriving=arriving)
    if size > len(start):
        # The whole mail will be delivered, so padding must not get it accepted on its start alone.
        limit = f"mail size of {MAX_MESSAGE_BYTES // 2**20} MiB"
        message.document = replace(message.document, limit=limit)
    return message


def marks_of(engine: Engine, verdict: Verdict, trial: bool = False) -> Marks:
    if engine.line is not None:
        return Marks(verdict, engine.line, trial)
    threshold = min(max(engine.settings.reject_above, _MARGIN), 1 - _MARGIN)
    return Marks(verdict, math.log(threshold / (1 - threshold)), trial)


def log_verdict(marks: Marks, via: str, size: int, tenant: str | None, queue_id: str | None = None) -> None:
    """Log one line, with nothing in it that the sender wrote."""
    verdict = marks.verdict
    facts = {
        "via": via,
        "id": verdict.id,
        "action": verdict.action,
        "decided_by": verdict.decided_by,
        "score": round(verdict.score, 2),
        "bytes": size,
        "tenant": tenant,
        "queue_id": queue_id,
        "rule": marks.rule,
        "limit": verdict.limit,
        "trial": marks.trial or None,
    }
    _log.info("verdict", extra={name: value for name, value in facts.items() if value is not None})


@dataclass(frozen=True)
class Judge:
    """Judges the mail of one front end as traffic: it is counted, remembered and logged."""

    service: Service
    via: str
    trial: bool

    def marks(
        self,
        start: bytes,
        size: int,
        tenant: str | None,
        *,
        explain: bool = False,
        to: Sequence[str] = (),
        queue_id: str | None = None,
    ) -> Marks:
        """The first arguments and the errors are those of `read_mail`. `to` is the envelope's recipients."""
        message = read_mail(self.service.engine, start, size, tenant, arriving=bool(to))
        if to:
            message.document = also_for("\n".join(f"to: {address}" for address in to), message.document)
        [verdict] = self.service.judge([message], explain)
        marks = marks_of(self.service.engine, cast(Verdict, verdict), self.trial)
        log_verdict(marks, self.via, size, message.tenant, queue_id)
        if self.trial and (label := _other_filters_label(self.service.engine, start, message)):
            self.service.defer(lambda: self._learn(label), DELIVERY_SECONDS)
        return marks

    def _learn(self, label: Label) -> None:
        """Learn the other filter's verdict, unless it has no tenant and the mail was judged again with one.

        Each recipient then has a label of their own, which moving the mail to another folder overrides.
        """
        with self.service.engine.query() as tables:
            delivered = label.tenant is None and any(seen.tenant for seen in tables.recent.of(label.id))
        if not delivered:
            self.service.learn([label])

    def note_sent(self, mail: Outgoing) -> None:
        self.service.defer(lambda: self.service.engine.note_sent([mail]))


def _other_filters_label(engine: Engine, raw: bytes, message: Message) -> Label | None:
    """None unless the mail has that filter's header just once: of two, one would be forged."""
    header, document = engine.parser.spam_header, message.document
    if header is None or document.limit or len(verdicts := header.verdicts(raw)) != 1:
        return None
    label = "spam" if verdicts[0] else "ham"
    entry = Label(id=message.id, label=label, source=OTHER_FILTER, time=clock.now(), auto=True)
    return entry.about(document, message.version, message.tenant, None)
