"""From the bytes of a JSON record to a `Record`."""

import re

import msgspec

from streamnb.data.records import MAX_RECORD_BYTES, Record
from streamnb.errors import InputError

_HIGH = rb"\\u[dD][89abAB][0-9a-fA-F]{2}"
_LOW = rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_HALF_PAIR = re.compile(rb"%s(?!%s)|%s(?<!%s%s)" % (_HIGH, _LOW, _LOW, _HIGH, _LOW))

# The hook lets a field of any type hold a number such as 1e999, which the decoder would refuse.
_decode = msgspec.json.Decoder(Record, float_hook=float).decode


def decode_record(data: bytes | memoryview) -> Record:
    """Read one JSON record, or raise `InputError` with the cause."""
    if len(data) > MAX_RECORD_BYTES:
        raise InputError(f"the record is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    try:
        try:
            return _decode(data)
        except msgspec.DecodeError:
            if not _SURROGATE.search(data):
                raise
            return _decode_mended(bytes(data))
    except UnicodeDecodeError:
        raise InputError("the record is not UTF-8") from None
    except RecursionError:
        raise InputError("the record is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise InputError(str(error)) from None


def without_half_pairs(data: bytes, replacement: str = "\ufffd") -> bytes:
    """JSON of the same length, with each escaped half of a surrogate pair replaced.

    JavaScript and Java leave such a half when they cut a text inside an emoji.
    """
    if not _SURROGATE.search(data):
        return data
    hidden = data.replace(b"\\\\", b"  ")  # an escaped backslash starts no escape
    mended, escape = bytearray(data), rb"\u%04x" % ord(replacement)
    # In place, since `sub` holds some 200 bytes for each match.
    for half in _HALF_PAIR.finditer(hidden):
        mended[half.start() : half.end()] = escape
    return bytes(mended)


def _decode_mended(data: bytes) -> Record:
    """Names are not mended, since two different ids could become one."""
    record = _decode(without_half_pairs(data))
    names = (record.id, record.source, record.label)
    if any(isinstance(name, str) and "\ufffd" in name for name in names):
        other = _decode(without_half_pairs(data, "?"))
        if names != (other.id, other.source, other.label):
            raise InputError("the id, source or label holds half of a surrogate pair")
    return record
