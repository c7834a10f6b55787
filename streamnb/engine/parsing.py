"""Check a record, and turn it into a message to score or an entry of the label log."""

import hashlib
import math
import re
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from streamnb.engine.log import Forget, Label, Message, Revoke
from streamnb.errors import InputError
from streamnb.records import (
    MAX_FEATURE_CHARS,
    MAX_FEATURES,
    MAX_MESSAGE_BYTES,
    MAX_NAME_CHARS,
    MAX_WEIGHT,
    Failure,
    Record,
)
from streamnb.text.document import (
    FIELD_CHARS,
    HEAD_CHARS,
    LINE_CHARS,
    TAIL_CHARS,
    Document,
    FeatureValue,
    clip,
)
from streamnb.text.mail import mail_id, parse_mail

T = TypeVar("T")

DEFAULT_SOURCE = "default"

_SPAM_LABELS = {"spam": "spam", "1": "spam", "true": "spam", "ham": "ham", "0": "ham", "false": "ham"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_BLANKS = re.compile(r"([ \t\r\n])[ \t\r\n]{2,}")


def now() -> int:
    """Milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


def milliseconds(moment: datetime) -> int:
    """Milliseconds since the epoch. A time without a zone is in UTC."""
    return round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000)


def attempt(parser: Callable[[Record], T], records: Sequence[Record | Failure]) -> list[T | Failure]:
    """Parse each record, with a Failure in the place of a bad one."""
    parsed: list[T | Failure] = []
    for record in records:
        try:
            parsed.append(record if isinstance(record, Failure) else parser(record))
        except InputError as error:
            parsed.append(Failure.of(record.id, error))
    return parsed


def parse(record: Record, multiclass: bool) -> Message | Label | Forget:
    if record.label is None and not record.forget:
        return parse_message(record)
    if record.label is not None and record.forget:
        raise InputError("the record has both a label and forget: send one of them")
    document = _document(record)
    if document is None and record.id is None:
        raise InputError("the record has neither an id nor any text, raw_b64 or features")
    id = _id(record, document)
    if record.label is None:
        return Forget(id=id, auto=bool(record.auto))
    return Label(
        id=id,
        label=_label(record.label, multiclass),
        source=DEFAULT_SOURCE if record.source in (None, "") else checked_name("source", str(record.source)),
        time=now(),
        weight=1 if record.weight is None else _weight(record.weight),
        auto=bool(record.auto),
        document=document,
    )


def plain_messages(records: Sequence[Record | Failure]) -> list[Message | None]:
    """What `parse_message` gives for short texts with an id, the usual kind, at half its cost; else None."""
    return [
        Message(r.id, Document(r.text))
        if type(r) is Record
        and type(r.id) is str
        and r.text is not None
        and len(r.text) < HEAD_CHARS
        and 0 < len(r.id) <= MAX_NAME_CHARS
        and r.id.isascii()
        and (r.text.isascii() or not _SURROGATE.search(r.text))
        and r.raw is None
        and r.subject is None
        and r.sender is None
        and r.features is None
        and r.document is None
        else None
        for r in records
    ]


def parse_message(record: Record) -> Message:
    """The record as a message to score, whatever label it carries."""
    document = _document(record)
    if document is None:
        raise InputError("the record has no text, raw_b64 or features to score")
    return Message(_id(record, document), document)


def revocation(source: str, since: datetime | None = None, id: str | None = None) -> Revoke:
    return Revoke(
        source=checked_name("source", source),
        since=0 if since is None else milliseconds(since),
        id=None if id is None else checked_name("id", id),
    )


def checked_name(what: str, name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise InputError(f"the {what} must have 1 to {MAX_NAME_CHARS} characters, not {len(name)}")
    return name if name.isascii() else _storable(what, name)


def _storable(what: str, text: str) -> str:
    if _SURROGATE.search(text):
        raise InputError(f"the {what} is not valid Unicode: it holds half of a surrogate pair")
    return text


def _id(record: Record, document: Document | None) -> str:
    if record.id is not None:
        return checked_name("id", str(record.id))
    if record.raw is not None:
        return mail_id(record.raw)
    # The whole text counts, not only the part that the document keeps.
    content = msgspec.msgpack.encode((record.text or "", document), order="deterministic")
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def _label(label: str | int, multiclass: bool) -> str:
    name = str(label).lower() if isinstance(label, bool) else str(label).strip()
    if multiclass:
        return checked_name("label", name)
    try:
        return _SPAM_LABELS[name.lower()]
    except KeyError:
        raise InputError(
            f"the label {name[:40]!r} is neither spam nor ham: translate it with --label-map, "
            "or create a file with --multiclass"
        ) from None


def _weight(weight: float) -> int:
    if not 1 <= weight <= MAX_WEIGHT or weight != int(weight):
        raise InputError(f"the weight must be a whole number from 1 to {MAX_WEIGHT:,}, not {weight:g}")
    return int(weight)


def _document(record: Record) -> Document | None:
    if record.raw is not None:
        if record.text is not None:
            raise InputError("the record has both text and raw_b64: send one of them")
        return parse_mail(record.raw)
    if record.document is not None:
        return _parsed_mail(record.document)
    if record.subject is None and record.sender is None and record.features is None:
        return None if record.text is None else Document(_text(record.text))
    if record.text is None and record.features is None and record.id is not None and record.label is not None:
        return None  # feedback that quotes its message's subject or sender is still a label by id
    return Document(
        _text(record.text or ""),
        _storable("subject", (record.subject or "")[:LINE_CHARS]),
        _storable("sender", (record.sender or "")[:LINE_CHARS]),
        features=None if record.features is None else _features(record.features),
    )


def _text(text: str) -> str:
    if len(text) > MAX_MESSAGE_BYTES:
        raise InputError(f"the text is larger than the limit of {MAX_MESSAGE_BYTES // 2**20} MiB")
    if not text.isascii():
        _storable("text", text)
    return text if len(text) <= HEAD_CHARS + TAIL_CHARS + 1 else clip(_BLANKS.sub(r"\1", text))


def _features(features: dict[str, FeatureValue]) -> dict[str, FeatureValue]:
    if len(features) > MAX_FEATURES:
        raise InputError(f"the record has more than the limit of {MAX_FEATURES} features")
    checked: dict[str, FeatureValue] = {}
    for name, value in features.items():
        checked_name("name of a feature", name)
        if isinstance(value, str) and value:
            checked_name(f"feature {name[:40]!r}", value)
        elif not isinstance(value, str | bool | None):
            # A number is stored as a float, and must read the same before and after.
            value = float(value)
            if math.isinf(value):
                raise InputError(f"the feature {name[:40]!r} is infinite")
            value = None if math.isnan(value) else value
        checked[name] = value
    if sum(len(name) + len(str(value)) for name, value in checked.items()) > MAX_FEATURE_CHARS:
        raise InputError(
            f"the record's features are longer than the limit of {MAX_FEATURE_CHARS:,} characters"
        )
    return checked


def _parsed_mail(fields: dict[str, str | dict[str, FeatureValue]]) -> Document:
    try:
        given = msgspec.convert(fields, Document)
    except msgspec.ValidationError as error:
        raise InputError(f"parsed_mail: {error}") from None
    others = (given.headers, given.markup, given.links, given.attachments, given.hidden)
    headers, markup, links, attachments, hidden = (
        _storable("parsed_mail", text[:FIELD_CHARS]) for text in others
    )
    subject, sender = (_storable("parsed_mail", text[:LINE_CHARS]) for text in (given.subject, given.sender))
    features = given.features and _features(given.features)
    return Document(_text(given.text), subject, sender, headers, markup, links, attachments, hidden, features)
