"""Read and check a pipeline file."""

import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path as File
from typing import Literal, get_args

import msgspec

from streamnb.data.answers import Action
from streamnb.errors import InputError
from streamnb.intake import clock
from streamnb_consumers.pipeline.access import RegistryAccess, registry_access
from streamnb_consumers.pipeline.paths import Path
from streamnb_consumers.pipeline.toml_table import Table

Start = Literal["earliest", "latest"] | int
"""Where a group that has no offsets yet begins. A number is a time."""

CONTENT = ("text", "subject", "raw", "raw_b64", "features")
_MESSAGE_FIELDS = ("id", *CONTENT, "sender", "tenant", "time")
_LABEL_FIELDS = ("label", "source", "report", "auto", "forget", "weight", "version", "deleted")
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
    group: str | None = None
    start: Start = "earliest"
    fields: Mapping[str, tuple[Path, ...]] = field(default_factory=dict)
    features: Mapping[str, Path] = field(default_factory=dict)
    only: Mapping[Path, frozenset[str]] = field(default_factory=dict)
    """A record is read only if each of these paths leads to one of its values."""
    labels: Mapping[str, str | None] = field(default_factory=dict)
    """Translates labels, by their case-folded text. None skips the record."""
    routes: Mapping[str, str | None] = field(default_factory=dict)
    """The topic for each action, and for what is `unscored`. None drops the record."""
    trace_headers: frozenset[str] = frozenset(TRACE_HEADERS)
    alone: bool = True
    """Whether it is the file's only input, or its only feedback topic. That decides its group's name."""

    @property
    def route_topics(self) -> list[str]:
        return list(dict.fromkeys(filter(None, self.routes.values())))


@dataclass(frozen=True)
class Pipeline:
    inputs: tuple[Source, ...]
    feedback: tuple[Source, ...] = ()
    registry: RegistryAccess | None = None

    @property
    def topics(self) -> set[str]:
        return {*(source.topic for source in (*self.inputs, *self.feedback)), *self.route_topics}

    @property
    def route_topics(self) -> list[str]:
        return list(dict.fromkeys(name for source in self.inputs for name in source.route_topics))

    def leading_to(self, route: str) -> list[Source]:
        return [source for source in self.inputs if route in source.route_topics]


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
    common, routes = ("topic", "group", "start", "fields", "only"), _routes(file)
    inputs = [_input(table, routes) for table in file.tables("input", (*common, "trace_headers", "routes"))]
    feedback = file.tables("feedback", (*common, "labels")) if "feedback" in file.given else ()
    pipeline = Pipeline(
        _distinct("input", inputs),
        _distinct("feedback", list(map(_feedback, feedback))),
        registry_access(file) if "registry" in file.given else None,
    )
    if circling := [source.topic for source in inputs if source.topic in pipeline.route_topics]:
        raise InputError(f"a route leads back to the input, {circling[0]}: records would circle")
    named = [source.group for source in (*pipeline.inputs, *pipeline.feedback) if source.group]
    if len(set(named)) < len(named):
        raise InputError("[input] and [feedback] need a group each")
    return pipeline


def _distinct(kind: str, sources: Sequence[Source]) -> tuple[Source, ...]:
    if len({source.topic for source in sources}) < len(sources):
        raise InputError(f"two [[{kind}]] tables name the same topic")
    return tuple(replace(source, alone=len(sources) == 1) for source in sources)


def _input(table: Table, routes: Mapping[str, str | None]) -> Source:
    if misplaced := [name for name in _LABEL_FIELDS if name in table.table("fields").given]:
        raise table.error(
            f"fields.{misplaced[0]}", "nothing is learned from the input. Map labels in [feedback.fields]"
        )
    source, traces = _source(table, _MESSAGE_FIELDS), table.get("trace_headers", list)
    if not source.features and source.fields.keys().isdisjoint(CONTENT):
        raise table.error("fields", 'say what to score, as in text = "payload.body"')
    names = frozenset(str(name).lower() for name in (TRACE_HEADERS if traces is None else traces))
    return replace(source, routes=_routes(table) or routes, trace_headers=names)


def _feedback(table: Table) -> Source:
    labels = table.table("labels")
    translations = {
        old.strip().casefold(): None if new is False else labels.get(old, str)
        for old, new in labels.given.items()
    }
    source = _source(table, _MESSAGE_FIELDS + _LABEL_FIELDS)
    if source.fields.keys().isdisjoint(("label", "forget", "deleted")):
        raise table.error("fields", "map the label")
    if not source.features and source.fields.keys().isdisjoint(("id", "text", "raw", "raw_b64")):
        raise table.error("fields", "map the id or the text of the message that is labelled")
    return replace(source, labels=translations)


def _source(table: Table, names: Collection[str]) -> Source:
    topic, fields = table.topic("topic"), table.table("fields", names)
    paths = {}
    for name, written in fields.given.items():
        if name != "features":
            several = name in ("id", "text") and isinstance(written, list) and written
            paths[name] = tuple(_path(fields, name, one) for one in (written if several else [written]))
    if len(bodies := [name for name in ("text", "raw", "raw_b64") if name in paths]) > 1:
        raise table.error("fields", f"map {bodies[0]} or {bodies[1]}, not both")
    listed = fields.table("features")
    features = {name: _path(listed, name, written) for name, written in listed.given.items()}
    only = dict(_wanted(table.table("only")))
    return Source(topic, table.get("group", str) or None, _start(table), paths, features, only)


def _wanted(table: Table, above: str = "") -> Iterator[tuple[Path, frozenset[str]]]:
    """A path may be written without quotes, and TOML then makes a table of each step."""
    for key, given in table.given.items():
        values = given if isinstance(given, list) else [given]
        if isinstance(given, dict):
            yield from _wanted(table.table(key), f"{above}{key}.")
        elif values and all(isinstance(value, str | int) for value in values):
            spelled = (str(value).lower() if isinstance(value, bool) else str(value) for value in values)
            yield _path(table, key, above + key), frozenset(spelled)
        else:
            raise table.error(key, 'give the wanted values, as in kind = ["post", "edit"]')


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


def _routes(parent: Table) -> dict[str, str | None]:
    routes: dict[str, str | None] = {}
    if "routes" not in parent.given:
        return routes
    table = parent.table("routes", (*_ACTIONS, "unscored"))
    for action in _ACTIONS:
        if action not in table.given:
            raise table.error(action, "name a topic, or write false to drop these records")
        routes[action] = None if table.given[action] is False else table.topic(action)
    if "unscored" in table.given or not routes["review"]:
        return routes | {"unscored": table.topic("unscored")}
    return routes | {"unscored": routes["review"]}
