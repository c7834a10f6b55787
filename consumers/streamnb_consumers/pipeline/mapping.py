"""Make streamnb's record of a foreign one, from the mapped fields alone."""

import base64
import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

import msgspec

from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.intake import clock
from streamnb_consumers.client.incoming import Incoming, coordinates, header
from streamnb_consumers.pipeline import serialization
from streamnb_consumers.pipeline.access import RegistryAccess
from streamnb_consumers.pipeline.file import Source
from streamnb_consumers.pipeline.paths import ABSENT, Path, follow, outline
from streamnb_consumers.pipeline.registry import Registry

_log = logging.getLogger(__name__)

Passed = Literal["tombstone", "not selected", "text unchanged"]
"""Why a record of the input is not for scoring."""

_UNCHANGED = "__debezium_unavailable_value"
"""Debezium sends this in the place of a large Postgres column that an update has left as it was."""
_UNCHANGED_RAW = _UNCHANGED.encode()
_OPERATION = (("op",), ("payload", "op"), ("__op",), ("payload", "__op"))
"""Where Debezium says that a change is an update: with and without a schema, and in a flattened record."""
_BODIES = ("text", "raw", "raw_b64")
_NAMES = {dict: "an object", list: "a list", bool: "true or false", int: "a number", float: "a fraction"}
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}
_YEAR_5138 = 10**11
"""In seconds since 1970. As milliseconds it is 1973, so the size of a number tells its unit."""
_ALARMS = frozenset(10**power for power in range(12))
"""After so many records, a path of `only` that has selected none of them is logged."""
_RARE = 1000
"""A path that the records do have may just select a rare kind of event, so its alarms begin here."""


