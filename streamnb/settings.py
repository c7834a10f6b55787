"""What can be set, with the defaults. This module is light enough for `--help` to import."""

from dataclasses import dataclass
from typing import Literal, get_args

from streamnb.errors import InputError

ModelName = Literal["default", "multinomial", "bernoulli", "complement", "mixed"]

_LARGEST = 10**10
KEEP_EVERYTHING = dict.fromkeys(("remember", "remember_days", "park_hours"), _LARGEST)
"""Settings for a job that must drop nothing that a service with other limits has kept."""


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """What shapes the tables. It is fixed when a file is created, and replicas must agree on it."""

    model: ModelName = "default"
    multiclass: bool = False
    memory: int = 64
    """MiB for the default spam model's tables, and the unit of the others' limits: a power of two."""
    window: int = 100_000
    """The labels kept for each class; older ones are subtracted."""
    alpha: float = 1.0
    """The additive smoothing of the textbook models."""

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
    min_confidence: float = 0.5
    """With many classes, a message goes to review when its likeliest class is less probable than this."""
    top: int = 5
    """With many classes, how many of them a verdict lists."""
    remember: int = 100_000
    """How many scored messages are kept for labels by id and for review; 0 keeps none."""
    remember_days: float = 7
    park_hours: float = 24
    """How long a label waits for its message."""
    checkpoint_seconds: float = 60
    checkpoint_labels: int = 20_000

    def __post_init__(self) -> None:
        _require(
            0 <= self.accept_below <= self.reject_above <= 1,
            "the thresholds must satisfy 0 <= accept_below <= reject_above <= 1",
        )
        _require(self.base_rate is None or 0 < self.base_rate < 1, "base_rate must be between 0 and 1")
        _require(type(self.top) is type(self.remember) is int, "top and remember must be whole numbers")
        _require(0 <= self.min_confidence <= 1, "min_confidence must be from 0 to 1")
        _require(0 <= self.remember <= _LARGEST, f"remember must be from 0 to {_LARGEST:,}")
        for name in ("top", "remember_days", "park_hours", "checkpoint_seconds", "checkpoint_labels"):
            _require(0 < getattr(self, name) <= _LARGEST, f"{name} must be more than 0, up to {_LARGEST:,}")


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)
