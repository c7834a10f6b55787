"""JSON as other programs write it: with the text under another key, or with numbers in quotes."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from streamnb.data.answers import Failure
from streamnb.data.records import Record, is_feedback
from streamnb.errors import InputError
from streamnb.intake.decoding import check_size, decode_record
from streamnb.readers.batch import Batch
from streamnb.readers.cells import epoch, is_prose
from streamnb.readers.header import is_text_name, listed
from streamnb.readers.notices import Notices
from streamnb.readers.read_options import ReadOptions

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,19})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
_KEY_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[^\W\d_]+")
_ENDS_IN_TEXT = re.compile("(?<!con)text$", re.IGNORECASE)
_LONGEST_PATH = 200
_ITEMS_SEEN = 20
"""Of a list. They are looked at only to tell the user what keys there are."""


class Fields:
    """For one file. One that is `whole`, unlike a live stream, is refused if its first batch has no text."""

    def __init__(self, options: ReadOptions, notices: Notices, *, whole: bool) -> None:
        self._options = options
        self._notices = notices
        self._needs_text = whole
        self._measures: set[str] = set()

    def batch(self, lines: list[bytes], prefix: str, numbers: list[int]) -> Batch:
        batch = Batch([], prefix, numbers)
        if not self._options.columns:
            with suppress(InputError):
                batch.records = list(map(decode_record, lines))
        if not batch.records:
            batch.records = [self._decode(line, batch.where(i)) for i, line in enumerate(lines)]
        records = {i: record for i, record in enumerate(batch.records) if isinstance(record, Record)}
        self._read_numbers(batch, records)
        textless = {i: dict(_leaves(_parsed(lines[i]))) for i, r in records.items() if not _has_content(r)}
        others = {i: _other_texts(leaves) for i, leaves in textless.items()}
        lacking = {i for i in textless if self._lacks_text(records[i], others[i])}
        if self._needs_text and 0 < len(lacking) == len(records):
            raise InputError(f"its records have no text. {_advice(chain(*textless.values()))}")
        self._needs_text &= not records
        for i, leaves in textless.items():
            if others[i] and self._is_by_id(records[i]):
                place = f"{batch.where(i)}, with {others[i][0]!r}"
                self._notices.add(place, "taken for a label by id", "it has no text: see --text-column")
            elif others[i] and i in lacking:
                batch.records[i] = batch.failure(i, f"the record has no text. {_advice(leaves)}")
        return batch

    def _decode(self, line: bytes, place: str) -> Record | Failure:
        line = line.removeprefix(codecs.BOM_UTF8)  # files that were joined keep each one's
        fields = _parsed(line)
        leaves = {path: value for path, value in _leaves(fields) if "[]" not in path}
        changes = {role: leaves[path] for role, path in self._options.columns.items() if path in leaves}
        for role, path in self._options.columns.items():
            if role in fields and role not in changes:
                self._notices.add(place, f"read by its own {role}", f"it has no key {path!r}")
        fields |= changes
        if isinstance(weight := fields.get("weight"), str) and _NUMBER.fullmatch(weight):
            fields["weight"] = changes["weight"] = float(weight)
        try:
            return decode_record(json.dumps(fields).encode() if changes else line)
        except InputError as error:
            id = fields["id"] if type(fields.get("id")) in (str, int) else None
            return Failure.of(id, InputError(f"{place}: {error}"))

    def _read_numbers(self, batch: Batch, records: dict[int, Record]) -> None:
        """A feature's digits in quotes may be a postcode, unless it also has a fraction or a bare number."""
        quoted = []
        for index, record in records.items():
            if record.time and type(record.time) in (str, int, float) and (moment := epoch(str(record.time))):
                record.time = moment.isoformat()
            # What `export` wrote has the types that the ledger had.
            if (features := record.features) and not record.labelled_at:
                digits = [name for name, v in features.items() if isinstance(v, str) and _NUMBER.fullmatch(v)]
                quoted += [(index, features, name) for name in digits]
                self._measures.update(name for name in digits if "." in str(features[name]))
                self._measures.update(name for name, value in features.items() if isinstance(value, float))
        for index, features, name in quoted:
            if name in self._measures:
                features[name] = float(str(features[name]))
            else:
                place = f"{batch.where(index)}, feature {name[:40]!r}"
                self._notices.add(place, "taken for a category", "digits in quotes may be a code")

    def _is_by_id(self, record: Record) -> bool:
        is_label = is_feedback(record) or self._options.label is not None
        return is_label and record.id is not None and record.text is None

    def _lacks_text(self, record: Record, others: list[str]) -> bool:
        """A bare subject needs none, nor does a label by id. Their prose may be a moderator's note."""
        return any(map(_is_text_key, others)) or not (record.subject or self._is_by_id(record))


def _is_text_key(path: str) -> bool:
    """`body`, `snippet.textOriginal`, `content.rendered` or `selftext`."""
    return any(is_text_name(word) or _ENDS_IN_TEXT.search(word) for word in _KEY_WORD.findall(path))


def _has_content(record: Record) -> bool:
    """A label that `export` wrote, with its `labelled_at`, is right even if its text is empty."""
    if record.text and not record.text.isspace():
        return True
    others = (record.raw, record.features, record.document, record.rule, record.labelled_at)
    return any(field is not None for field in others)


def _parsed(line: bytes) -> dict[str, Any]:
    """Empty for what is no JSON object: `decode_record` names the fault."""
    with suppress(ValueError, RecursionError):
        check_size(line)
        if isinstance(fields := json.loads(line), dict):
            return fields
    return {}


def _leaves(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Each plain value with its path, such as `snippet.text` or `messages[].text`."""
    if isinstance(value, dict) and len(path) < _LONGEST_PATH:
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}")
    elif isinstance(value, list) and len(path) < _LONGEST_PATH:
        for inner in value[:_ITEMS_SEEN]:
            yield from _leaves(inner, f"{path}[]")
    else:
        yield path[1:], value


def _other_texts(leaves: dict[str, Any]) -> list[str]:
    """The unknown keys that hold prose, or a string under a text's usual name."""
    strings = {
        p: v for p, v in leaves.items() if v and isinstance(v, str) and p not in Record.__struct_fields__
    }
    return [path for path, text in strings.items() if is_text_name(path.split(".")[-1]) or is_prose([text])]


def _advice(paths: Iterable[str]) -> str:
    keys = list(dict.fromkeys(paths))
    advice = f"The keys are {listed([repr(key[:60]) for key in keys]) or 'none'}. Name one with --text-column"
    if inner := [key.rpartition("[]")[0] for key in keys if "[]." in key and _is_text_key(key)]:
        return f"{advice}, or if this is a chat's export, take its messages out first: jq '.{inner[0]}[]'"
    return advice
