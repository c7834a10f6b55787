"""Read what release 1.1 stored on `verdicts`: it had no `index`, and described each message in headers.

A labeler reads those once, at its first start, so that an upgrade loses no message still to be indexed.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec.json import decode

from streamnb.data.answers import Revision, Verdict
from streamnb.data.document import Document
from streamnb.features.sketch import sketch
from streamnb.storage.remembered import Remembered, Revised
from streamnb.text.senders import sender_key
from streamnb_consumers.client.incoming import Incoming, header
from streamnb_consumers.wire.index import Page

_Context = tuple[str | None, int | None, str | None, bool | None, bytes | None, Any]
_Revised = tuple[str, int, Document | None]


def pages(records: Iterable[Incoming], autopilot: bool) -> Iterator[Page]:
    """For one partition, up to the first verdict of a later format."""
    for incoming in records:
        with suppress(ValueError, RecursionError):  # a receipt, or the answer to an order
            answer: Verdict | Revision = decode(incoming.value or b"", type=Verdict | Revision)
            if answer.version:
                return
            if isinstance(answer, Revision):
                _, model, document = decode(header(incoming, "streamnb-revised") or b"", type=_Revised)
                yield Page(2, revised=[Revised(answer, model, document)])
            elif seen := _remembered(answer, incoming, autopilot):
                yield Page(2, [(seen, 0)])


def _remembered(verdict: Verdict, incoming: Incoming, autopilot: bool) -> Remembered | None:
    seen = Remembered.of(verdict, incoming.timestamp, None, autopilot or verdict.audit)
    seen.location = verdict.topic and f"{verdict.partition}:{verdict.offset}"
    if context := header(incoming, "streamnb-context"):
        seen.tenant, seen.sent, seen.sender, seen.vouched, seen.sketch, _ = decode(context, type=_Context)
    if carried := header(incoming, "streamnb-document"):
        seen.document = document = decode(carried, type=Document)
        seen.sender, seen.version = sender_key(document.sender), document.version()
        seen.sketch = sketch(document)
    return seen if carried or header(incoming, "streamnb-location") else None
