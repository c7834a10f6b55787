"""CSV, TSV and plain lines: one record a row."""

import codecs
import io
import logging
import re
from collections.abc import Iterable, Iterator

import chardet

from streamnb.errors import InputError
from streamnb.readers.batch import BATCH_BYTES, BATCH_RECORDS, Batch
from streamnb.readers.columns import Columns, find_columns
from streamnb.readers.header import find_delimiter, find_header, sample_rows
from streamnb.readers.layout import Layout
from streamnb.readers.options import Format, ReadOptions
from streamnb.readers.rows import Rows
from streamnb.readers.streams import Stream, split_lines
from streamnb.records import MAX_MESSAGE_BYTES, Failure, Record

_log = logging.getLogger("streamnb")
_HEAD_BYTES = 2**20
_UNLIKELY = ("utf-7", "hz", "utf-16-le", "utf-16-be", "cp1258")
"""Ordinary Western text can pass for these. UTF-16 with a byte-order mark is not among them."""
_CONTENT = re.compile(r'[^\s,;|"]')


def read_table(
    stream: Stream, name: str, prefix: str, format: Format, options: ReadOptions
) -> Iterator[Batch]:
    head = stream.head(_HEAD_BYTES)
    encoding = options.encoding or _encoding(head)
    lines = next(_decoded([head], encoding)).split("\n")
    table: Layout | None
    if format == "lines":
        table = Layout(None, None, 0, Columns(["1"], {"text": 0}, {}, False), [], encoding, options)
    elif not (table := _survey(lines, format, encoding, options)):
        if any(_CONTENT.search(text) for text in _decoded(stream, encoding)):
            raise InputError("its first MiB holds no whole row: look for a quote that is never closed")
        return
    if notes := table.notes():
        _log.info("%s: %s", name, notes)
    lines_read = split_lines(_decoded(stream, encoding), "\n", MAX_MESSAGE_BYTES)
    yield from _batches(Rows(lines_read, table.delimiter), table, f"{prefix}line ")


def _batches(rows: Rows, table: Layout, prefix: str) -> Iterator[Batch]:
    records: list[Record | Failure] = []
    numbers: list[int] = []
    size = 0
    try:
        for line, row in rows:
            record: Record | Failure | None
            try:
                record = table.record(row) if line > table.header_line else None
            except InputError as error:
                record = Failure.of(table.id(row), InputError(f"{prefix}{line}: {error}"))
            if record is not None:
                records.append(record)
                numbers.append(line)
                size += sum(map(len, row))
            if records and (rows.drained or len(records) == BATCH_RECORDS or size >= BATCH_BYTES):
                yield Batch(records, prefix, numbers)
                records, numbers, size = [], [], 0
    except InputError:
        if records:
            yield Batch(records, prefix, numbers)
        raise


def _encoding(head: bytes) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(head, encoding_era=era, max_bytes=_HEAD_BYTES, exclude_encodings=_UNLIKELY)
    name = codecs.lookup(found["encoding"] or "ascii").name
    return "utf-8" if name == "ascii" else name  # only the start of the file was seen


def _decoded(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Every kind of line end becomes a line feed. Bytes that make no sense are kept, to refuse their row."""
    try:
        "".encode(encoding)  # refuses the codecs that are not for text
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(encoding)("surrogateescape"), True
        )
        for i, chunk in enumerate(chunks):
            yield decoder.decode(chunk).removeprefix("" if i else "\ufeff")
        yield decoder.decode(b"", final=True)
    except LookupError:
        raise InputError(f"there is no encoding called {encoding!r}") from None
    except UnicodeError as error:
        raise InputError(f"it is not in {encoding} ({error}): name its encoding with --encoding") from None


def _survey(lines: list[str], format: Format, encoding: str, options: ReadOptions) -> Layout | None:
    """Work out the table's layout from its first lines. None if they hold nothing."""
    skipped = 0
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):  # as written for Excel
        delimiter, lines[0], skipped = declared[1], "", 1
    else:
        delimiter = "\t" if options.format == "tsv" else find_delimiter(lines)
    if delimiter is None and format == "csv" and any(line.startswith('"') for line in lines):
        delimiter = ","  # a single column, which may be quoted
    sample = sample_rows(lines, delimiter)
    if not sample or not any(map(_CONTENT.search, lines)):
        return None
    rows = [row for _, row in sample]
    at = find_header(rows, options)
    header, rows = (None, rows) if at is None else (rows[at], rows[at + 1 :])
    # A title or a note has one cell, and says nothing about the columns.
    several = [row for row in rows if sum(map(bool, row)) > 1]
    rows = several if header is None and 2 * len(several) > len(rows) else rows
    columns = find_columns(header, rows, options)
    return Layout(
        delimiter, header, skipped if at is None else sample[at][0], columns, rows, encoding, options
    )
