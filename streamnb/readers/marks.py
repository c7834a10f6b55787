"""What a mail store says of a mail: that it is junk, or that it is deleted."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Mark = Literal["junk", "deleted"]
"""`junk` is filed as spam or in the trash. `deleted` is a copy that awaits removal, often after a move."""

# What mail programs and providers call their spam and trash, in lower case and with letters alone.
_JUNK_NAMES = frozenset(
    """
    junk junkmail junkemail spam bulk bulkmail trash bin deleted deleteditems deletedmessages
    spamverdacht papierkorb gelöschteelemente gelöschteobjekte
    indésirables courrierindésirable pourriel corbeille élémentssupprimés
    correonodeseado papelera elementoseliminados lixo lixoeletrônico lixeira itensexcluídos
    postaindesiderata cestino postaeliminata ongewensteemail prullenbak verwijderdeitems
    skräppost papperskorg papperskorgen kosz sampah çöpkutusu спам нежелательнаяпочта корзина удаленные
    垃圾邮件 垃圾郵件 垃圾箱 垃圾桶 已删除邮件 迷惑メール ゴミ箱 스팸함 휴지통
    """.split()
)
_KEYWORD_SEPARATORS = {
    b"x-gmail-labels": ",",  # Google Takeout
    b"x-keywords": r"\s",  # Dovecot, UW IMAP and OfflineIMAP
    b"x-mozilla-keys": r"\s",
}
# The bits that mean deleted and junk, in the hexadecimal number that ends the header.
_FLAG_BITS = {
    b"x-mozilla-status": (0x8, 0),
    b"x-mozilla-status2": (0x200000, 0),
    b"x-evolution": (0x2, 0x80),
}
_APPLE_BITS = (1 << 1, 1 << 24)
_APPLE_FLAGS = re.compile(rb"<key>flags</key>\s*<integer>(\d{1,20})<")
_HEXADECIMAL = re.compile(rb"(?:\w+-)?([0-9a-fA-F]{1,8})\b")
_DELETED_STATUS = re.compile(rb"[ROAFT]*D[ROAFT]*")
_STORE_HEADER = re.compile(
    rb"\n(%s)[ \t]*:(.*(?:\n[ \t].*)*)"
    % b"|".join([*_KEYWORD_SEPARATORS, *_FLAG_BITS, b"status", b"x-status"]),
    re.IGNORECASE,
)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_DECODED_BYTES = 2000  # far more than a subject or a list of labels needs
_HEADER_BYTES = 2**16
"""Stores put their marks at either end of the headers, and real headers are shorter than this."""


def names_junk(names: Iterable[str]) -> bool:
    r"""Whether one of these labels or keywords, such as `$Junk` or `\Trash`, is for spam or trash."""
    return any(
        "".join(filter(str.isalpha, unicodedata.normalize("NFC", name).casefold())) in _JUNK_NAMES
        for name in names
    )


def is_junk_mailbox(name: str) -> bool:
    """For the name of a file or folder, such as `INBOX.Spam`, `Junk.sbd` or `Deleted Messages.mbox`."""
    return names_junk(name.split("."))


def header_block(raw: bytes) -> bytes:
    blank = _BLANK_LINE.search(raw, 0, _HEADER_BYTES)
    return raw[: blank.start() if blank else _HEADER_BYTES]


def header_mark(raw: bytes) -> Mark | None:
    """The mark in the headers that a store adds to a mail."""
    headers = _STORE_HEADER.findall(b"\n" + header_block(raw))
    marks = {_mark(name.lower(), value.strip()) for name, value in headers}
    return "deleted" if "deleted" in marks else "junk" if "junk" in marks else None


def apple_mark(plist: bytes) -> Mark | None:
    """The mark in the property list that ends an .emlx file."""
    flags = _APPLE_FLAGS.search(plist)
    return _from_bits(int(flags[1]), *_APPLE_BITS) if flags else None


def _mark(name: bytes, value: bytes) -> Mark | None:
    if name in _KEYWORD_SEPARATORS:
        text = decoded_header(value)
        # A list with commas may have spaces inside a label, as in `Not spam`.
        separator = "," if name == b"x-keywords" and "," in text else _KEYWORD_SEPARATORS[name]
        return "junk" if names_junk(re.split(separator, text)) else None
    if name in _FLAG_BITS:
        flags = _HEXADECIMAL.match(value)
        return _from_bits(int(flags[1], 16), *_FLAG_BITS[name]) if flags else None
    return "deleted" if _DELETED_STATUS.fullmatch(value) else None


def _from_bits(flags: int, deleted: int, junk: int) -> Mark | None:
    return "deleted" if flags & deleted else "junk" if flags & junk else None


def decoded_header(value: bytes) -> str:
    """The start of a header's text."""
    if b"=?" not in value:
        return value[:_DECODED_BYTES].decode(errors="replace")
    from streamnb.mail.charsets import (
        decode_header,
    )  # it brings numba, which a client of `serve` does not need

    return decode_header(value[:_DECODED_BYTES])
