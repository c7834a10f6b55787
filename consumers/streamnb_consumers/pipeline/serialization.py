"""Decode a key or a value: JSON, or JSON or Avro under a schema registry's id."""

import codecs
import re
from contextlib import suppress
from uuid import UUID

import msgspec

from streamnb.data.records import MAX_RECORD_BYTES
from streamnb.errors import InputError
from streamnb.intake.decoding import without_half_pairs
from streamnb_consumers.pipeline.registry import Registry, SchemaId

_decode = msgspec.json.Decoder(float_hook=float).decode
_ID_BYTES = {b"\0": 5, b"\1": 17}
"""By its first byte, the length of a registry's prefix: with a number, or with a GUID."""
_LOOKS = [
    (re.compile(start, re.DOTALL), name)
    for start, name in (
        (rb"Obj\x01", "an Avro container file"),
        (rb"\xc3\x01", "Avro's single-object encoding"),
        (rb"\x03[\x00\x05].{16}", "a record of the AWS Glue schema registry"),
        (rb"\x1f\x8b", "gzip"),
        (rb"\x28\xb5\x2f\xfd", "zstd"),
        (rb"\xac\xed", "a serialized Java object"),
        (rb"\xff\xfe|\xfe\xff|[{\[]\x00", "UTF-16"),
        (rb"[\x80-\x8f\xde][\xa1-\xbf]", "MessagePack"),
        (rb"\s*<[?!a-zA-Z]", "XML or HTML"),
        (rb"(?:From [^\n]*\n)?(?:[\w-]{1,60}:[^\n]*\n(?:[ \t][^\n]*\n)*){2}", 'a mail (map raw = "$value")'),
        (rb"[^\x00-\x08\x0e-\x1f]*\Z", 'plain text (map text = "$value")'),
        (rb"[\x08\x0a\x10\x12]", "Protobuf"),
        (rb"", "binary data, such as Avro without a registry's prefix"),
    )
]


def is_prefixed(data: bytes) -> bool:
    return len(data) >= _ID_BYTES.get(data[:1], len(data) + 1)


def decode(data: bytes, id_header: bytes | None, registry: Registry | None, subject: str) -> object:
    """Raises `InputError` with a cause that starts with "it", and whatever the registry raises."""
    if len(data) > MAX_RECORD_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    if id_header and is_prefixed(id_header):
        id = _schema_id(id_header)
    elif data[:1] != b"{" and is_prefixed(data):
        id, data = _schema_id(data), data[_ID_BYTES[data[:1]] :]
    else:
        return _json(data)
    if data[:1] == b"{" or (registry is None and data[:1] in (b"[", b'"')):
        with suppress(InputError):  # Avro can start so too
            return _json(data)
    if registry is None:
        raise InputError(
            f"it has a schema registry's id ({id}) and is not JSON, so it looks like Avro or Protobuf. "
            "For Avro, add the url under [registry]"
        )
    reader = registry.reader(id, subject)
    return reader.read(data) if reader else _json(data)


def _schema_id(prefix: bytes) -> SchemaId:
    return UUID(bytes=prefix[1:17]) if prefix[0] else int.from_bytes(prefix[1:5])


def _json(data: bytes) -> object:
    try:
        try:
            return _decode(data)
        except msgspec.DecodeError:
            data = data.removeprefix(codecs.BOM_UTF8)
            return _decode(without_half_pairs(data))
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if re.match(rb'\s*(\{\s*["\'}\w]|\[\s*[\[{"])', data):
            raise InputError(f"it looks like JSON, but: {error}") from None
        looks = next(name for start, name in _LOOKS if start.match(data[:4096]))
        raise InputError(f"it is neither JSON nor a registry's Avro. It looks like {looks}") from None
