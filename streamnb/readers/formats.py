"""Tell a file's format from its name and its first bytes."""

import codecs
import re
from pathlib import PurePath

from streamnb.errors import InputError
from streamnb.readers.files import File
from streamnb.readers.folder_flags import header_block
from streamnb.readers.read_options import Format, ReadOptions
from streamnb.readers.streams import STDIN, Stream

_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    ".csv": "csv",
    ".eml": "eml",
    ".emlx": "emlx",
}
_MAILS = ("eml", "emlx")
_COMPRESSED = (".gz", ".xz", ".bz2", ".zst")
_FOREIGN = {
    b"PK\x03\x04": "a ZIP archive or a spreadsheet: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel or Outlook file: save it as CSV or .eml",
    b"!BDN": "an Outlook data file: convert it to mbox, as readpst does",
    b"PAR1\x15": "a Parquet file: save it as CSV or JSON Lines",
    b"SQLite format 3\0": "a database: name a filter's own with --db",
}
_HEAD_BYTES = 2**16
_JSON_LINE = re.compile(rb'^[ \t]*\{\s*"', re.MULTILINE)
_JSON_START = re.compile(rb'[ \t]*(\{\s*"|\[\s*\{)')
_WHOLE_JSON_LINE = re.compile(rb"^\{.*\}\s*$", re.MULTILINE)
_ENVELOPE = re.compile(rb"From (?![ \t]*:).*\n>?[!-9;-~]+[ \t]*:")
_CR_ALONE = re.compile(rb"\{[^\r\n]*\}\r+\{|From (?![ \t]*:)[^\r\n]*\r[!-9;-~]+:")
_HEADER = re.compile(rb"[A-Za-z][\w.-]*[ \t]*:")
_MAIL_HEADER = re.compile(
    rb"^(from|to|subject|date|received|return-path|delivered-to|message-id|mime-version|content-type)[ \t]*:",
    re.MULTILINE | re.IGNORECASE,
)
EMLX_LENGTH = re.compile(rb" *(\d{1,10}) *\r?\n")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_MARKUP = re.compile(rb"<(\?xml|!doctype|!--|html|[a-z][^<>]*>([^<>\n]*</[^<>]*>)?\s*<)", re.IGNORECASE)
_CHAT_LINE = re.compile(
    rb"\W{0,4}([A-Za-z]{3} )?\d[\w./, \x80-\xff-]{0,20}[:.]\d\d[^\t,;|]{0,14}([\])]\s| - | <.[^\s<>]*>\s)"
    rb"|<[^\s<>]+> "
)
"""A time and then a name, as in `3/14/25, 10:00 - Ann: hi` and `[10:00] <ann> hi`, or just `<ann> hi`."""
_CHAT_BANNER_LINES = 10
_TABLE_WORD = re.compile(
    rb'^[01][,;]|(^|[,;|\t]) ?"?(spam|ham|label|class|text|message|content)"? *([,;|\t]|\r?$)',
    re.MULTILINE | re.IGNORECASE,
)


