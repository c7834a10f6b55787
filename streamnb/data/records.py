"""The JSON records that go in: the same in files, over HTTP and on topics."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from streamnb.data.document import FeatureValue

# Within the next five limits, a record adds under 400 MB to a process: see benchmarks/largest_records.py.
MAX_MESSAGE_BYTES = 64 * 2**20
"""The largest raw mail."""
MAX_RECORD_BYTES = 56 * 2**20
"""The largest JSON record or request. It has room for a mail of 41 MiB in base64."""
MAX_TEXT_BYTES = 16 * 2**20
"""The largest text, and the most that JSON may have apart from its mails. With one emoji in a text, Python
keeps four bytes for each of its characters."""
MAX_ROW_BYTES = 4 * 2**20
"""The largest row of a table. A cell of one letter can take ninety bytes in memory."""
MAX_JSON_VALUES = 500_000
"""In one record or request. A value of two bytes, such as `{}`, can take a hundred in memory."""
MAX_NAME_CHARS = 512
"""The longest id, source, label, feature name or feature value."""
MAX_WEIGHT = 1_000_000
MAX_FEATURES = 1000
MAX_FEATURE_CHARS = 64_000
"""The most that all names and values of a record's features may have together."""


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
    """True for a report that must not count as the mailbox owner's. A scorer's reports are always relayed."""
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
    """Messages are rejected over this probability of spam."""
    ham_cost: float | None = None
    """In the place of the two thresholds: how many delivered spams one lost good message is worth."""
    review_share: float | None = None
    """Under autopilot, the share of the traffic that moderators can look at."""
    reviews_per_day: float | None = None
    """In the place of `review_share`: how many messages a day moderators can look at."""


def limits_of(rule: Rule) -> dict[str, float]:
    """The fields that only a thresholds rule may have, as far as this rule sets them."""
    names = ("accept_below", "reject_above", "ham_cost", "review_share", "reviews_per_day")
    return {name: value for name in names if (value := getattr(rule, name)) is not None}


def subject(rule: Rule) -> str:
    """What a rule is about, such as "domain example.org". It is the id of the rule's receipt."""
    named = ((kind, getattr(rule, kind)) for kind in ("sender", "domain", "host"))
    return next((f"{kind} {value}" for kind, value in named if value), "thresholds")
