"""A parsed message with its context, as it goes from a front end to the model and to traffic."""

from typing import Literal

import msgspec

from streamnb.data.document import Document


class Reading(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What the model made of a message at one moment, and the thresholds of that moment.

    A remembered message keeps its readings, so that it can be decided again without being scored again.
    """

    spam: float
    """The probability. With many classes, that of `spam` if it is the likeliest, and otherwise the doubt."""
    accept_below: float
    reject_above: float
    ready: bool
    model: int
    """The position in the label log."""
    passage: bool = False
    """A part of it reads as spam, whatever the whole does."""
    form: bool = False
    """It came through a form that has carried spam, and its own words may be honest."""
    drawn: Literal["score", "audit", "unfamiliar"] | None = None
    """Whether the autopilot chose it for review: by its score, at random, or as a sample of new traffic."""
    for_label: int = 0
    """The position of the label for whose sake it was read again, if it was."""
    own: float | None = None
    """If it quotes, the probability for its author's own words."""
    unblamed: float | None = None
    """If its sender has a bad record, the probability without that."""
    by_tentative: bool = False
    """It reads as spam only by the tentative labels."""
    contested: bool = False
    """They have lowered its score, although the firm labels are sure of spam, or nearly."""
    unfamiliar: bool = False
    """No label covers its kind of text."""
    common: bool = False
    """As in `Message`, like the next."""
    known: bool = False
    guess: str | None = None
    """The label that the autopilot could give it."""
    skewed: Literal["retry", "tenant"] | None = None
    """Why its score says nothing of other messages: it is that of its sender's earlier try, or rests on its
    tenant's own layer."""
    correspondent: bool = False
    """It is over the line, but is a reply to its recipient, or from one whom they have written to."""
    new_kind: bool = False
    """It is a kind of mail that has too few labels."""
    as_bulk: float | None = None
    """For a newsletter or a new list's mail, the probability with the benefit of the doubt."""

    def spared_as_bulk(self) -> bool:
        return self.as_bulk is not None and self.as_bulk <= self.reject_above


class Message(msgspec.Struct, gc=False):
    """One version of a message."""

    id: str
    document: Document
    version: str
    tenant: str | None = None
    sent: int | None = None
    """The record's `time`. Like every time in the log and the database, in milliseconds since the epoch."""
    vouched: bool | None = None
    """For a mail, whether a trusted server has authenticated its From. None for any other message."""
    sketch: bytes | None = None
    """Filled in when it is scored as traffic, like the next three."""
    words: int = 0
    wave: str | None = None
    common: bool = False
    """Whether senders with a good record had long been posting its text when it came."""
    known: bool = False
    """Whether its sender has a good record."""
    returning: bool = False
    """The same, but a mail's bare From will do."""
    reading: Reading | None = None
    """That of its last verdict."""
