"""The routes that give verdicts."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from streamnb.errors import InputError
from streamnb.records import Failure, Record, Verdict
from streamnb.servers.http.bodies import Body, Query, read_batch
from streamnb.servers.http.routes.base import Handlers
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


class ScoringApi(Handlers):
    def score(self, query: ScoreQuery, body: Body) -> Verdicts:
        """Score messages.

        One record gives one verdict, and a list gives a list in the same order. Labels in the records
        are ignored. The messages are remembered, so they can be reviewed and labelled by id. A new text
        under the same tenant and id is an edit. A deletion is an error here: send it with the labels.
        """
        work, _ = self.prepare_scoring(query, body)
        answer = work()
        if body.is_mail and isinstance(answer, Verdict):
            log_verdict(marks_of(self.service.engine, answer), "http", len(body.data), query.tenant)
        return answer

    def prepare_scoring(self, query: ScoreQuery, body: Body) -> tuple[Callable[[], Verdicts], bool]:
        """Parse the body. Returns the rest of `score`, and whether a parked label may make that wait."""
        batch = read_batch(body, {"id": query.id, "tenant": query.tenant, "time": query.time})
        engine = self.service.engine
        items = engine.parser.messages(list(map(_unless_deleted, batch.items)))
        waits = any(item.id in engine.awaited for item in items)
        return lambda: batch.answer(self.service.judge(items, explain=query.explain)), waits

    def explain(self, query: ExplainQuery, body: Body) -> Verdicts:
        """Explain verdicts.

        Each has its clues, and its teachers: the labelled messages most like it, with their sources.
        Nothing is remembered or counted.
        """
        batch, engine = read_batch(body, asdict(query), MAX_EXPLAINED), self.service.engine
        return batch.answer(engine.score(engine.parser.messages(batch.items), explain=True, teachers=True))
