"""The API's routes. A handler may block, and the OpenAPI document is drawn from its types."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import asdict
from prometheus_client import generate_latest

from streamnb.engine import review, review_dashboard, review_sources
from streamnb.engine.log import Revoke
from streamnb.engine.parsing import DEFAULT_SOURCE, milliseconds
from streamnb.errors import InputError, UnavailableError
from streamnb.records import (
    MAX_NAME_CHARS,
    Failure,
    Receipt,
    Record,
    Revocation,
    Status,
    Verdict,
    decode_record,
)
from streamnb.servers.http.bodies import Body, Query, read_batch, read_json
from streamnb.servers.http.guard import Access, Refusal
from streamnb.servers.http.rate import LabelRate
from streamnb.service import Service

MAX_EXPLAINED = 100
MAX_REVOKED_IDS = 1000
_SHORT_BYTES = 4096

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
MailId = Annotated[str | None, Meta(description="The id of a raw mail; by default its content gives one.")]
Lane = Literal["score", "read", "status", "write"]
"""Each lane has threads of its own, so that a slow call holds up only its like. The status has one
because its digest waits for any write that is under way."""


class ExplainQuery(Query):
    id: MailId = None


class ScoreQuery(ExplainQuery):
    explain: Annotated[bool, Meta(description="Add the clues to each verdict.")] = False


class LabelQuery(ExplainQuery):
    label: Annotated[str | None, Meta(description="The label of a raw mail.")] = None
    source: Annotated[str | None, Meta(description="Who labelled a raw mail.")] = None
    weight: Annotated[int | None, Meta(description="How many times a raw mail counts.")] = None
    auto: Annotated[bool | None, Meta(description="A raw mail's label is a machine's.")] = None
    forget: Annotated[bool | None, Meta(description="Take a raw mail's labels back.")] = None


class QueueQuery(Query):
    limit: Annotated[int, Meta(ge=1, le=review.MAX_ITEMS, description="The most items to list.")] = 50


class MessageQuery(Query):
    id: Annotated[Name, Meta(description="The message's id.")]
    teachers: Annotated[bool, Meta(description="Add the labelled messages most like it.")] = False


class SourcesQuery(Query):
    search: Annotated[str, Meta(description="A part of the name, in any letter case.")] = ""
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most sources to list.")] = 100


class DashboardQuery(Query):
    hours: Annotated[int, Meta(ge=1, le=review_dashboard.MAX_HOURS, description="How far back.")] = 24


class RevokeRequest(msgspec.Struct, forbid_unknown_fields=True):
    """What to take back: all that a source taught, or only from an RFC 3339 time on, or for some ids."""

    source: Name
    since: Annotated[datetime, Meta(extra_json_schema={"format": "date-time"})] | None = None
    ids: Annotated[list[Name], Meta(min_length=1, max_length=MAX_REVOKED_IDS)] | None = None
    dry_run: bool = False


class Health(msgspec.Struct, tag_field="type", tag="health"):
    """The answer to a health check that passes."""

    ok: bool


Verdicts = Verdict | Failure | list[Verdict | Failure]


@dataclass(frozen=True)
class Api:
    service: Service
    rate: LabelRate

    def score(self, query: ScoreQuery, body: Body) -> Verdicts:
        """Score messages.

        One record gives one verdict, and a list gives a list in the same order. Labels in the records
        are ignored. The messages are remembered, so they can be reviewed and labelled by id.
        """
        batch = read_batch(body, {"id": query.id})
        return batch.answer(self.service.score(batch.records, explain=query.explain))

    def scores_at_once(self, query: ScoreQuery, body: Body) -> bool:
        """Whether `score` has one short text to do, and no parked label to store first."""
        if query.explain or body.is_mail or len(body.data) > _SHORT_BYTES:
            return False
        engine = self.service.engine
        try:
            record = decode_record(body.data)
            return record.raw is None and not engine.awaits(engine.parse_message(record).id)
        except InputError:
            return False

    def explain(self, query: ExplainQuery, body: Body) -> Verdicts:
        """Explain verdicts.

        Each has its clues, and its teachers: the labelled messages most like it, with their sources.
        Nothing is remembered or counted.
        """
        batch, engine = read_batch(body, asdict(query), MAX_EXPLAINED), self.service.engine
        return batch.answer(
            engine.score_records(batch.records, lambda some: engine.score(some, explain=True, teachers=True))
        )

    def labels(self, query: LabelQuery, body: Body) -> Receipt | Failure | list[Receipt | Failure]:
        """Learn or forget labels.

        One record gives one receipt, and a list gives a list in the same order. An id without text is
        enough for a message that was scored or labelled before. A receipt means durable.
        """
        batch = read_batch(body, asdict(query))
        records = batch.records
        labels = Counter(
            DEFAULT_SOURCE if record.source in (None, "") else str(record.source)[:MAX_NAME_CHARS]
            for record in records
        )
        self.rate.spend(labels, time.monotonic())
        try:
            return batch.answer(self.service.label(records) if records else [])
        except UnavailableError:
            self.rate.refund(labels)
            raise

    def queue(self, query: QueueQuery) -> review.Queue:
        """List what to label next.

        The most uncertain messages come first, with their near-copies folded in. Every fifth is drawn
        from the audit sample; label those with the source review or review:NAME.
        """
        return review.queue(self.service.engine, query.limit)

    def message(self, query: MessageQuery) -> review.MessageView:
        """Read one message, with its clues and every label that it has."""
        found = review.message(self.service.engine, query.id, query.teachers)
        if found is None:
            raise Refusal(404, "no text is kept for this id: it is unlabelled, and not remembered here")
        return found

    def sources(self, query: SourcesQuery) -> review_sources.Sources:
        """List who has taught the model, and how often each disagreed with it."""
        return review_sources.sources(self.service.engine, query.search, query.limit)

    def dashboard(self, query: DashboardQuery) -> review_dashboard.Dashboard:
        """Report volume, verdict mix, error rates and drift alarms."""
        return review_dashboard.dashboard(self.service.engine, query.hours)

    def revoke(self, query: Query, body: Body) -> Revocation:
        """Take back what a source taught.

        Labels that it had overridden stand again. A dry run changes nothing, and lists the recent
        verdicts that would change; it takes one id at most.
        """
        asked = read_json(body, msgspec.json.Decoder(RevokeRequest).decode)
        since = 0 if asked.since is None else milliseconds(asked.since)
        first, *others = (Revoke(source=asked.source, since=since, id=id) for id in asked.ids or (None,))
        if asked.dry_run:
            if others:
                raise InputError("a dry run takes one id at most")
            return self.service.engine.preview_revoke(first)
        total = self.service.revoke(first)
        for done in map(self.service.revoke, others):
            total.removed += done.removed
            total.restored += done.restored
            total.model = done.model
        return total

    def rebuild(self, query: Query) -> Status:
        """Learn the ledger afresh.

        This gives the model that never saw the labels that were taken back. Scoring goes on meanwhile.
        """
        self.service.rebuild()
        return self.service.status()

    def status(self, query: Query) -> Status:
        """Report the label counts, the log position and the digest."""
        return self.service.status()

    def metrics(self) -> bytes:
        """Report metrics, in Prometheus's text format."""
        return generate_latest(self.service.registry)

    def healthz(self) -> Health:
        """Check that the process answers."""
        return Health(True)

    def readyz(self) -> Health:
        """Check that the process should get traffic. An untrained model should."""
        problem = self.service.problem()
        if problem is not None:
            raise UnavailableError(f"not ready: {problem}")
        return Health(True)


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST"]
    path: str
    handler: Callable[..., object]
    """A method of `Api`. It is given a `query` and a `body` if it names them."""
    access: Access
    lane: Lane
    takes: type | None = None
    """What a JSON body holds. Where that is a Record, a list of them or a raw mail will also do."""
    example: Any = None


