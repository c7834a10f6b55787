"""Verdicts that a person has checked by labelling the message, and the error rate that they imply."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamnb.data.batching import batched
from streamnb.ledger.entries import REVIEWER
from streamnb.ledger.ranks import moderates
from streamnb.review.drift import interval
from streamnb.storage.dashboard_queries import Check
from streamnb.storage.ledger_rows import Rows
from streamnb.storage.queue_queries import is_appeal


class Checked(NamedTuple):
    """A version of a message that a person has labelled, with its verdict at the first such label."""

    id: str
    tenant: str | None
    """That of the label."""
    version: str
    time: int
    """When it was scored."""
    audit: bool
    wrong: bool
    from_queue: bool
    """Whether its first label was given in the queue, and not unasked."""

    @property
    def complaint(self) -> bool:
        return self.wrong and not self.from_queue


class Estimate(msgspec.Struct):
    """The error rate, by the audit sample."""

    rate: float
    """The share of all verdicts that were wrong."""
    low: float
    """The low end of its 95% interval."""
    high: float
    """The high end of its 95% interval."""
    labelled: int
    """How many labelled audit messages it rests on."""


def checked(labels: Sequence[Check], ledger: Rows) -> list[Checked]:
    """From the labels in log order, to their messages in the order in which they were scored.

    Any spammer can appeal, so an appeal shows no error until a moderator agrees.
    """
    positions = (label.position for label in labels if label.report and is_appeal(label.label, label.action))
    rows = (row for some in batched(positions, 1000) for row in ledger.at(some).values())
    appeals = {row.position for row in rows if not moderates(row)}
    first: dict[tuple[str, str | None, str], Check] = {}
    truth: dict[tuple[str, str | None, str], Check] = {}
    for label in (label for label in labels if label.source != REVIEWER):
        first.setdefault(key := (label.id, label.tenant, label.version), label)
        if label.position not in appeals and (not label.report or truth.get(key, label).report):
            truth[key] = label
    found = [
        Checked(*key, label.time, label.audit, label.taken_for != truth[key].label, label.from_queue)
        for key, label in first.items()
        if key in truth
    ]
    return sorted(found, key=lambda one: one.time)


def estimate(labelled: Sequence[Checked], sampled: int) -> Estimate | None:
    """Estimate the error rate from an audit sample of which only some messages are labelled.

    People report wrong verdicts and not right ones, so a label that came unasked counts for its own
    message alone. Those given in the queue were drawn blindly, and stand for all the rest.
    """
    drawn = [c.wrong for c in labelled if c.from_queue]
    reported = [c.wrong for c in labelled if not c.from_queue]
    sampled = max(sampled, len(labelled))
    rest = sampled - len(reported)
    if not sampled or (rest and not drawn):
        return None
    stands_for = rest / len(drawn) if drawn else 1
    rate = min((sum(reported) + sum(drawn) * stands_for) / sampled, 1.0)
    return Estimate(rate, *interval(rate, sampled / stands_for), len(labelled))
