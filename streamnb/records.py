"""The JSON records that go in and come out: the same in files, over HTTP and on topics."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from streamnb.document import FeatureValue
from streamnb.settings import ModelSettings

MAX_MESSAGE_BYTES = 64 * 2**20
"""The largest raw mail or text."""
MAX_RECORD_BYTES = 90 * 2**20
"""The largest JSON record: the largest mail in base64, with room for the other fields."""
MAX_NAME_CHARS = 512
"""The longest id, source, label, feature name or feature value."""
MAX_WEIGHT = 1_000_000
MAX_FEATURES = 1000
MAX_FEATURE_CHARS = 64_000
"""The most that all names and values of a record's features may have together."""

Action = Literal["accept", "review", "reject"]
Result = Literal["learned", "relabelled", "unchanged", "forgotten", "parked", "refused", "deleted"]
Role = Literal["admin", "moderator", "scorer"]
EventAction = Literal["label", "report", "undo", "revoke", "erase", "rule", "setting", "rebuild", "account"]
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


class Record(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A message to score, a label to learn or to forget, or a message that its author deleted."""

    id: str | int | None = None
    """Your name for the message. Without one, it is derived from the content."""
    text: str | None = None
    """The message's text. Of a long one, the first 6,000 and last 2,000 characters count."""
    raw: bytes | None = msgspec.field(default=None, name="raw_b64")
    """A whole mail, in the place of `text`."""
    subject: str | None = None
    sender: str | None = None
    features: dict[str, FeatureValue] | None = None
    """The columns of a tabular record."""
    document: dict[str, str | dict[str, FeatureValue]] | None = msgspec.field(
        default=None, name="parsed_mail"
    )
    """A mail that is already parsed, as `export` writes it."""
    label: str | int | bool | None = None
    """`spam`, or `ham` for a good message; 1 and 0 or true and false will do. With many classes, any name."""
    source: str | int | None = None
    """Who gives the label, so that it can be revoked. It is `default` if left out."""
    weight: float | None = None
    """How many times the label counts: a whole number, 1 if left out."""
    auto: bool | None = None
    """True for a machine's label, which never replaces a person's."""
    forget: bool | None = None
    """True, in the place of a label, to take back all the labels of the id."""
    labelled_at: datetime | None = None
    """When the label was first given. Only `learn` honours it, so that a live source cannot backdate."""
    # The parser checks the types of the rest, so that the error for a wrong one has the record's id.
    time: Any = None
    """When the message was sent, in RFC 3339."""
    tenant: Any = None
    """The mailbox or community: a string or an integer."""
    report: Any = None
    """True if the label is an end user's report."""
    relayed: Any = None
    """True for a report that never counts as a mailbox's owner's. That of a scorer's account always is."""
    undo_key: Any = None
    """Your own name for the action that gave the label, by which exactly its labels can be revoked."""
    version: Any = None
    """In a label: the `version` of the verdict on the text that the person saw."""
    deleted: Any = None
    """True, in the place of a text or a label, if the author has deleted the message."""
    rule: Any = None
    """A `Rule`, in a record that has nothing else."""


def is_rule(record: Record) -> bool:
    return (
        isinstance(record.rule, dict)
        and all(
            field is None for field in (record.id, record.text, record.raw, record.features, record.document)
        )
        and record.subject is None
        and record.sender is None
    )


def is_feedback(record: Record) -> bool:
    """Whether the record gets a receipt, and not a verdict."""
    return (
        record.label is not None
        or bool(record.forget)
        or (record.deleted is not None and record.deleted is not False)
        or (record.rule is not None and is_rule(record))
    )


class Rule(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Allow or deny one `sender`, `domain` or link `host`; or set `thresholds` and the review budget.

    `remove` takes away the rule that has the same sender, domain or host, or none, and the same tenant.
    """

    action: Literal["allow", "deny", "thresholds", "remove"]
    """What the rule does."""
    sender: str | None = None
    """A sender's name or mail address, in any letter case."""
    domain: str | None = None
    """The domain of a sender's address, and those under it."""
    host: str | None = None
    """The host of a link, and those under it."""
    tenant: str | None = None
    """Whom the rule is for. Without one it is for all."""
    source: str | None = None
    """Who made the rule. Revoking that source takes it back."""
    unauthenticated: bool = False
    """Allow mail even if no trusted server vouches for its From."""
    accept_below: float | None = None
    """Messages are accepted under this probability of spam."""
    reject_above: float | None = None
    """They are rejected over this one."""
    ham_cost: float | None = None
    """In the place of those two: how many delivered spams one lost good message is worth."""
    review_share: float | None = None
    """Under autopilot, the share of the traffic that moderators can look at."""
    reviews_per_day: float | None = None
    """Or the same as a number."""


def limits_of(rule: Rule) -> dict[str, float]:
    """What it sets, of the fields that only a thresholds rule has."""
    names = ("accept_below", "reject_above", "ham_cost", "review_share", "reviews_per_day")
    return {name: value for name in names if (value := getattr(rule, name)) is not None}


def subject(rule: Rule) -> str:
    """What a rule is about, such as "domain example.org". It is the id of the rule's receipt."""
    named = ((kind, getattr(rule, kind)) for kind in ("sender", "domain", "host"))
    return next((f"{kind} {value}" for kind, value in named if value), "thresholds")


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
    """Its label."""
    source: str
    """Who gave that."""
    similarity: float
    """The share of their wording that the two have in common."""
    excerpt: str
    tenant: str | None = None
    version: str = ""
    """The text that was labelled."""


class Receipt(msgspec.Struct, tag_field="type", tag="receipt", omit_defaults=True, gc=False):
    """What became of a label. It is handed out only once that is durable."""

    id: str
    result: Result
    """What it did. `relabelled` replaced another label, and `parked` waits for its message."""
    model: int
    reason: str | None = None
    """Why, in words, such as whose label it replaced."""
    label: str | None = None
    """The label that now stands for this id."""
    score_before: float | None = None
    """This message's score before the label."""
    score_after: float | None = None
    """And after it."""


class Wave(msgspec.Struct, gc=False):
    """A burst of near-copies, with how many have come so far and from how many senders."""

    id: str
    """The wave's name, by which its copies can be searched for."""
    copies: int
    """How many copies have come so far."""
    senders: int
    """From how many senders."""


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
    """The file or line that it came from, for a message that was read without an id."""
    limit: str | None = None
    """The limit at which reading stopped. Such a message is judged on what was read, and never accepted."""
    rule: Rule | None = None
    """The rule that decided the action."""
    audit: bool = False
    """Whether autopilot drew it for review at random."""
    wave: Wave | None = None
    """The burst that the message is part of."""
    config: str | None = None
    """On Kafka, the name of the configuration that gave it."""
    topic: str | None = None
    """With `partition` and `offset`, the Kafka record that it is about."""
    partition: int | None = None
    """The partition of that record."""
    offset: int | None = None
    """Its offset."""


class Revision(msgspec.Struct, tag_field="type", tag="revision", omit_defaults=True, gc=False):
    """An earlier verdict has changed: pull the message, or restore it."""

    id: str
    was: Action
    """The action that it had."""
    action: Action
    """The action that it has now."""
    reason: str
    """What changed, in words."""
    tenant: str | None = None
    decided_by: DecidedBy | None = None
    """What decided the new action."""
    version: str = ""
    """The text of the message that it is about, as in the verdict."""
    message_id: str | None = None
    """A mail's Message-ID. Its sender chose it, so it may be another mail's too."""
    tenant_hash: str | None = None
    """In the place of `tenant`, for a scorer that has not named it: the name's SHA-256, in hexadecimal."""


class Revisions(msgspec.Struct, tag_field="type", tag="revisions"):
    """A page of the feed of revisions, oldest first."""

    revisions: list[Revision]
    """Apply them by id, and in order."""
    cursor: int
    """Ask for those after this to get the next page."""
    missed: int
    """How many revisions before this page were dropped, by age or by erasure, before they were read."""


class Match(msgspec.Struct, tag_field="type", tag="match", omit_defaults=True):
    """A remembered or labelled message that a look-up found."""

    id: str
    time: datetime
    """When it was sent or, if its record did not say, when it came."""
    subject: str
    sender: str
    excerpt: str
    tenant: str | None = None
    action: Action | None = None
    """As last revised. A message that is no longer remembered has none."""
    label: str | None = None
    """The label that stands, unless the autopilot gave it."""
    wave: str | None = None
    """The id of the wave that it is part of."""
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
    """Whose labels they were."""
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
    """In a dry run, those of them whose verdict changes."""
    preview: str | None = None
    """From a dry run over HTTP. Send it with the revocation, to take back no more than was shown."""
    autopilot: int = 0
    """How many of the autopilot's later labels go besides, since they rest on the revoked ones."""


class Erasure(msgspec.Struct, tag_field="type", tag="erasure", omit_defaults=True):
    """What an erasure removed, or would remove."""

    labels: int
    """Standing, in reserve or parked."""
    messages: int
    """Remembered messages. On Kafka, those of the process that answered."""
    model: int
    dry_run: bool = False
    """True if nothing was changed."""
    rules: int | None = None
    """In a dry run, how many rules name the sender or the tenant. A ban stays in force, without the name."""
    excerpts: list[str] | None = None
    """In a dry run, the first words of a few of the messages."""


class Account(msgspec.Struct, tag_field="type", tag="account", omit_defaults=True):
    """A person or a program that may use the HTTP server."""

    name: str
    """It is also the source of a moderator's labels."""
    role: Role
    """What it may do."""
    tenants: list[str]
    """The only tenants that it may use. Empty for all."""
    created: datetime
    """When it was added."""
    token: str | None = None
    """Only in the answer that adds it. It cannot be shown again."""


class Accounts(msgspec.Struct, tag_field="type", tag="accounts"):
    """The accounts."""

    accounts: list[Account]
    """By name."""


class Event(msgspec.Struct, tag_field="type", tag="event", omit_defaults=True):
    """One thing that somebody did. After an erasure it no longer names the erased message."""

    number: int
    """Its place in the trail."""
    time: datetime
    """When it was asked for."""
    by: str
    """The account, or else a name with a colon, such as `token:main` or `local:root`."""
    action: EventAction
    """What kind of thing was done."""
    detail: str
    """What was done, in words."""
    source: str | None = None
    """That of the label or the rule, or the one that was revoked."""
    id: str | None = None
    """The message's id, or a rule's subject."""
    tenant: str | None = None
    version: str | None = None


class AutopilotStatus(msgspec.Struct):
    """What the autopilot is doing. The thresholds are probabilities of spam."""

    accept_below: float
    """It accepts under this."""
    reject_above: float
    """It rejects over this."""
    review_share: float
    """The share of the traffic that it may send to review."""
    ham_cost: float
    """How many delivered spams one lost good message is worth."""
    labels: dict[str, int]
    """How many of the standing labels it gave itself."""
    alarms: list[str]
    """Why it rejects less than its scores would have it."""
    reviews_per_day: float | None = None
    """If this is set, `review_share` is what it has lately come to."""


class Count(msgspec.Struct):
    """An estimated number of messages."""

    estimate: int
    """The truth is as likely to be more as less."""
    low: int
    """The low end of its 95% interval."""
    high: int
    """The high end of its 95% interval."""


class Losses(msgspec.Struct):
    """What the filter's mistakes have cost."""

    since: datetime
    """The start of the period."""
    reviews: int
    """How many answered reviews the figures rest on."""
    spam_delivered: Count | None
    """Null if there is too little to tell."""
    ham_lost: Count | None
    """Good messages that were rejected. Null if there is too little to tell."""


class Readiness(msgspec.Struct):
    """Whether a mail host can do without its other filter, judged on its own mail."""

    ready: bool
    """Whether it is ready to switch."""
    missing: list[str]
    """What it needs for that, in words."""
    spam: int
    """How many spams the figures rest on."""
    ham: int
    """And how many good mails."""
    disputed: int
    """How many of those streamnb would reject. Some are spam that the other filter missed."""
    spam_caught: float | None = None
    """The expected share of the spam that it rejects."""
    ham_lost: float | None = None
    """The same for good mail."""


class TenantCounts(msgspec.Struct):
    """A tenant's standing labels, its rules, and its messages that are remembered."""

    tenant: str
    labels: int = 0
    """Its labels that stand."""
    rules: int = 0
    """Its rules."""
    messages: int = 0
    """Its messages that are remembered."""


class Tenants(msgspec.Struct, tag_field="type", tag="tenants"):
    """A list of tenants."""

    tenants: list[TenantCounts]
    """The busiest come first."""
    total: int
    """How many match, listed or not."""


class Status(msgspec.Struct, tag_field="type", tag="status", omit_defaults=True):
    """The state of a filter."""

    labels: dict[str, int]
    """How many labels stand, for each class."""
    ready: bool
    """Whether the model has enough labels to be trusted."""
    model: int
    settings: ModelSettings
    """What was fixed when the file was created."""
    checkpoint: int
    """The position that the last checkpoint holds."""
    checkpoint_age: float
    """Seconds since the tables were last all in a checkpoint; 0 if they are now."""
    parked: int
    """How many labels wait for their message."""
    expired: int
    """How many parked labels have been dropped because their message never came."""
    remembered: int
    """How many scored messages are remembered."""
    digest: str | None = None
    """A hash of the model, equal on replicas at the same position."""
    reason: str | None = None
    """Why it is not ready."""
    kafka: dict[str, Any] | None = None
    """On Kafka: this replica's role, lag and troubles."""
    autopilot: AutopilotStatus | None = None
    """What the autopilot is doing, if it is on."""
    tenants: Tenants | None = None
    """The busiest tenants, if there are any."""
    rules: int = 0
    """How many rules are in force."""
    losses: Losses | None = None
    """Over the last 30 days, for the default spam model."""
    switch: Readiness | None = None
    """For a mail host that has not switched over yet."""


class Verification(msgspec.Struct, tag_field="type", tag="verification"):
    """Whether the tables are the sum of the ledger."""

    ok: bool
    model: int
    digest: str
    problems: list[str]


Answer = Verdict | Receipt | Failure
