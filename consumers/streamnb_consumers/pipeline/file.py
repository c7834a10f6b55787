"""Read and check a pipeline file."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path as File
from typing import Literal, get_args

import msgspec

from streamnb.errors import InputError
from streamnb.intake import clock
from streamnb.records import Action
from streamnb_consumers.pipeline.access import RegistryAccess, registry_access
from streamnb_consumers.pipeline.paths import Path
from streamnb_consumers.pipeline.table import Table

Start = Literal["earliest", "latest"] | int
"""Where a group that has no offsets yet begins. A number is a time."""

CONTENT = ("text", "subject", "raw", "raw_b64", "features")
_MESSAGE_FIELDS = ("id", *CONTENT, "sender", "tenant", "time")
_LABEL_FIELDS = ("label", "source", "report", "forget", "weight", "version", "deleted")
_ACTIONS: tuple[Action, ...] = get_args(Action)

TRACE_HEADERS = (
    *("traceparent", "tracestate", "uber-trace-id"),
    *("b3", "x-b3-traceid", "x-b3-spanid", "x-b3-parentspanid", "x-b3-sampled"),
)
"""Those of W3C Trace Context, Jaeger and Zipkin."""


@dataclass(frozen=True)
class Source:
    """A topic of the user's that streamnb reads."""

    topic: str
    group: str | None
    start: Start
    fields: Mapping[str, tuple[Path, ...]]
    features: Mapping[str, Path]
    labels: Mapping[str, str | None] = field(default_factory=dict)
    """Translates labels, by their case-folded text. None skips the record."""


@dataclass(frozen=True)
class Pipeline:
    input: Source
    feedback: Source | None = None
    routes: Mapping[str, str | None] = field(default_factory=dict)
    """The topic for each action, and for what is `unscored`. None drops the record."""
    trace_headers: tuple[str, ...] = TRACE_HEADERS
    registry: RegistryAccess | None = None

    @property
    def topics(self) -> set[str]:
        return {self.input.topic, *([self.feedback.topic] if self.feedback else ()), *self.route_topics}

    @property
    def route_topics(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.routes.values())))


def load(path: File) -> Pipeline:
    """Raises `InputError`, naming the file and the setting."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the pipeline file {path}: {error}") from None
    try:
        return _pipeline(Table("", written, ("input", "feedback", "routes", "registry")))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _pipeline(file: Table) -> Pipeline:
    common = ("topic", "group", "start", "fields")
    source = file.table("input", (*common, "trace_headers"))
    traces = source.get("trace_headers", list)
    pipeline = Pipeline(
        _input(source),
        _feedback(file.table("feedback", (*common, "labels"))) if "feedback" in file.given else None,
        _routes(file.table("routes", (*_ACTIONS, "unscored"))) if "routes" in file.given else {},
        TRACE_HEADERS if traces is None else tuple(str(name).lower() for name in traces),
        registry_access(file) if "registry" in file.given else None,
    )
    if pipeline.input.topic in pipeline.route_topics:
        raise InputError(f"a route leads back to the input, {pipeline.input.topic}: records would circle")
    if pipeline.feedback and pipeline.feedback.group and pipeline.feedback.group == pipeline.input.group:
        raise InputError("[input] and [feedback] need a group each")
    return pipeline


def _input(table: Table) -> Source:
    if misplaced := [name for name in _LABEL_FIELDS if name in table.table("fields").given]:
        raise table.error(
            f"fields.{misplaced[0]}", "nothing is learned from the input. Map labels in [feedback.fields]"
        )
    source = _source(table, _MESSAGE_FIELDS, {})
    if not source.features and source.fields.keys().isdisjoint(CONTENT):
        raise table.error("fields", 'say what to score, as in text = "payload.body"')
    return source


def _feedback(table: Table) -> Source:
    labels = table.table("labels")
    translations = {
        old.strip().casefold(): None if new is False else labels.get(old, str)
        for old, new in labels.given.items()
    }
    source = _source(table, _MESSAGE_FIELDS + _LABEL_FIELDS, translations)
    if source.fields.keys().isdisjoint(("label", "forget", "deleted")):
        raise table.error("fields", "map the label")
    if not source.features and source.fields.keys().isdisjoint(("id", "text", "raw", "raw_b64")):
        raise table.error("fields", "map the id or the text of the message that is labelled")
    return source


def _source(table: Table, names: Collection[str], labels: Mapping[str, str | None]) -> Source:
    topic, fields = table.topic("topic"), table.table("fields", names)
    paths = {}
    for name, written in fields.given.items():
        if name != "features":
            several = name == "text" and isinstance(written, list) and written
            paths[name] = tuple(_path(fields, name, one) for one in (written if several else [written]))
    if len(bodies := [name for name in ("text", "raw", "raw_b64") if name in paths]) > 1:
        raise table.error("fields", f"map {bodies[0]} or {bodies[1]}, not both")
    listed = fields.table("features")
    features = {name: _path(listed, name, written) for name, written in listed.given.items()}
    return Source(topic, table.get("group", str) or None, _start(table), paths, features, labels)


def _path(table: Table, key: str, written: object) -> Path:
    match written:
        case str():
            try:
                return Path.parse(written.strip())
            except InputError as error:
                raise table.error(key, error) from None
        case (bool() as constant) | {"always": str() | int() as constant}:
            return Path(f"always {constant}", "constant", constant=constant)
    raise table.error(key, 'it must be a path in quotes, or a constant such as { always = "spam" }')


def _start(table: Table) -> Start:
    given = table.given.get("start", "earliest")
    written = given.isoformat() if isinstance(given, date) else str(given).strip()
    if written.lower() in ("earliest", "latest"):
        return "earliest" if written.lower() == "earliest" else "latest"
    try:
        moment = msgspec.convert(written, datetime)
    except msgspec.ValidationError:
        moment = None
    if moment is None or moment.tzinfo is None:  # the processes of a group may be in different zones
        raise table.error(
            "start", 'write "earliest", "latest", or a time with its zone, such as 2026-03-01T14:00:00Z'
        )
    return max(0, clock.milliseconds(moment))


def _routes(table: Table) -> dict[str, str | None]:
    routes: dict[str, str | None] = {}
    for action in _ACTIONS:
        if action not in table.given:
            raise table.error(action, "name a topic, or write false to drop these records")
        routes[action] = None if table.given[action] is False else table.topic(action)
    if "unscored" in table.given or not routes["review"]:
        return routes | {"unscored": table.topic("unscored")}
    return routes | {"unscored": routes["review"]}
