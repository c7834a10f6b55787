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
_SUREST = 1e-12
DELIVERY_SECONDS = 3.0
"""Another filter's verdict is learned this late, or the mail's verdicts at delivery would only repeat it."""


def read_mail(engine: Engine, start: bytes, size: int, tenant: str | None, arriving: bool = False) -> Message:
    """`start` is the first `MAX_MESSAGE_BYTES` of a mail of this `size`. Raises `InputError`."""
    message = engine.parser.message(Record(raw=start, tenant=tenant), arriving=arriving)
    if size > len(start):
        # It is delivered all the same, so its size must not be a way round the filter.
        limit = f"mail size of {MAX_MESSAGE_BYTES // 2**20} MiB"
        message.document = replace(message.document, limit=limit)
    return message


def marks_of(engine: Engine, verdict: Verdict, trial: bool = False) -> Marks:
    if engine.line is not None:
        return Marks(verdict, engine.line, trial)
    threshold = min(max(engine.settings.reject_above, _SUREST), 1 - _SUREST)
    return Marks(verdict, math.log(threshold / (1 - threshold)), trial)


def log_verdict(marks: Marks, via: str, size: int, tenant: str | None, queue_id: str | None = None) -> None:
    """One line, with nothing that the sender wrote."""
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
        """It takes and raises what `read_mail` does. `to` is the envelope's recipients."""
        message = read_mail(self.service.engine, start, size, tenant, arriving=bool(to))
        if to:
            message.document = also_for("\n".join(f"to: {address}" for address in to), message.document)
        [verdict] = self.service.judge([message], explain)
        marks = marks_of(self.service.engine, cast(Verdict, verdict), self.trial)
        log_verdict(marks, self.via, size, message.tenant, queue_id)
        if self.trial and (label := _other_filters_label(self.service.engine, start, message)):
            self.service.later(lambda: self._learn(label), DELIVERY_SECONDS)
        return marks

    def _learn(self, label: Label) -> None:
        """A mail that was also judged for its recipients has their labels, which their moves outrank."""
        with self.service.engine.query() as tables:
            delivered = label.tenant is None and any(seen.tenant for seen in tables.recent.of(label.id))
        if not delivered:
            self.service.learn([label])

    def note_sent(self, mail: Outgoing) -> None:
        self.service.later(lambda: self.service.engine.note_sent([mail]))


def _other_filters_label(engine: Engine, raw: bytes, message: Message) -> Label | None:
    """The header must be there once. Without it the other filter has not run, and a second one is forged."""
    header, document = engine.parser.spam_header, message.document
    if header is None or document.limit or len(said := header.verdicts(raw)) != 1:
        return None
    label = "spam" if said[0] else "ham"
    entry = Label(id=message.id, label=label, source=OTHER_FILTER, time=clock.now(), auto=True)
    return entry.about(document, message.version, message.tenant, None)
