"""Check the content of a record, and turn it into a document and an id."""

import hashlib
import math
import re
from typing import Any

import msgspec

from streamnb.data.document import FIELD_CHARS, LINE_CHARS, TEXT_CHARS, Document, FeatureValue, clip
from streamnb.data.records import MAX_FEATURE_CHARS, MAX_FEATURES, MAX_NAME_CHARS, MAX_TEXT_BYTES, Record
from streamnb.errors import InputError
from streamnb.mail.parser import mail_id, parse_mail
from streamnb.text.prose import with_links
from streamnb.text.senders import shortened
from streamnb.text.spacing import squeeze_text

_SURROGATE = re.compile("[\ud800-\udfff]")
_SPARE_BLANKS = re.compile(r"(?<=[ \t\r\n])[ \t\r\n]{2,}")
_PIECE = re.compile(r".{1,65536}[ \t\r\n]*", re.DOTALL)
_HASHED_BYTES = range(12, 2**20, 4)


def checked_name(what: str, name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise InputError(f"the {what} must have 1 to {MAX_NAME_CHARS} characters, not {len(name)}")
    if not name.isascii() and _SURROGATE.search(name):
        raise InputError(f"the {what} is not valid Unicode: it holds half of a surrogate pair")
    return name


def _mended(text: str) -> str:
    """With U+FFFD for half a surrogate pair, which is what is left where JavaScript cuts an emoji."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def id_of(record: Record, document: Document | None) -> str:
    if record.id is not None:
        id = str(record.id)
        return id if 0 < len(id) <= MAX_NAME_CHARS and id.isascii() else checked_name("id", id)
    if record.raw is not None:
        return mail_id(record.raw)
    text = _mended(record.text or "")
    if document is not None and record.document is None and len(text) > TEXT_CHARS:
        document = msgspec.structs.replace(
            document, text=_shortened_for_id(text), links="", pages="", limit=""
        )
    # The whole text counts, not only the part that the document keeps.
    # As a dict, a document's bytes do not depend on how many fields its class has.
    content = msgspec.msgpack.encode(msgspec.to_builtins((text, document), order="deterministic"))
    return hashlib.blake2b(content, digest_size=12).hexdigest()


def _shortened_for_id(text: str) -> str:
    """A long text as release 1.0 shortened it, which is what stored ids hash.

    It is read in pieces that split no run of blanks, since `sub` holds an object for each match.
    """
    kept = ""
    for piece in _PIECE.finditer(text):
        kept = clip(kept + _SPARE_BLANKS.sub("", piece[0]))
    return kept


def document_of(record: Record) -> Document | None:
    if record.raw is not None:
        if record.text is not None:
            raise InputError("the record has both text and raw_b64: send one of them")
        return parse_mail(record.raw)
    if record.document is not None:
        return _parsed_mail(record.document)
    if record.subject is None and record.sender is None and record.features is None:
        return None if record.text is None else _of_text(record.text)
    if record.text is None and record.features is None and record.id is not None and record.label is not None:
        return None  # feedback that quotes its message's subject or sender is still a label by id
    return _of_text(
        record.text or "",
        subject=_mended((record.subject or "")[:LINE_CHARS]),
        sender=_mended(shortened(record.sender or "")),
        features=None if record.features is None else _features(record.features),
    )


def _of_text(
    text: str, subject: str = "", sender: str = "", features: dict[str, FeatureValue] | None = None
) -> Document:
    whole = _squeezed(text)
    if len(whole) <= TEXT_CHARS:
        return Document(whole, subject, sender, features=features)
    return with_links(Document(clip(whole), subject, sender, features=features), (), [whole])


def _squeezed(text: str) -> str:
    """Only a text that is too long loses its runs of blanks."""
    if len(text) <= TEXT_CHARS and text.isascii():
        return text
    if len(text) > MAX_TEXT_BYTES:
        raise InputError(f"the text is larger than the limit of {MAX_TEXT_BYTES // 2**20} MiB")
    text = _mended(text)
    return text if len(text) <= TEXT_CHARS else squeeze_text(text)


def _features(features: dict[str, FeatureValue]) -> dict[str, FeatureValue]:
    if len(features) > MAX_FEATURES:
        raise InputError(f"the record has more than the limit of {MAX_FEATURES} features")
    checked: dict[str, FeatureValue] = {}
    for name, value in features.items():
        checked_name("name of a feature", name)
        if isinstance(value, str) and value:
            value = checked_name(f"feature {name[:40]!r}", _mended(value))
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
    wrapped, forwarded = (inner and _bounded(inner) for inner in (given.wrapped, given.forwarded))
    return msgspec.structs.replace(_bounded(given), wrapped=wrapped, forwarded=forwarded)


def _bounded(given: Document) -> Document:
    """The document within the sizes that parsing keeps to, without any that it carries."""
    if given.hashed and len(given.hashed) not in _HASHED_BYTES:
        raise InputError("parsed_mail: hashed is not as export wrote it")
    lines = ("subject", "sender", "limit", "message_id", "replies_to")
    sizes = dict.fromkeys((*lines, "authenticated", "mailing_list", "authenticated_list"), LINE_CHARS)
    sizes |= dict.fromkeys(
        ("headers", "markup", "links", "attachments", "hidden", "recipients", "pages"), FIELD_CHARS
    )
    fields: dict[str, Any] = {name: _mended(getattr(given, name)[:size]) for name, size in sizes.items()}
    features = given.features and _features(given.features)
    return Document(clip(_squeezed(given.text)), features=features, hashed=given.hashed, **fields)
