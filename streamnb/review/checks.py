"""Verdicts that a person has checked by labelling the message, and the error rate that they imply."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamnb.data.batching import batched
from streamnb.ledger.entries import REVIEWER
from streamnb.ledger.ranks import from_queue, moderates
from streamnb.review.drift import interval
from streamnb.storage.ledger_rows import Rows, Scored
from streamnb.storage.review_queries import Check, is_appeal

_MEANT = {"accept": "ham", "reject": "spam"}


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
    offered: bool
    """Whether its first label was given in the queue, and not unasked."""

    @property
    def complaint(self) -> bool:
        return self.wrong and not self.offered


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


def checked(labels: Sequence[Check], ledger: Rows, multiclass: bool) -> list[Checked]:
    """From the labels in log order, to their messages in the order in which they were scored.

    Any spammer can appeal, so an appeal shows no error until a moderator agrees.
    """
    pleas = (
        label.position for label in labels if label.report and is_appeal(label.label, label.scored.action)
    )
    rows = (row for some in batched(pleas, 1000) for row in ledger.at(some).values())
    appeals = {row.position for row in rows if not moderates(row)}
    first: dict[tuple[str, str | None, str], Check] = {}
    truth: dict[tuple[str, str | None, str], Check] = {}
    for label in (label for label in labels if label.source != REVIEWER):
        first.setdefault(seat := (label.id, label.tenant, label.version), label)
        if label.position not in appeals and (not label.report or truth.get(seat, label).report):
            truth[seat] = label
    found = [
        Checked(
            *seat,
            label.scored.time,
            label.scored.audit,
            _taken_for(label.scored, multiclass) != truth[seat].label,
            label.scored.from_queue or from_queue(label.source),
        )
        for seat, label in first.items()
        if seat in truth
    ]
    return sorted(found, key=lambda one: one.time)


def _taken_for(verdict: Scored, multiclass: bool) -> str | None:
    """Spam that was delivered is a mistake, even if the model leant towards spam."""
    return verdict.label if multiclass else _MEANT.get(verdict.action, verdict.label)


def estimate(labelled: Sequence[Checked], sampled: int) -> Estimate | None:
    """Estimate the error rate from an audit sample of which only some messages are labelled.

    People report wrong verdicts and not right ones, so a label that came unasked counts for its own
    message alone. Those given in the queue were drawn blindly, and stand for all the rest.
    """
    drawn = [c.wrong for c in labelled if c.offered]
    reported = [c.wrong for c in labelled if not c.offered]
    sampled = max(sampled, len(labelled))
    rest = sampled - len(reported)
    if not sampled or (rest and not drawn):
        return None
    stands_for = rest / len(drawn) if drawn else 1
    rate = min((sum(reported) + sum(drawn) * stands_for) / sampled, 1.0)
    return Estimate(rate, *interval(rate, sampled / stands_for), len(labelled))
