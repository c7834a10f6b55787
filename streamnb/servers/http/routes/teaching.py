"""The routes that change what the filter has learned: labels, rules, and the ways to take them back."""

from datetime import datetime
from typing import Annotated, cast

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from streamnb.errors import InputError
from streamnb.intake.parsing import erasure, revocation
from streamnb.ledger.entries import MAX_UNDONE, Rebuild, Revoke
from streamnb.records import (
    Erasure,
    Failure,
    Receipt,
    Record,
    Revocation,
    Rule,
    Status,
)
from streamnb.review import revoking
from streamnb.servers.http.bodies import Body, Query, read_batch, read_json
from streamnb.servers.http.routes.base import Handlers, Name, OneTenant
from streamnb.servers.http.routes.scoring import ExplainQuery

MAX_REVOKED_IDS = 1000


class LabelQuery(ExplainQuery):
    label: Annotated[str | None, Meta(description="The label of a raw mail.")] = None
    source: Annotated[str | None, Meta(description="Who labelled a raw mail.")] = None
    weight: Annotated[int | None, Meta(description="How many times a raw mail counts.")] = None
    auto: Annotated[bool | None, Meta(description="A raw mail's label is a machine's.")] = None
    report: Annotated[bool | None, Meta(description="A raw mail's label is an end user's report.")] = None
    forget: Annotated[bool | None, Meta(description="Take a raw mail's labels back.")] = None
    version: Annotated[str | None, Meta(description="The version of a raw mail that the person saw.")] = None
    deleted: Annotated[bool | None, Meta(description="A raw mail has been deleted.")] = None


class RulesQuery(Query):
    tenant: OneTenant = None


class RevokeRequest(msgspec.Struct, forbid_unknown_fields=True):
    """What to take back: all that a source taught, or only what matches the other fields too."""

    source: Name
    """Who gave the labels."""
    since: Annotated[datetime, Meta(extra_json_schema={"format": "date-time"})] | None = None
    """Only labels given from this time on, in RFC 3339. Without a zone it is in UTC."""
    ids: Annotated[list[Name], Meta(min_length=1, max_length=MAX_REVOKED_IDS)] | None = None
    """Only the labels of these messages, of all tenants unless `tenant` is given."""
    tenant: Name | None = None
    """Only the labels and rules for this mailbox or community."""
    position: Annotated[int, Meta(ge=1, le=2**62)] | None = None
    """Beside one id: only the label at this position, as /v1/message lists it."""
    undo_key: Name | None = None
    """Only the labels that were sent with this `undo_key`."""
    dry_run: bool = False
    """Change nothing, and answer with what would happen."""
    preview: Name | None = None
    """The `preview` from a dry run of this same request. Labels that came after it are spared."""

    def entries(self) -> list[Revoke]:
        several = len(self.ids or ()) > 1
        if self.dry_run and several:
            raise InputError("a dry run takes one id at most")
        if self.position is not None and (several or not self.ids):
            raise InputError("a position needs its one id in ids")
        only = {"position": self.position, "undo_key": self.undo_key}
        asked = [
            replace(revocation(self.source, self.since, id, self.tenant), **only)
            for id in self.ids or (None,)
        ]
        return [revoking.as_previewed(entry, self.preview) for entry in asked] if self.preview else asked


class EraseRequest(msgspec.Struct, forbid_unknown_fields=True):
    """What to erase: give exactly one of the fields, or an id with its tenant."""

    id: Name | None = None
    """The message with this id."""
    sender: Name | None = None
    """The messages of this name or mail address."""
    tenant: Name | None = None
    """The messages of this mailbox or community or, beside an id, only that one of them."""


class Rules(msgspec.Struct, tag_field="type", tag="rules"):
    """The rules in force."""

    rules: list[Rule]
    """Oldest first."""


class TeachingApi(Handlers):
    def labels(self, query: LabelQuery, body: Body) -> Receipt | Failure | list[Receipt | Failure]:
        """Learn or forget labels, and report deletions.

        A `label` is `spam`, or `ham` for a good message. Name who gave it in `source`, so that it can be
        revoked. One record gives one receipt, and a list gives a list in the same order. An id without text
        is enough for a message that was scored or labelled before. Give its `tenant` too, and the `version`
        that the person saw. A receipt means durable.
        """
        batch = read_batch(body, asdict(query))
        return batch.answer(self.service.label(batch.items))

    def rules(self, query: RulesQuery) -> Rules:
        """List the rules in force, oldest first."""
        return Rules([r.rule for r in self.service.engine.rules() if query.tenant in (None, r.rule.tenant)])

    def rule(self, query: Query, body: Body) -> Receipt | Failure:
        """Put a rule in force, or remove it.

        It allows or denies a sender, a domain or a link host, for all or for one tenant; or it sets a
        tenant's thresholds. Like a label it has a source, and goes when that is revoked.
        """
        rule = read_json(body, msgspec.json.Decoder(Rule).decode)
        return self.service.label([Record(rule=msgspec.to_builtins(rule))])[0]

    def revoke(self, query: Query, body: Body) -> Revocation:
        """Take back what a source taught.

        Labels that it had overridden stand again. A dry run changes nothing, and lists the recent
        verdicts that would change; it takes one id at most.
        """
        asked = read_json(body, msgspec.json.Decoder(RevokeRequest).decode)
        entries = asked.entries()
        if asked.dry_run:
            return revoking.preview(self.service.engine, entries[0])
        total = Revocation(asked.source, 0, 0, 0, False)
        for entry in entries:
            more = True
            while more:
                done: Revocation = self.service.order(entry)
                total.removed += done.removed
                total.restored += done.restored
                total.model = done.model
                more = not entry.relearns and done.removed >= MAX_UNDONE
        return total

    def erase(self, query: Query, body: Body) -> Erasure:
        """Erase the messages of an id, a sender or a tenant.

        They leave the ledger, the remembered messages and the file, and what they taught is subtracted.
        """
        asked = read_json(body, msgspec.json.Decoder(EraseRequest).decode)
        return cast(Erasure, self.service.order(erasure(**asdict(asked))))

    def rebuild(self, query: Query) -> Status:
        """Learn the ledger afresh.

        This gives the model that never saw the labels that were taken back. Scoring goes on meanwhile.
        """
        self.service.order(Rebuild())
        return self.service.status()
