"""The state of a filter, as `status` and `verify` show it."""

from datetime import datetime
from typing import Any

import msgspec

from streamnb.data.settings import ModelSettings


class AutopilotStatus(msgspec.Struct):
    """What the autopilot is doing. The thresholds are probabilities of spam."""

    accept_below: float
    """Messages under this probability are accepted."""
    reject_above: float
    """Messages over this probability are rejected."""
    review_share: float
    """The share of the traffic that the autopilot may send to review."""
    ham_cost: float
    """How many delivered spams one lost good message is worth."""
    labels: dict[str, int]
    """How many of the standing labels are the autopilot's own."""
    alarms: list[str]
    """Why the autopilot now rejects less than the scores alone would."""
    reviews_per_day: float | None = None
    """The review budget as a number. If it is set, `review_share` is the share that this has lately been."""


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
    """Spam that was accepted. Null if there is too little to tell."""
    ham_lost: Count | None
    """Good messages that were rejected. Null if there is too little to tell."""


class Readiness(msgspec.Struct):
    """Whether a mail host can do without its other filter, judged on its own mail."""

    ready: bool
    """Whether the other filter can be switched off."""
    missing: list[str]
    """What is still needed for the switch, in words."""
    spam: int
    """How many spams the figures rest on."""
    ham: int
    """How many good mails the figures rest on."""
    disputed: int
    """How many of the good mails streamnb would reject. Some are spam that the other filter missed."""
    spam_caught: float | None = None
    """The expected share of the spam that streamnb rejects."""
    ham_lost: float | None = None
    """The expected share of the good mail that streamnb rejects."""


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
    """Why the model is not ready."""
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
