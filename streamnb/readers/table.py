"""CSV, TSV and plain lines: one record a row."""

import codecs
import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import chardet
import clevercsv

from streamnb.data.answers import Failure
from streamnb.data.records import MAX_FEATURES, MAX_ROW_BYTES, Record
from streamnb.errors import InputError
from streamnb.readers.batch import Batch
from streamnb.readers.cells import is_spam_or_ham
from streamnb.readers.collector import Collector
from streamnb.readers.columns import Columns
from streamnb.readers.header import find_header
from streamnb.readers.read_options import ReadOptions
from streamnb.readers.rows import Row, Rows
from streamnb.readers.streams import Stream, split_lines
from streamnb.readers.table_records import RowParser

_log = logging.getLogger("streamnb")
_HEAD_BYTES = 2**20
_SAMPLE_ROWS = 500
_OUTLINE_CHARS = 20_000
_UNLIKELY = ("utf-7", "hz", "utf-16-le", "utf-16-be", "cp1258")
"""Encodings that ordinary Western text can pass for. UTF-16 with a byte-order mark is not among them."""
_SEPARATORS = "\t,;|"
_CELL = re.compile(r'"[^"]*"|[^\t,;|\n]+')
_CONTENT = re.compile(r'[^\s,;|"]')


def read_table(stream: Stream, name: str, prefix: str, options: ReadOptions) -> Iterator[Batch]:
    head = stream.head(_HEAD_BYTES)
    encoding = options.encoding or _encoding(head)
    if not (table := _survey(next(_decoded([head], encoding)).split("\n"), encoding, options)):
        if any(_CONTENT.search(text) for text in _decoded(stream, encoding)):
            raise InputError("its first MiB holds no whole row: look for a quote that is never closed")
        return
    if notes := table.notes():
        _log.info("%s: %s", name, notes)
    lines = split_lines(_decoded(stream, encoding), "\n", MAX_ROW_BYTES)
    yield from _batches(Rows(lines, table.separator), table, f"{prefix}line ")


def _batches(rows: Rows, table: RowParser, prefix: str) -> Iterator[Batch]:
    collector = Collector(prefix)
    try:
        for line, row in rows:
            record: Record | Failure | None
            try:
                record = table.record(row) if line > table.header_line else None
            except InputError as error:
                record = Failure.of(table.id(row), InputError(f"{prefix}{line}: {error}"))
            if (record is not None and collector.add(line, record)) or rows.drained:
                yield from collector.take()
    except InputError:  # the rows before the damage still count
        yield from collector.take()
        raise


def _encoding(head: bytes) -> str:
    """The library takes UTF-8 with one stray byte for a code page, which would garble every other row."""
    strays = len(head) - len(head.decode(errors="ignore").encode())
    if 10 * strays < len(head.translate(None, bytes(range(128)))):
        return "utf-8"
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


def _survey(lines: list[str], encoding: str, options: ReadOptions) -> RowParser | None:
    """Work out the separator, header and columns from the first lines. None if they hold nothing."""
    if options.format == "lines":
        return RowParser(None, 0, Columns(["text"], [], ReadOptions()), encoding, options)
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):  # as written for Excel
        lines[0] = ""
    stated = options.separator or (declared[1] if declared else "\t" if options.format == "tsv" else None)
    separator = stated or _separator("\n".join(lines))
    sample = dict(islice(_filled_rows(lines, separator), _SAMPLE_ROWS))
    if not sample or not any(map(_CONTENT.search, lines)):
        return None
    rows = list(sample.values())
    at = find_header(rows, options)
    if not stated and (_is_list(rows) if at is None else len(rows[at]) == 1):
        separator = "\t"  # in a single column, commas and semicolons belong to the text
        rows = [[" ".join(row)] for row in rows]
    if at is None:
        # A title or a note has one cell, and says nothing about the columns.
        several = [row for row in rows if sum(map(bool, row)) > 1]
        columns = Columns(None, several if 2 * len(several) > len(rows) else rows, options)
        return RowParser(separator, 1 if declared else 0, columns, encoding, options)
    return RowParser(
        separator, list(sample)[at], Columns(rows[at], rows[at + 1 :], options), encoding, options
    )


def _separator(text: str) -> str:
    """Prose would mislead the library, so it gets an outline: `x` for a cell of one word, else `#`."""
    outline = _CELL.sub(lambda cell: "x" if cell[0].isalnum() else "#", text)[:_OUTLINE_CHARS]
    dialect = clevercsv.Detector().detect(outline, delimiters=_SEPARATORS)
    if dialect is None:
        raise InputError("cannot tell what separates its columns: give --separator, or --format lines")
    return dialect.delimiter or "\t"


def _filled_rows(lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
    """The rows that hold anything, with their line numbers and with their cells stripped."""
    for number, row in Rows([lines], separator):
        if isinstance(row, list) and any(cells := [cell.strip() for cell in row[: MAX_FEATURES + 1]]):
            yield number, cells


def _is_list(rows: list[Row]) -> bool:
    """Whether rows without a header are whole messages: they have no labels, and no width in common."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    has_labels = any(is_spam_or_ham(cell) for row in rows for cell in row)
    return not has_labels and 2 * max(widths.values(), default=0) <= len(rows)
