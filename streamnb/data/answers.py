"""The JSON records that come out: verdicts, receipts, revisions, and what an order did."""

from datetime import datetime
from typing import Literal

import msgspec

from streamnb.data.records import MAX_NAME_CHARS, Rule

Action = Literal["accept", "review", "reject"]
Result = Literal["learned", "relabelled", "unchanged", "forgotten", "parked", "refused", "deleted"]
DecidedBy = Literal[
    "deleted",
    "label",
    "rule",
    "copy",
    "reviewer",
    "timeout",
    "limit",
    "wave",
    "report",
    "resemblance",
    "passage",
    "form",
    "quote",
    "sender",
    "correspondent",
    "common",
    "unfamiliar",
    "bulk",
    "audit",
    "unready",
    "score",
]


class Clue(msgspec.Struct, omit_defaults=True):
    """A readable piece of a message, and what it adds to the score."""

    text: str
    """The piece, or a description of it."""
    field: str
    """The `Document` field that holds the piece, or `other` for what belongs to no piece."""
    contribution: float
    """Log-odds towards spam or, with many classes, the likeliest one. All the clues add up to the score."""
    spans: list[tuple[int, int]] = []
    """Where the piece stands in that field, as start and end offsets in code points."""
    tenant: float = 0.0
    """The part of `contribution` that comes from the tenant's own labels. The rest is shared."""


class Teacher(msgspec.Struct):
    """A labelled message that resembles the one being explained."""

    id: str
    label: str
    """The label that the message was given."""
    source: str
    """Who gave the label."""
    similarity: float
    """The share of their wording that the two have in common."""
    excerpt: str
    tenant: str | None = None
    version: str = ""
    """The text that was labelled."""


class Receipt(msgspec.Struct, tag_field="type", tag="receipt", omit_defaults=True, gc=False):
    """What became of a label. A receipt is sent only once the change is durable."""

    id: str
    result: Result
    """`relabelled` means that the label replaced another, and `parked` that it waits for its message."""
    model: int
    reason: str | None = None
    """Why, in words, such as whose label it replaced."""
    label: str | None = None
    """The label that now stands for this id."""
    score_before: float | None = None
    """This message's score before the label."""
    score_after: float | None = None
    """This message's score after the label."""


class Wave(msgspec.Struct, gc=False):
    """A burst of near-copies, with how many have come so far and from how many senders."""

    id: str
    """The wave's name, by which its copies can be searched for."""
    copies: int
    """How many copies have come so far."""
    senders: int
    """How many senders have posted a copy."""


class Verdict(msgspec.Struct, tag_field="type", tag="verdict", omit_defaults=True, gc=False):
    """What the filter makes of a message."""

    id: str
    label: str | None
    """The likeliest class, such as `spam` or `ham`. Null only from a multiclass model with no class yet."""
    action: Action
    """What to do with the message. Act on this, and not on `label`."""
    score: float
    """The log-odds of spam or, with many classes, of the likeliest one."""
    probabilities: dict[str, float]
    """Of `spam` and `ham`, or of the likeliest classes."""
    ready: bool
    """Whether the model has enough labels to be trusted."""
    model: int
    decided_by: DecidedBy | None = None
    """What decided the action. Only a record that an earlier release wrote lacks it."""
    version: str = ""
    """The name of this text of the message. An edit has another. A label may give it back."""
    tenant: str | None = None
    clues: list[Clue] | None = None
    """If asked for: the pieces that weigh most, and a last one for everything else."""
    teachers: list[Teacher] | None = None
    """If asked for: the labelled messages most like it."""
    feedback: list[Receipt] | None = None
    """The receipts of parked labels that were waiting for this message."""
    place: str | None = None
    """The file or line that the message came from, if it was read without an id."""
    limit: str | None = None
    """The limit at which reading stopped. Such a message is judged on what was read, and never accepted."""
    rule: Rule | None = None
    """The rule that decided the action."""
    audit: bool = False
    """Whether the autopilot drew the message for review at random."""
    wave: Wave | None = None
    """The burst that the message is part of."""
    config: str | None = None
    """On Kafka, the name of the configuration that gave the verdict."""
    topic: str | None = None
    """With `partition` and `offset`, the Kafka record that was scored."""
    partition: int | None = None
    """The partition of the Kafka record."""
    offset: int | None = None
    """The offset of the Kafka record."""