class Mapper:
    """Use it from one thread. `message` and `label` add the fields that a record lacks to `missing`.

    Without that list, they log the `suspect_paths`: a typo in `only` would otherwise pass all spam unnoticed.
    They raise `InputError` for a bad record, and the registry's other errors.
    """

    def __init__(self, source: Source, registry: RegistryAccess | None) -> None:
        self._source = source
        self._registry = Registry(registry) if registry else None
        self._skipped = dict.fromkeys(source.only, 0)
        """For each path of `only` that has had no wanted value yet, how many records it has skipped."""
        self._found: set[Path] = set()
        """Those of these paths that have had some other value."""
        self._fields = [
            (name, "raw" if name == "raw_b64" else name, paths, _CONVERT.get(name, _name))
            for name, paths in source.fields.items()
        ]

    def message(self, incoming: Incoming, missing: list[str] | None = None) -> Record | Passed:
        decoded: dict[str, object] = {}
        if incoming.value is None:
            return "tombstone"
        if self._source.only and not self._is_selected(incoming, decoded, log=missing is None):
            return "not selected"
        record = self._record(incoming, absent := [] if missing is None else missing, decoded)
        # A mistyped path must not leave the message to be judged by its subject alone.
        if absent and (body := next((name for name in _BODIES if name in absent), None)):
            raise self._lacking(body, decoded)
        if _drop_unchanged(record, decoded) and not (record.text or record.raw or record.subject):
            return "text unchanged"
        record.id = record.id or coordinates(incoming.topic, incoming.partition, incoming.offset)
        return record

    def label(self, incoming: Incoming, missing: list[str] | None = None) -> Record | None:
        """None for a record that is to be skipped."""
        decoded: dict[str, object] = {}
        if not self._is_selected(incoming, decoded, log=missing is None):
            return None
        record = self._record(incoming, absent := [] if missing is None else missing, decoded)
        if _drop_unchanged(record, decoded):  # the label is then on the text that is remembered
            record.text = record.raw = record.subject = record.sender = record.features = None
        if record.forget or record.deleted:
            record.label = None
        elif "label" in absent and incoming.value is not None:
            raise self._lacking("label", decoded)
        else:
            given = str(record.label).strip().casefold()
            record.label = record.label and self._source.labels.get(given, record.label)
            if not record.label:
                return None
        if "id" in absent and record.text is None and record.raw is None:
            raise self._lacking("id", decoded)
        return record

    def suspect_paths(self) -> list[str]:
        """A message for each path of `only` that is probably mistyped, or whose wanted values are."""
        return [problem for path in self._skipped if (problem := self._suspicion(path))]

    def _suspicion(self, path: Path) -> str | None:
        count, exists = self._skipped[path], path in self._found
        if count < (_RARE if exists else 1):
            return None
        return (
            f"no record of {self._source.topic} has {'a wanted' if exists else 'a'} value at {path.written} "
            f"({count:,} read), so `only` skips them all. Look for a typo in the pipeline file."
        )

    def _is_selected(self, incoming: Incoming, decoded: dict[str, object], *, log: bool) -> bool:
        for path, wanted in self._source.only.items():
            found = self._find(path, incoming, decoded)
            values = found if isinstance(found, list) else [found]
            if wanted.isdisjoint(_label(value) for value in values if isinstance(value, str | bytes | int)):
                if path in self._skipped:
                    self._count_skipped(path, found, log=log)
                return False
            self._skipped.pop(path, None)
        return True

    def _count_skipped(self, path: Path, found: object, *, log: bool) -> None:
        self._skipped[path] += 1
        if found is not ABSENT and found is not None:
            self._found.add(path)
        if log and self._skipped[path] in _ALARMS and (problem := self._suspicion(path)):
            _log.error(problem)

    def _record(self, incoming: Incoming, absent: list[str], decoded: dict[str, object]) -> Record:
        record = Record()
        for name, attribute, paths, convert in self._fields:
            found = self._find(paths[0], incoming, decoded)
            if len(paths) > 1:
                parts = (found, *(self._find(path, incoming, decoded) for path in paths[1:]))
                found = [part for part in parts if part is not ABSENT] or ABSENT
                if name == "id" and found is not ABSENT:
                    whole = len(found) == len(paths) and None not in found
                    found = ":".join(_converted(name, paths[0], _name, x) for x in found) if whole else ABSENT
            if found is ABSENT:
                absent.append(name)
            elif type(found) is str and convert in (_text, _name):  # the common case, for speed
                setattr(record, attribute, found)
            elif found is not None:
                setattr(record, attribute, _converted(name, paths[0], convert, found))
        if self._source.features:
            record.features = {}
            for name, path in self._source.features.items():
                if (found := self._find(path, incoming, decoded)) is ABSENT:
                    absent.append(f"features.{name}")
                elif found is not None:
                    record.features[name] = _converted(f"feature {name}", path, _feature, found)
            record.features = record.features or None
        return record

    def _lacking(self, name: str, decoded: dict[str, object]) -> InputError:
        paths = " or ".join(path.written for path in self._source.fields[name])
        has = f". The value has {', '.join(outline(decoded['value']))}" if "value" in decoded else ""
        return InputError(f"the record has no {name} at {paths}{has}")

    def _find(self, path: Path, incoming: Incoming, decoded: dict[str, object]) -> Any:
        _, root, steps, constant = path
        if steps and root in decoded:
            return follow(decoded[root], steps)
        if root == "header":
            return ABSENT if (value := header(incoming, str(steps[0]))) is None else value
        if root == "timestamp":
            return ABSENT if incoming.timestamp < 0 else incoming.timestamp
        if root == "constant":
            return constant
        if not steps:
            return self._whole(root, incoming, decoded)
        return follow(self._decoded(root, incoming, decoded), steps)

    def _whole(self, root: str, incoming: Incoming, decoded: dict[str, object]) -> object:
        """A key or a value as it is, unless it has a registry's id."""
        if (data := getattr(incoming, root)) is None:
            return ABSENT
        if self._registry and (serialization.is_prefixed(data) or header(incoming, f"__{root}_schema_id")):
            return self._decoded(root, incoming, decoded)
        return data

    def _decoded(self, root: str, incoming: Incoming, decoded: dict[str, object]) -> object:
        if not (data := getattr(incoming, root)):
            if root == "key" or data is None:
                return ABSENT
            raise InputError("the record is empty")
        id_header = header(incoming, f"__{root}_schema_id") if incoming.headers else None
        try:
            decoded[root] = serialization.decode(data, id_header, self._registry, f"{incoming.topic}-{root}")
        except InputError as error:
            raise InputError(f"cannot read the {root}: {error}") from None
        return decoded[root]


