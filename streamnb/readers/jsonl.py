"""JSON records: one a line, or in an array."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from streamnb.data.records import MAX_RECORD_BYTES
from streamnb.readers.batch import BATCH_BYTES, BATCH_RECORDS, Batch
from streamnb.readers.json_fields import Fields
from streamnb.readers.json_values import BLANK, split_values
from streamnb.readers.streams import Stream, split_lines

_SPREAD = re.compile(rb'\s*(\[[ \t]*[{\]\r\n]|\{[ \t]*\r?\n\s*")')
"""The start of an array of records, or of an indented record. A first line like `[info] up` is just bad."""
_UNDECIDED = re.compile(rb"\s*([\[{][ \t\r]*)?")


def read_jsonl(stream: Stream, prefix: str, fields: Fields) -> Iterator[Batch]:
    chunks = iter(_utf8(stream))
    start = b""
    while len(start) < BATCH_BYTES and _UNDECIDED.fullmatch(start) and (chunk := next(chunks, b"")):
        start += chunk
    chunks = chain([start], chunks)
    if _SPREAD.match(start):
        groups, prefix = split_values(chunks, MAX_RECORD_BYTES), f"{prefix}record "
    else:
        groups, prefix = split_lines(chunks, b"\n", MAX_RECORD_BYTES), f"{prefix}line "
    first = 1
    for lines in groups:
        filled = [number for number, line in enumerate(lines, first) if line.strip(BLANK)]
        for at in range(0, len(filled), BATCH_RECORDS):
            numbers = filled[at : at + BATCH_RECORDS]
            yield fields.batch([lines[number - first] for number in numbers], prefix, numbers)
        first += len(lines)


def _utf8(stream: Stream) -> Iterable[bytes]:
    """PowerShell writes UTF-16, and Notepad a byte-order mark."""
    encoding = json.detect_encoding(stream.head(4))
    if encoding == "utf-8":
        return stream
    errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
    return (text.encode(errors="surrogateescape") for text in codecs.iterdecode(stream, encoding, errors))