def format_of(file: File, stream: Stream, options: ReadOptions) -> Format | None:
    """None for a file in a folder that holds no messages. Raises `InputError` for such a named file."""
    by_name = _by_name(file.path)
    stated = "eml" if file.found == "maildir" else options.format or (by_name if by_name in _MAILS else None)
    if stated == "eml" and file.found != "named":
        return "eml" if _could_be_mail(_text(stream.head(_HEAD_BYTES))) else None
    if stated:
        return stated
    # On a pipe the first record must be enough, since its writer may be waiting for the answer.
    if not stream.regular and _JSON_START.match(stream.head(2)):
        return "jsonl"
    head = stream.head(_HEAD_BYTES)[:_HEAD_BYTES]
    text = _text(head)
    if _CR_ALONE.match(text):
        raise InputError("its lines end in a carriage return alone: save it with LF or CRLF line ends")
    if by_name is None and (mail := _as_mail(text)):
        return mail
    if by_name is None and file.found == "folder":
        return None
    for magic, kind in _FOREIGN.items():
        if head.startswith(magic):
            raise InputError(f"it is {kind}")
    if head[257:263] in (b"ustar\0", b"ustar "):
        raise InputError("it is a tar archive: unpack it, and name the folder")
    # The remaining formats are told apart by ASCII characters, which UTF-16 only pads with zeros.
    unpadded = text.replace(b"\0", b"")
    is_text = options.encoding or text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b'{"'))
    if stream.regular and not is_text and is_binary(unpadded):
        raise InputError("it is binary data: decrypt or convert it first")
    plain = unpadded.lstrip(b"\xff\xfe")
    lines = [line for line in plain.splitlines() if line.strip()]
    # A table's first message may look like markup or a chat line, but it has a label beside it.
    is_row = bool(lines and _TABLE_WORD.search(lines[0]))
    if _MARKUP.match(plain) and not is_row:
        raise InputError("it is XML or HTML, which is not read: convert it to CSV or JSON Lines")
    if by_name == "jsonl" or (by_name is None and (_JSON_START.match(plain) or _JSON_LINE.search(plain))):
        return "jsonl"
    # Below the header of a table, such lines may be a chat that someone pasted into a cell.
    if not is_row and any(map(_CHAT_LINE.match, lines[: 1 if by_name else _CHAT_BANNER_LINES])):
        raise InputError(
            "it is a chat log, whose times and names would count as text: convert it to CSV or JSON Lines, "
            "or cut them off and give --format lines. If it is a table, give --format csv"
        )
    return by_name or _by_content(plain, lines, file, options)


def is_binary(data: bytes) -> bool:
    """Encrypted or compressed data has a control character in every ten bytes, and text next to none.

    What starts with a header is not binary, or a sender could keep a mail from being read.
    """
    start = data[:1024]
    if _HEADER.match(start) or _ENVELOPE.match(start):
        return False
    return len(_CONTROL.findall(start)) > max(3, len(start) // 32)


def starts_mbox(head: bytes) -> bool:
    return _as_mail(_text(head)) == "mbox"


def _text(head: bytes) -> bytes:
    return head.removeprefix(codecs.BOM_UTF8).lstrip()


def _could_be_mail(text: bytes) -> bool:
    """Laxer than `_as_mail`, for a file whose place or name says that it is mail."""
    headers = header_block(text)
    # An empty file passes, to be reported as a bad mail.
    if not text or (_HEADER.match(headers) and not _CONTROL.search(headers)):
        return True
    starts_well = _HEADER.match(headers) or not _CONTROL.search(headers.partition(b"\n")[0])
    return bool(starts_well and _MAIL_HEADER.search(headers))


def _by_name(path: str) -> Format | None:
    name = PurePath(path.lower())
    return _SUFFIXES.get(PurePath(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix)


def _as_mail(text: bytes) -> Format | None:
    if _ENVELOPE.match(text):
        return "mbox"
    length = EMLX_LENGTH.match(text)
    headers = header_block(text[length.end() :] if length else text)
    if _HEADER.match(headers) and _MAIL_HEADER.search(headers) and not _WHOLE_JSON_LINE.search(headers):
        return "emlx" if length else "eml"
    return None


def _by_content(text: bytes, lines: list[bytes], file: File, options: ReadOptions) -> Format:
    if not text or text.startswith((b"{", b"[")):
        return "jsonl"
    is_stated = options.columns or options.separator or options.header is not None
    has_tabs = 2 * sum(b"\t" in line.lstrip() for line in lines) > len(lines)
    # In prose, a space follows a comma.
    is_split = len(lines) > 1 and all(re.search(rb"[,;|]\S", line) for line in lines[:2])
    if is_stated or has_tabs or is_split or _TABLE_WORD.search(text):
        return "csv"
    if file.path == STDIN:
        return "jsonl"  # a stream of records goes on after a first line that is bad
    raise InputError(
        "it is not JSON Lines, a table or mail: name its format with --format, "
        "which is `lines` for one message a line"
    )
