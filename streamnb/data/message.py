"""A parsed message with its context, as it goes from a front end to the model and to traffic."""

from typing import Literal

import msgspec

from streamnb.data.document import Document


class Reading(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What the model made of a message at one moment, and the thresholds of that moment.

    A remembered message keeps its readings, so that it can be decided again without being scored again.
    They are stored as arrays, so the order of the fields is part of the format. policy/decide.py uses them.
    """

    spam: float
    """The probability of spam. With many classes, unless `spam` is the likeliest, the probability that the
    likeliest class is wrong."""
    accept_below: float
    reject_above: float
    ready: bool
    model: int
    """The position in the label log."""
    passage: bool = False
    """A part of the message reads as spam, whatever the whole does."""
    form: bool = False
    """The message came through a web form that has carried spam, and its author's words may be honest."""
    drawn: Literal["score", "audit", "unfamiliar"] | None = None
    """Why the autopilot chose it for review, if so: by its score, at random, or as a new kind of text."""
    for_label: int = 0
    """If a label had the message scored again, that label's position."""
    own: float | None = None
    """If the message quotes another, the probability of spam without the quotation."""
    unblamed: float | None = None
    """If the sender has a bad reputation, the probability of spam without that."""
    by_tentative: bool = False
    """The message reads as spam only because of what reports have taught tentatively."""
    contested: bool = False
    """Such reports have lowered its score, although the other labels are sure of spam, or nearly."""
    unfamiliar: bool = False
    """No label covers its kind of text."""
    common: bool = False
    """As in `Message`."""
    known: bool = False
    """As in `Message`."""
    guess: str | None = None
    """The label that the autopilot could give it."""
    skewed: Literal["retry", "tenant"] | None = None
    """Why the score says nothing of other messages: it was carried over from the sender's earlier try, or
    it rests on the tenant's own labels."""
    correspondent: bool = False
    """The mail is over `reject_above`, but its recipient has written to its sender or its thread."""
    new_kind: bool = False
    """The mail is of a kind that has too few labels."""
    as_bulk: float | None = None
    """For a newsletter or a new list's mail, the probability with the benefit of the doubt."""

    def spared_as_bulk(self) -> bool:
        """Whether that benefit of the doubt brings the mail under `reject_above`."""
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
    """A summary of its wording, by which copies are found. Scoring fills in this and the later fields."""
    words: int = 0
    """How many words it has."""
    wave: str | None = None
    common: bool = False
    """Whether senders with a good reputation had long been posting its text when it came."""
    known: bool = False
    """Whether its sender has a good reputation. For a mail, a From that could be forged does not count."""
    returning: bool = False
    """Whether its sender has a good reputation, even by a From that could be forged."""
    reading: Reading | None = None
    """The reading behind its last verdict."""