_MESSAGE = {"id": "m1", "text": "win a prize"}

ROUTES = (
    Route("POST", "/v1/score", Api.score, Access.SCORE, "score", Record, _MESSAGE),
    Route("POST", "/v1/labels", Api.labels, Access.FULL, "write", Record, {"id": "m1", "label": "spam"}),
    Route("POST", "/v1/explain", Api.explain, Access.FULL, "read", Record, _MESSAGE),
    Route("GET", "/v1/review", Api.queue, Access.FULL, "read"),
    Route("GET", "/v1/message", Api.message, Access.FULL, "read"),
    Route("GET", "/v1/sources", Api.sources, Access.FULL, "read"),
    Route("GET", "/v1/dashboard", Api.dashboard, Access.FULL, "read"),
    Route(
        "POST",
        "/v1/revoke",
        Api.revoke,
        Access.FULL,
        "write",
        RevokeRequest,
        {"source": "mod-7", "dry_run": True},
    ),
    Route("POST", "/v1/rebuild", Api.rebuild, Access.FULL, "write"),
    Route("GET", "/v1/status", Api.status, Access.SCORE, "status"),
    Route("GET", "/metrics", Api.metrics, Access.SCORE, "read"),
    Route("GET", "/healthz", Api.healthz, Access.PROBE, "score"),
    Route("GET", "/readyz", Api.readyz, Access.PROBE, "score"),
)
