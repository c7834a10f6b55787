"""The routes that change what the filter has learned: labels, rules, and the ways to take them back."""

from datetime import datetime
from typing import Annotated, cast

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, replace

from streamnb.data.answers import Erasure, Failure, Receipt, Revocation
from streamnb.data.records import Record, Rule
from streamnb.data.status import Status
from streamnb.errors import ForbiddenError, InputError
from streamnb.intake.parsing import erasure, revocation
from streamnb.intake.permissions import as_given_by, as_undone_by, narrowed
from streamnb.ledger.entries import MAX_UNDONE, Actor, Rebuild, Revoke, Ruling
from streamnb.review import revoking, rule_matches
from streamnb.review.rule_matches import RulePreview
from streamnb.servers.http.request_bodies import Body, Query, read_batch
from streamnb.servers.http.routes.handlers import Handlers, Name, OneTenant
from streamnb.servers.http.routes.scoring_routes import ExplainQuery, hide_sources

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
    matches: Annotated[bool, Meta(description="Count the latest messages that each rule decides.")] = False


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
    dry_run: bool = False
    """Change nothing, and answer with what would go."""


class Rules(msgspec.Struct, tag_field="type", tag="rules", omit_defaults=True):
    """The rules in force."""

    rules: list[Rule]
    """Oldest first."""
    checked: int | None = None
    """If asked for: how many of the latest messages were looked at, up to 2,000."""
    matches: list[int | None] | None = None
    """For each rule, how many of those it decides. Null for a thresholds rule."""


class LabelRoutes(Handlers):
    def labels(self, by: Actor, query: LabelQuery, body: Body) -> Receipt | Failure | list[Receipt | Failure]:
        """Learn or forget labels, and report deletions.

        A `label` is `spam`, or `ham` for a good message. Name who gave it in `source`, so that it can be
        revoked. One record gives one receipt, and a list gives a list in the same order. An id without text
        is enough for a message that was scored or labelled before. Give its `tenant` too, and the `version`
        that the person saw. A receipt means durable.

        A moderator's label gets the account's name as its source. A scorer sends only deletions, and reports
        with the user as their source.
        """
        batch = read_batch(body, asdict(query))
        hide_sources(by, answers := self.service.label(batch.items, by))
        return batch.answer(answers)

    def rules(self, by: Actor, query: RulesQuery) -> Rules:
        """List the rules in force, oldest first."""
        engine, tenants = self.service.engine, narrowed(by, query.tenant)
        listed = [r.rule for r in engine.rules() if tenants is None or r.rule.tenant in tenants]
        if not query.matches:
            return Rules(listed)
        counts = engine.rule_matches(latest := rule_matches.latest(engine, tenants))
        return Rules(listed, len(latest), [None if r.action == "thresholds" else counts[r] for r in listed])

    def rule(self, by: Actor, body: Rule) -> Receipt | Failure:
        """Put a rule in force, or remove it.

        It allows or denies a sender, a domain or a link host, for all or for one tenant; or it sets a
        tenant's thresholds. Like a label it has a source, and goes when that is revoked.
        """
        return self.service.label([Record(rule=msgspec.to_builtins(body))], by)[0]

    def preview_rule(self, by: Actor, body: Rule) -> RulePreview | Failure:
        """Count the latest messages that a rule would match, and warn of one that may never."""
        engine = self.service.engine
        [entry] = engine.parser.labels([Record(rule=msgspec.to_builtins(body))])
        if isinstance(entry, Failure):
            return entry
        rule = cast(Ruling, as_given_by(by, entry, engine.accounts)).rule
        if rule.action == "remove":
            raise InputError("a removal has no preview")
        return rule_matches.preview(engine, rule)

    def revoke(self, by: Actor, body: RevokeRequest) -> Revocation:
        """Take back what a source taught.

        Labels that it had overridden stand again. A dry run changes nothing, and lists the recent
        verdicts that would change; it takes one id at most. A moderator may only undo labels of their own.
        """
        entries = body.entries()
        if body.dry_run:
            if by.role != "admin":
                raise ForbiddenError("a dry run is for an admin")
            return revoking.preview(self.service.engine, entries[0])
        entries = [as_undone_by(by, entry) for entry in entries]
        total = Revocation(entries[0].source, 0, 0, 0, False)
        for entry in entries:
            more = True
            while more:  # an undo takes back at most MAX_UNDONE labels at a time
                done: Revocation = self.service.order(entry)
                total.removed += done.removed
                total.restored += done.restored
                total.autopilot += done.autopilot
                total.model = done.model
                more = not entry.relearns and done.removed >= MAX_UNDONE
        return total

    def erase(self, by: Actor, body: EraseRequest) -> Erasure:
        """Erase the messages of an id, a sender or a tenant.

        They leave the ledger, the remembered messages and the file, and what they taught is subtracted.
        """
        entry = erasure(body.id, body.sender, body.tenant)
        if body.dry_run:
            return self.service.engine.preview_erasure(entry)
        return cast(Erasure, self.service.order(replace(entry, by=by)))

    def rebuild(self, by: Actor) -> Status:
        """Learn the ledger afresh.

        This gives the model that never saw the labels that were taken back. Scoring goes on meanwhile.
        """
        self.service.order(Rebuild(by=by))
        return self.service.status()
