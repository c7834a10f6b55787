"""What can be set, with the defaults. This module is light enough for `--help` to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from streamnb.errors import InputError

ModelName = Literal["default", "multinomial", "bernoulli", "complement", "mixed"]
MilterTenant = Literal["address", "user", "domain", "none"]
"""Which part of a mail's recipient names its tenant."""

LABEL_RATE = 20_000
"""Labels a minute for each source: two full batches at once, and far more than any person gives."""
MAX_HAM_COST = 10**6

_LARGEST = 10**10
KEEP_EVERYTHING: dict[str, Any] = dict.fromkeys(
    ("remember", "remember_days", "hold_hours", "park_hours"), _LARGEST
)
"""Settings for a job that must drop nothing that a service with other limits has kept."""


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The settings that shape the model. They are fixed when a file is created, and replicas must agree."""

    model: ModelName = "default"
    """The kind of classifier."""
    multiclass: bool = False
    """Whether it has classes other than `spam` and `ham`."""
    memory: int = 64
    """MiB for the default spam model's tables, and the unit of the others' limits: a power of two."""
    window: int = 100_000
    """The labels kept for each class; older ones are subtracted."""
    alpha: float = 1.0
    """The additive smoothing of the textbook models."""

    @property
    def layered(self) -> bool:
        """Whether this is the default spam model, which alone weighs reports and has tenants' layers."""
        return self.model == "default" and not self.multiclass

    def __post_init__(self) -> None:
        _require(type(self.multiclass) is bool, "multiclass must be True or False")
        _require(type(self.memory) is type(self.window) is int, "memory and window must be whole numbers")
        _require(type(self.alpha) in (int, float), "alpha must be a number")
        _require(self.model in get_args(ModelName), f"model must be one of {', '.join(get_args(ModelName))}")
        _require(
            1 <= self.memory <= 4096 and self.memory.bit_count() == 1,
            "memory must be a power of two from 1 to 4096 (MiB)",
        )
        _require(1 <= self.window <= _LARGEST, f"window must be from 1 to {_LARGEST:,}")
        _require(0 <= self.alpha < float("inf"), "alpha must be 0 or more")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How one process uses the model. These may differ from run to run."""

    accept_below: float = 0.2
    """A message is accepted when its probability of spam is under this."""
    reject_above: float = 0.99
    """A message is rejected when its probability of spam is over this."""
    base_rate: float | None = None
    """The live share of spam, where it differs from the share among the labels."""
    autopilot: bool = False
    """Set the thresholds from the traffic, and label some of it. The two fixed thresholds do not count."""
    review_share: float = 0.02
    """Under autopilot, the share of the traffic that moderators can look at."""
    reviews_per_day: float | None = None
    """Under autopilot, how many messages a day moderators can look at. It replaces `review_share`."""
    ham_cost: float = 9
    """Under autopilot, how many delivered spams one lost good message is worth."""
    hold_waves: bool = False
    """Send a new wave to review until somebody labels it. Autopilot does so anyway."""
    trust: Sequence[str] = ()
    """The mail servers whose Authentication-Results count."""
    spam_header: str | None = None
    """How another filter marks spam. Its headers give no features, and a server in a trial learns from it."""
    label_rate: int | None = None
    """Labels a minute for each source; 0 is no limit. None limits only HTTP and spamd, to `LABEL_RATE`."""
    min_confidence: float = 0.5
    """With many classes, a message goes to review when its likeliest class is less probable than this."""
    top: int = 5
    """With many classes, how many of them a verdict lists."""
    remember: int = 100_000
    """How many scored messages are kept for labels by id and for review; 0 keeps none."""
    remember_days: float = 7
    """How long they are kept."""
    hash_text: bool = False
    """Keep the hashed features of a message in the place of its text, unless a person's label brings that."""
    hold_hours: float = 72
    """The longest that a message waits for a moderator: from Friday evening until Monday's end."""
    park_hours: float = 24
    """How long a label waits for its message."""
    checkpoint_seconds: float = 60
    checkpoint_labels: int = 20_000
    """A checkpoint is due after those seconds or so many labels, whichever comes first."""

    def __post_init__(self) -> None:
        _require(
            0 <= self.accept_below <= self.reject_above <= 1,
            "the thresholds must satisfy 0 <= accept_below <= reject_above <= 1",
        )
        _require(self.base_rate is None or 0 < self.base_rate < 1, "base_rate must be between 0 and 1")
        _require(0 <= self.review_share <= 1, "review_share must be from 0 to 1")
        _require(
            0 <= (self.reviews_per_day or 0) <= _LARGEST, f"reviews_per_day must be from 0 to {_LARGEST:,}"
        )
        _require(0 < self.ham_cost <= MAX_HAM_COST, f"ham_cost must be more than 0, up to {MAX_HAM_COST:,}")
        _require(not isinstance(self.trust, str), "trust must be a list of server names")
        _require(
            self.label_rate is None or self.label_rate >= 0, "label_rate must be 0, for no limit, or more"
        )
        _require(type(self.top) is type(self.remember) is int, "top and remember must be whole numbers")
        _require(0 <= self.min_confidence <= 1, "min_confidence must be from 0 to 1")
        _require(0 <= self.remember <= _LARGEST, f"remember must be from 0 to {_LARGEST:,}")
        periods = ("remember_days", "hold_hours", "park_hours", "checkpoint_seconds")
        for name in ("top", *periods, "checkpoint_labels"):
            _require(0 < getattr(self, name) <= _LARGEST, f"{name} must be more than 0, up to {_LARGEST:,}")


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)