def _drop_unchanged(record: Record, decoded: dict[str, object]) -> bool:
    """Remove Debezium's placeholders, and return whether there were any. Other joined columns stay."""
    before = record.text, record.subject, record.raw
    if (
        _UNCHANGED not in (record.text or "")
        and record.subject != _UNCHANGED
        and record.raw != _UNCHANGED_RAW
    ):
        return False
    if not any(follow(decoded.get("value"), path) == "u" for path in _OPERATION):  # its author typed it
        return False
    if record.text:
        record.text = "\n".join(line for line in record.text.split("\n") if line != _UNCHANGED)
    if record.subject == _UNCHANGED:
        record.subject = None
    if record.raw == _UNCHANGED_RAW:
        record.raw = None
    return before != (record.text, record.subject, record.raw)


def _converted(name: str, path: Path, convert: Callable[[Any], Any], found: object) -> Any:
    try:
        return convert(found)
    except TypeError:
        kind = _NAMES.get(type(found), "text")
        inside = f" with {', '.join(outline(found))}" if isinstance(found, dict | list) else ""
        raise InputError(f"the {name} at {path.written} cannot be {kind}{inside}") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"the {name} at {path.written} cannot be read: {str(error)[:200]}") from None


def _text(found: object) -> str:
    if type(found) is str:
        return found
    if isinstance(found, bytes):
        return found.decode(errors="replace")
    if isinstance(found, list):
        return "\n".join(_text(part) for part in found if part is not None)
    if type(found) in (int, float):
        return str(found)
    raise TypeError


def _name(found: object) -> str:
    """An id, a tenant or a source. Bytes that are no text, such as a binary UUID, are spelled in hex."""
    if isinstance(found, bytes):
        with suppress(UnicodeDecodeError):
            if (text := found.decode()).isprintable():
                return text
        return found.hex()
    if type(found) in (str, int):
        return str(found)
    raise TypeError


def _label(found: object) -> str:
    return str(found).lower() if isinstance(found, bool) else _name(found)


def _raw(found: object) -> bytes:
    if isinstance(found, str | bytes):
        return found.encode() if isinstance(found, str) else found
    raise TypeError


def _base64(found: object) -> bytes:
    return base64.b64decode(b"".join(_raw(found).split()), validate=True)


def _time(found: object) -> datetime:
    written = _text(found).strip()
    if not written.replace(".", "", 1).isdecimal():
        return msgspec.convert(written, datetime)
    seconds = float(written)
    for _ in ("milli", "micro", "nano"):
        seconds /= 1000 if seconds >= _YEAR_5138 else 1
    return clock.moment(round(seconds * 1000))


def _flag(found: object) -> bool:
    if (flag := _FLAGS.get(_label(found).strip().lower())) is None:
        raise ValueError("it is neither true nor false")
    return flag


def _feature(found: object) -> object:
    if isinstance(found, bool):
        return found
    return float(found) if isinstance(found, int | float) else _name(found)


_CONVERT: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("text", "subject", "sender"), _text),
    **dict.fromkeys(("report", "auto", "forget", "deleted"), _flag),
    "raw": _raw,
    "raw_b64": _base64,
    "time": _time,
    "label": _label,
    "weight": lambda found: float(_text(found)),
}
