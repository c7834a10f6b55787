"""The routes that give verdicts."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from streamnb.data.answers import Failure, Receipt, Verdict
from streamnb.data.message import Message
from streamnb.data.records import Record
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.intake.parsing import attempted
from streamnb.intake.permissions import tenant_for
from streamnb.ledger.entries import Actor
from streamnb.servers.http.request_bodies import Batch, Body, Query, read_batch
from streamnb.servers.http.routes.handlers import Handlers
from streamnb.servers.judging import log_verdict, marks_of

MAX_EXPLAINED = 100

MailId = Annotated[str | None, Meta(description="The id of a raw mail; by default its content gives one.")]
Verdicts = Verdict | Failure | list[Verdict | Failure]


class ExplainQuery(Query):
    id: MailId = None
    tenant: Annotated[str | None, Meta(description="The mailbox or community of a raw mail.")] = None
    time: Annotated[str | None, Meta(description="When a raw mail was sent, in RFC 3339.")] = None


class ScoreQuery(ExplainQuery):
    explain: Annotated[bool, Meta(description="Add the clues to each verdict.")] = False


def _unless_deleted(item: Record | Failure) -> Record | Failure:
    """The scoring token may not delete, and a deletion that was ignored would bring its message back."""
    if isinstance(item, Failure) or item.deleted is None or item.deleted is False:
        return item
    return Failure.of(item.id, InputError("a record with deleted cannot be scored: send it to /v1/labels"))


def messages_of(engine: Engine, by: Actor, records: Sequence[Record | Failure]) -> list[Message | Failure]:
    """Raises `ForbiddenError` if any is for a tenant that is not the actor's."""

    def with_tenant(message: Message) -> Message:
        message.tenant = tenant_for(by, message.tenant)
        return message

    items = engine.parser.messages(records)
    return attempted(with_tenant, items) if by.tenants else items


def hide_sources(by: Actor, answers: Iterable[Receipt | Failure]) -> None:
    """Keep a receipt's reason from a scorer. It names a source, which for a mailbox's owner is the tenant."""
    for answer in answers if by.role == "scorer" else ():
        if isinstance(answer, Receipt) and answer.result not in ("parked", "refused"):
            answer.reason = None


def _as_shown_to(by: Actor, answers: list[Verdict | Failure]) -> list[Verdict | Failure]:
    hide_sources(by, (r for v in answers if isinstance(v, Verdict) for r in v.feedback or ()))
    return answers


class ScoringRoutes(Handlers):
    def score(self, by: Actor, query: ScoreQuery, body: Body) -> Verdicts:
        """Score messages.

        One record gives one verdict, and a list gives a list in the same order. Labels in the records
        are ignored. The messages are remembered, so they can be reviewed and labelled by id. A new text
        under the same tenant and id is an edit. A deletion is an error here: send it with the labels.
        """
        batch, items = self._to_score(by, query, body)
        answer = batch.answer(_as_shown_to(by, self.service.judge(items, query.explain)))
        if body.is_mail and isinstance(answer, Verdict):
            log_verdict(marks_of(self.service.engine, answer), "http", len(body.data), answer.tenant)
        return answer

    async def score_short_text(self, by: Actor, query: ScoreQuery, body: Body) -> Verdict | Failure | None:
        """`score` on the event loop, since handing a short text to a thread takes longer than scoring it.

        None for any other request, and for one that might block.
        """
        if query.explain or not body.is_short_text:
            return None
        _, [item] = self._to_score(by, query, body)
        if (answer := self.service.submit(item)) is None:
            return None
        await asyncio.sleep(0)  # the requests that have already arrived join the batch
        return _as_shown_to(by, [answer()])[0]

    def _to_score(self, by: Actor, query: ScoreQuery, body: Body) -> tuple[Batch, list[Message | Failure]]:
        batch = read_batch(body, {"id": query.id, "tenant": query.tenant, "time": query.time})
        return batch, messages_of(self.service.engine, by, list(map(_unless_deleted, batch.items)))

    def explain(self, by: Actor, query: ExplainQuery, body: Body) -> Verdicts:
        """Explain verdicts.

        Each has its clues, and its teachers: the labelled messages most like it, with their sources.
        Nothing is remembered or counted.
        """
        batch, engine = read_batch(body, asdict(query), MAX_EXPLAINED), self.service.engine
        items = messages_of(engine, by, batch.items)
        return batch.answer(engine.score(items, explain=True, teachers=True, among=by.tenants))