class Revision(msgspec.Struct, tag_field="type", tag="revision", omit_defaults=True, gc=False):
    """An earlier verdict has changed: pull the message, or restore it."""

    id: str
    was: Action
    """The action that the message had."""
    action: Action
    """The action that the message has now."""
    reason: str
    """What changed, in words."""
    tenant: str | None = None
    decided_by: DecidedBy | None = None
    """What decided the new action."""
    version: str = ""
    """The version of the message, as in its verdict."""
    message_id: str | None = None
    """A mail's Message-ID. Its sender chose it, so it may be another mail's too."""
    tenant_hash: str | None = None
    """In the place of `tenant`, for a scorer that has not named it: the name's SHA-256, in hexadecimal."""


class Revisions(msgspec.Struct, tag_field="type", tag="revisions"):
    """A page of the feed of revisions, oldest first."""

    revisions: list[Revision]
    """Apply them by id, and in order."""
    cursor: int
    """Give this as `after` to get the next page."""
    missed: int
    """How many revisions before this page were dropped, by age or by erasure, before they were read."""


class Match(msgspec.Struct, tag_field="type", tag="match", omit_defaults=True):
    """A remembered or labelled message that a look-up found."""

    id: str
    time: datetime
    """When the message was sent or, if its record did not say, when it came."""
    subject: str
    sender: str
    excerpt: str
    tenant: str | None = None
    action: Action | None = None
    """As last revised. A message that is no longer remembered has none."""
    label: str | None = None
    """The label that stands, unless the autopilot gave it."""
    wave: str | None = None
    """The id of the wave that the message is part of."""
    version: str | None = None
    """The text that was found, for a label to name."""
    similarity: float | None = None
    """In a look-up by likeness, the share of their wording that the two have in common."""


class Failure(msgspec.Struct, tag_field="type", tag="error", gc=False):
    """The answer to a bad record."""

    id: str | None
    error: str
    """What was wrong, in words."""

    @classmethod
    def of(cls, id: str | int | None, error: Exception) -> "Failure":
        """The id is left out where it is itself the fault."""
        name = "" if id is None else str(id)
        usable = 0 < len(name) <= MAX_NAME_CHARS
        return cls(name.encode(errors="replace").decode() if usable else None, str(error))


class VerdictChange(msgspec.Struct):
    """A recent message that would be judged otherwise after a revocation."""

    id: str
    excerpt: str
    before: Verdict
    """Its verdict by the model as it is."""
    after: Verdict
    """Its verdict without the revoked labels."""


class Revocation(msgspec.Struct, tag_field="type", tag="revocation", omit_defaults=True):
    """What revoking a source did, or would do."""

    source: str
    """The source that is revoked."""
    removed: int
    """How many labels, parked labels and rules go."""
    restored: int
    """How many labels that the source had overridden stand again."""
    model: int
    dry_run: bool
    """True if nothing was changed."""
    checked: int | None = None
    """In a dry run, how many recent messages were scored with and without the source."""
    changes: list[VerdictChange] | None = None
    """In a dry run, the checked messages whose verdict changes."""
    preview: str | None = None
    """From a dry run over HTTP. Send it with the revocation, to take back no more than was shown."""
    autopilot: int = 0
    """How many of the autopilot's later labels go besides, since they rest on the revoked ones."""


class Erasure(msgspec.Struct, tag_field="type", tag="erasure", omit_defaults=True):
    """What an erasure removed, or would remove."""

    labels: int
    """How many labels go, whether they stand, are overridden or are parked."""
    messages: int
    """How many remembered messages go. On Kafka, those of the process that answered."""
    model: int
    dry_run: bool = False
    """True if nothing was changed."""
    rules: int | None = None
    """In a dry run, how many rules name the sender or the tenant. A ban stays in force, without the name."""
    excerpts: list[str] | None = None
    """In a dry run, the first words of a few of the messages."""


Answer = Verdict | Receipt | Failure
