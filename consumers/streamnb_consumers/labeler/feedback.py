"""Check the records of `feedback`, and turn them into entries of the label log."""

import logging
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from streamnb.data.accounts import Accounts
from streamnb.data.answers import Failure
from streamnb.data.records import is_feedback
from streamnb.engine.engine import Engine
from streamnb.engine.replica import Replica
from streamnb.errors import InputError, RateError
from streamnb.intake import clock
from streamnb.intake.accounts import checked_change
from streamnb.intake.content import checked_name
from streamnb.intake.parsing import checked_revocation, erasure
from streamnb.intake.rate import LabelRate, by_source
from streamnb.ledger.entries import (
    AccountChange,
    Actor,
    Entry,
    Erase,
    Feedback,
    Origin,
    Rebuild,
    Revoke,
    Ruling,
)
from streamnb_consumers.client.admin import Admin, Topic
from streamnb_consumers.client.incoming import Incoming
from streamnb_consumers.log import log_records
from streamnb_consumers.log.log_records import MAX_ITEMS, REQUEST_TYPE, Item, Request
from streamnb_consumers.wire import inputs
from streamnb_consumers.wire.inputs import DeadLetter

_log = logging.getLogger(__name__)
_TOO_MANY_ACCOUNTS = "the accounts do not fit one record: list them from a replica's file, with --db"


class Submission(NamedTuple):
    """An entry for the log, and the ticket of whoever waits for its outcome."""

    entry: Entry
    ticket: str | None = None


class Checked(NamedTuple):
    submissions: list[Submission]
    letters: list[DeadLetter]
    replies: dict[str, Failure | Accounts]
    """By ticket, for the commands that wait for an answer which the log does not give."""
    shortenings: list[str | None]
    """The tickets of those who asked for the log to be shortened."""
    records: dict[Origin | None, Incoming]
    """The record of each submission, for its dead letter if it turns out to be ambiguous."""


class Checker:
    def __init__(self, engine: Engine, replica: Replica) -> None:
        self._engine, self._replica = engine, replica
        self._rate = LabelRate(engine.settings.label_rate or 0)
        self._time = 0
        """The latest timestamp on `feedback`. The rate goes by it, so that a backlog is no flood."""

    def read(self, feedback: Topic, records: list[Incoming], exists: Callable[[Origin], bool]) -> Checked:
        """`exists` says whether an origin is the place of a real record on an input topic.

        Replicas skip every origin up to the highest that they have applied, so a made-up one could silence
        a partition for good. A label with such an origin gets its own place on `feedback` instead.
        """
        found, unknown, now = Checked([], [], {}, [], {}), 0, clock.now()
        for incoming in records:
            self._time = min(max(self._time, incoming.timestamp), now)
            try:
                items = _items(incoming)
            except InputError as error:
                found.letters.append(inputs.dead_letter(incoming, None, str(error)))
                continue
            for index, item in enumerate(items):
                origin = item.origin
                if origin is None or not exists(origin):  # each item of a request needs an offset of its own
                    unknown += origin is not None
                    origin = Origin(feedback.stream(incoming.partition), incoming.offset * MAX_ITEMS + index)
                self._check(item, origin, incoming, found)
        if unknown:
            _log.warning("ignored origins that name no record of an input topic", extra={"labels": unknown})
        return found

    def _check(self, item: Item, origin: Origin, incoming: Incoming, found: Checked) -> None:
        if item.shorten:
            found.shortenings.append(item.ticket)
            return
        if item.accounts and item.ticket:
            accounts = Accounts(list(self._engine.accounts.by_name.values()))
            fits = len(log_records.encode(accounts)) <= log_records.MAX_BYTES
            found.replies[item.ticket] = accounts if fits else Failure(None, _TOO_MANY_ACCOUNTS)
            return
        try:
            entry = _entry(self._engine, item)
            entry.by = _actor(item, entry, min(max(incoming.timestamp, 0), clock.now()))
            if entry.by and len(log_records.encode(entry)) > log_records.MAX_BYTES:
                raise InputError("it is too large for the label log")
            # With a ticket it came over HTTP or spamd, where it was counted, or from an operator's command.
            counted = item.ticket or self._replica.progress.has_passed(origin)
            if isinstance(entry, Feedback) and not counted:
                self._rate.spend(by_source([entry]), self._time / 1000)
        except (InputError, RateError) as error:
            failure = Failure.of(item.record.id if item.record else None, error)
            found.letters.append(inputs.dead_letter(incoming, failure.id, failure.error))
            if item.ticket:
                found.replies[item.ticket] = failure
        else:
            entry.origin, found.records[origin] = origin, incoming
            found.submissions.append(Submission(entry, item.ticket))


def origins_in(admin: Admin, topics: Collection[Topic]) -> Callable[[Origin], bool]:
    """The `exists` for one call of `read`. The topics' ends are asked for once, and only if needed."""

    @cache
    def ends() -> dict[str, int]:
        return {topic.stream(at): end for topic in topics for at, end in enumerate(admin.ends(topic))}

    return lambda origin: 0 <= origin.offset < ends().get(origin.stream, 0)


def _items(incoming: Incoming) -> list[Item]:
    if inputs.content_type(incoming) == REQUEST_TYPE:
        return log_records.decode(
            incoming.value, Request, f"offset {incoming.offset} of {incoming.topic}"
        ).items
    return [Item(inputs.read_record(incoming))]


def _actor(item: Item, entry: Entry, time: int) -> Actor | None:
    """A rule or an order is listed in the audit trail even if its record names nobody."""
    if by := item.order.by if item.order else item.by:
        return replace(by, name=checked_name("actor", by.name), time=time)
    return Actor("kafka:topic", time) if item.order or isinstance(entry, Ruling) else None


def _entry(engine: Engine, item: Item) -> Entry:
    if isinstance(item.order, Rebuild):
        return item.order
    if isinstance(item.order, AccountChange):
        return checked_change(item.order)
    if isinstance(item.order, Erase):
        return erasure(item.order.id, item.order.sender, item.order.tenant)
    if isinstance(item.order, Revoke):
        return checked_revocation(item.order)
    if item.record is None or not is_feedback(item.record):
        raise InputError(
            "the record has neither a label nor forget: messages to score go to the messages topic"
        )
    [entry] = engine.parser.labels([item.record])
    if isinstance(entry, Failure):
        raise InputError(entry.error)
    return entry
