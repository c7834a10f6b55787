"""JSON records: one a line, or in an array."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

import msgspec

from streamnb.decoding import decode_record
from streamnb.errors import InputError
from streamnb.readers.batch import BATCH_BYTES, BATCH_RECORDS, Batch
from streamnb.readers.json_values import split_values
from streamnb.readers.streams import Stream, split_lines
from streamnb.records import MAX_RECORD_BYTES, Failure, Record

_SPREAD = re.compile(rb'\s*(\[[ \t]*[{\]\r\n]|\{[ \t]*\r?\n\s*")')
"""The start of an array of records, or of an indented record. A first line like `[info] up` is just bad."""
_UNDECIDED = re.compile(rb"\s*([\[{][ \t\r]*)?")


class _Identified(msgspec.Struct):
    id: str | int | None = None


_decode = msgspec.json.Decoder(Record).decode
_decode_id = msgspec.json.Decoder(_Identified).decode
_FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def read_jsonl(stream: Stream, prefix: str) -> Iterator[Batch]:
    chunks = iter(_utf8(stream))
    start = b""
    while len(start) < BATCH_BYTES and _UNDECIDED.fullmatch(start) and (chunk := next(chunks, b"")):
        start += chunk
    chunks = chain([start], chunks)
    if _SPREAD.match(start):
        return _batches(split_values(chunks, MAX_RECORD_BYTES), f"{prefix}record ")
    return _batches(split_lines(chunks, b"\n", MAX_RECORD_BYTES), f"{prefix}line ")


def _batches(groups: Iterable[list[bytes] | None], prefix: str) -> Iterator[Batch]:
    first = 1
    for lines in groups:
        if lines is None:
            problem = f"the record is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
            yield Batch([Failure(None, f"{prefix}{first}: {problem}")], prefix, [first])
            first += 1
            continue
        for start in range(0, len(lines), BATCH_RECORDS):
            some = lines[start : start + BATCH_RECORDS]
            try:
                batch = Batch(list(map(_decode, some)), prefix, range(first, first + len(some)))
            except _FAULTS:
                batch = _one_by_one(some, prefix, first)
            first += len(some)
            if batch.records:
                yield batch


def _utf8(stream: Stream) -> Iterable[bytes]:
    """PowerShell writes UTF-16, and Notepad a byte-order mark."""
    encoding = json.detect_encoding(stream.head(4))
    if encoding == "utf-8":
        return stream
    errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
    return (text.encode(errors="surrogateescape") for text in codecs.iterdecode(stream, encoding, errors))


def _one_by_one(lines: list[bytes], prefix: str, first: int) -> Batch:
    records: list[Record | Failure] = []
    numbers = []
    for number, line in enumerate(lines, first):
        # Files that were joined keep each one's byte-order mark.
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            numbers.append(number)
            try:
                records.append(decode_record(line))
            except InputError as error:
                records.append(Failure.of(_id(line), InputError(f"{prefix}{number}: {error}")))
    return Batch(records, prefix, numbers)


def _id(line: bytes) -> str | int | None:
    try:
        return _decode_id(line).id
    except _FAULTS:
        return None
