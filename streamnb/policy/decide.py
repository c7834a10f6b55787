"""The one place where an action is chosen. docs/verdicts.md says the same in words, line by line."""

from typing import NamedTuple

import msgspec

from streamnb.data.answers import Action, DecidedBy
from streamnb.data.message import Reading


class Precedent(NamedTuple):
    """What people's labels say of a message."""

    label: str | None = None
    """A moderator's label on this version of it: `spam`, or `ham` for any other."""
    copy: str | None = None
    """A moderator's label on a copy of it, or on another message of its wave."""
    not_accepted: DecidedBy | None = None
    """What forbids accepting it by its score, if anything does."""
    not_rejected: DecidedBy | None = None
    """What forbids rejecting it by its score."""
    reviewer: str | None = None
    """The machine reviewer's label on this version of it."""


class Evidence(msgspec.Struct, gc=False):
    """All that is known of one message."""

    reading: Reading
    precedent: Precedent
    rule: str | None = None
    """`allow` or `deny`, if such a rule matches."""
    limit: bool = False
    """Reading it stopped at a limit."""
    wave: bool = False
    """It is part of a wave, and waves are held."""
    overdue: bool = False
    """It may wait for a moderator no longer."""
    deleted: bool = False


def decide(evidence: Evidence) -> tuple[Action, DecidedBy]:
    """The first line that applies decides. The thresholds are those of the reading."""
    reading, (label, copy, not_accepted, not_rejected, reviewer) = evidence.reading, evidence.precedent
    over = reading.spam > reading.reject_above
    excuse = not_rejected or (_excuse(reading, not_accepted == "report") if over else None)
    doubt = excuse or reading.drawn

    if evidence.deleted:
        return "reject", "deleted"
    if label:
        return "reject" if label == "spam" else "accept", "label"
    if evidence.rule == "deny":
        return "reject", "rule"
    if evidence.rule == "allow":
        return ("review", "limit") if evidence.limit and not evidence.overdue else ("accept", "rule")
    if copy == "spam":
        return "reject", "copy"
    if reviewer and not (copy if reviewer == "spam" else evidence.limit or not_accepted == "report"):
        return "reject" if reviewer == "spam" else "accept", "reviewer"
    if over and not doubt:
        return "reject", "score"
    if copy == "ham" and not over and not evidence.limit:
        return "accept", "copy"
    if evidence.overdue:
        return "reject" if over and not excuse else "accept", "timeout"
    if over and doubt:
        return "review", doubt
    if evidence.limit:
        return "review", "limit"
    if evidence.wave:
        return "review", "wave"
    if not_accepted or reading.contested:
        return "review", not_accepted or "report"
    if reading.passage and not not_rejected:
        return "review", "passage"
    if reading.drawn:
        return "review", reading.drawn
    return (
        "accept" if reading.spam < reading.accept_below else "review",
        "unready" if not reading.ready else "unfamiliar" if reading.unfamiliar else "score",
    )


def _excuse(reading: Reading, reported: bool) -> DecidedBy | None:
    """Why a score that is over the line may not reject, if so."""
    if reading.correspondent:
        return "correspondent"
    if reported and reading.by_tentative:
        return "report"
    if reading.form:
        return "form"
    if reading.own is not None and reading.own <= reading.reject_above:
        return "quote"
    if reading.unblamed is not None and reading.unblamed <= reading.reject_above:
        return "sender"
    if reading.common:
        return "common"
    if reading.unfamiliar or reading.new_kind:
        return "unfamiliar"
    return "bulk" if reading.spared_as_bulk() else None
