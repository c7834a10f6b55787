"""Decode the query and the body of a request."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.intake.decoding import check_size, decode_record, without_half_pairs
from streamnb.servers.http.responses import Refusal

T = TypeVar("T")

MAIL_TYPE = "message/rfc822"
MAX_BATCH = 10_000
_SHORT_BYTES = 4096


class Query(msgspec.Struct, forbid_unknown_fields=True):
    """The parameters of a route. A misspelt one is an error, since ignoring it could do harm."""


@dataclass
class Body:
    """One record, a list of records, or a raw mail, not yet decoded."""

    data: bytes
    is_mail: bool
    """Any other body is read as JSON, whatever its content type, since `curl -d` calls everything a form."""

    @property
    def is_short_text(self) -> bool:
        """Whether it is surely one record, without a mail."""
        short = len(self.data) <= _SHORT_BYTES and not self.is_mail
        return short and self.data.startswith(b"{") and b"raw_b64" not in self.data


@dataclass(frozen=True)
class Batch:
    items: list[Record | Failure]
    single: bool

    def answer(self, answers: list[T]) -> T | list[T]:
        """The answers in the shape in which the request came."""
        return answers[0] if self.single else answers


def read_query(query_string: bytes, kind: type[T]) -> T:
    try:
        pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
        if len(dict(pairs)) < len(pairs):
            raise InputError("the query gives a parameter twice")
        return msgspec.convert(dict(pairs), kind, strict=False)
    except UnicodeDecodeError:
        raise InputError("the query is not UTF-8") from None
    except msgspec.ValidationError as error:
        raise InputError(f"the query: {error}") from None


def read_json(body: Body, kind: type[T]) -> T:
    return _decoded(_json_in(body), kind)


def _json_in(body: Body) -> bytes:
    try:
        check_size(body.data, "body")
    except InputError as error:
        raise Refusal(413, str(error)) from None
    return body.data.removeprefix(codecs.BOM_UTF8).lstrip()


def _decoded(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except UnicodeDecodeError:
        raise InputError("the body is not UTF-8") from None
    except RecursionError:
        raise InputError("the body is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise InputError(str(error)) from None


def read_batch(body: Body, mail_fields: dict[str, Any], limit: int = MAX_BATCH) -> Batch:
    """One record, a list of them, or a raw mail with the fields that its query gave.

    A JSON body is emptied, so that it is not held in memory while its records are parsed.
    """
    given = {name: value for name, value in mail_fields.items() if value is not None}
    if body.is_mail:
        if not body.data:
            raise InputError("the body is empty")
        return Batch([Record(raw=body.data, **given)], single=True)
    if given:
        raise InputError(f"{min(given)} goes in the query only with {MAIL_TYPE}; else put it in the record")
    data, body.data = _json_in(body), b""
    if data.startswith(b"{"):
        return Batch([_record(data)], single=True)
    if not data.startswith(b"["):
        raise InputError(
            f"send a JSON record, a JSON list of records, or a mail as Content-Type: {MAIL_TYPE}"
        )
    return Batch(list(map(_record, _list_items(data, limit))), single=False)


def _list_items(data: bytes, limit: int) -> Iterator[memoryview]:
    """The JSON of each item, as it was sent and without copying it.

    msgspec refuses a whole list for half a surrogate pair in one item. So the items are located in a copy of
    the same length, in which such halves are replaced.
    """
    mended = without_half_pairs(data)
    pieces = _decoded(mended, list[msgspec.Raw])
    if len(pieces) > limit:
        raise Refusal(413, f"the list has more than the limit of {limit:,} records")
    end = 0
    for piece in pieces:
        start = mended.index(piece, end)
        end = start + len(piece)
        yield memoryview(data)[start:end]


class _Named(msgspec.Struct):
    id: str | int | None = None


def _record(data: bytes | memoryview) -> Record | Failure:
    try:
        return decode_record(data)
    except InputError as error:
        try:
            return Failure.of(msgspec.json.decode(data, type=_Named).id, error)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return Failure.of(None, error)
