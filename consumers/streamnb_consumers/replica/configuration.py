"""Name all that decides a process's verdicts, besides the label log."""

import dataclasses
import hashlib
from typing import Any, NamedTuple

import msgspec

from streamnb.data.settings import ModelSettings, Settings
from streamnb_consumers.pipeline.file import Pipeline

_VERDICT_SETTINGS = (
    *("accept_below", "reject_above", "base_rate", "min_confidence", "top", "trust", "spam_header"),
    *("autopilot", "review_share", "reviews_per_day", "ham_cost", "hold_waves", "hold_hours"),
)
_MAX_OPTIONS_CHARS = 500
"""They travel beside a committed offset, where Kafka allows 4,096 bytes."""


class Configuration(NamedTuple):
    name: str
    """A hash, equal for processes that treat a record alike."""
    options: str
    """What differs from the defaults, as on a command line."""

    @classmethod
    def of(cls, settings: Settings, model: ModelSettings, pipeline: Pipeline | None) -> "Configuration":
        chosen: dict[str, Any] = {name: getattr(settings, name) for name in _VERDICT_SETTINGS}
        chosen |= dataclasses.asdict(model) | {"trust": tuple(sorted(map(str.lower, settings.trust)))}
        defaults = dataclasses.asdict(Settings()) | dataclasses.asdict(ModelSettings())
        options = " ".join(
            f"--{name.replace('_', '-')} {_spelled(each)}".strip()
            for name, value in chosen.items()
            if value != defaults[name]
            for each in (value if name == "trust" else [value])
        )
        for source in pipeline.inputs if pipeline else ():
            only = [(path, sorted(wanted)) for path, wanted in source.only.items()]
            parts = (source.topic, source.fields, source.features), source.routes, *only
            mapping = b"".join(msgspec.json.encode(part, order="sorted") for part in parts)
            options = f"{options} --pipeline ({source.topic}, {_hash(mapping)})".strip()
        return cls(_hash(options.encode()), options[:_MAX_OPTIONS_CHARS] or "the defaults")


def _spelled(value: object) -> str:
    return "" if value is True else str(value).removesuffix(".0")


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]
