"""From the bytes of a JSON record to a `Record`."""

import re

import msgspec

from streamnb.data.records import MAX_JSON_VALUES, MAX_RECORD_BYTES, MAX_TEXT_BYTES, Record
from streamnb.errors import InputError

_HIGH = rb"\\u[dD][89abAB][0-9a-fA-F]{2}"
_LOW = rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_HALF_PAIR = re.compile(rb"%s(?!%s)|%s(?<!%s%s)" % (_HIGH, _LOW, _LOW, _HIGH, _LOW))
_MAIL = re.compile(rb'"raw_b64"\s*+:\s*+"(?:[\w+/=]++|\\/|\\u00)*+"')
_UP_TO_A_VALUE = rb'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]'  # a comma or bracket outside any string
_TOO_MANY_VALUES = re.compile(rb"(?:%s){%d}+" % (_UP_TO_A_VALUE, MAX_JSON_VALUES + 1))

# The hook lets a field of any type hold a number such as 1e999, which the decoder would refuse.
_decode = msgspec.json.Decoder(Record, float_hook=float).decode


def check_size(data: bytes | memoryview, what: str = "record") -> None:
    """Raise `InputError` for JSON that would take too much memory to decode."""
    if len(data) <= MAX_JSON_VALUES:
        return
    if len(data) > MAX_RECORD_BYTES:
        raise InputError(f"the {what} is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    if _TOO_MANY_VALUES.match(data):
        raise InputError(f"the {what} has more than the limit of {MAX_JSON_VALUES:,} JSON values")
    if len(data) - sum(mail.end() - mail.start() for mail in _MAIL.finditer(data)) > MAX_TEXT_BYTES:
        limit = MAX_TEXT_BYTES // 2**20
        raise InputError(f"apart from raw_b64, the {what} is larger than the limit of {limit} MiB")


def decode_record(data: bytes | memoryview) -> Record:
    """Read one JSON record, or raise `InputError` with the cause."""
    check_size(data)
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
