"""What a mail store says of a mail, by its flags or by the name of its folder."""

import re
import unicodedata
from collections.abc import Iterable
from email.message import Message
from email.parser import HeaderParser
from email.utils import parsedate_to_datetime
from typing import Literal

Flag = Literal["junk", "trash", "deleted"]
"""`deleted` is a copy that awaits removal, often after a move."""
FolderRole = Literal["junk", "trash", "sent", "drafts"]

# What mail programs and providers call these folders, in lower case and with letters alone. A name that
# means spam to some and trash to others, such as `lixo` or `垃圾箱`, is trash, which teaches nothing.
_NAMES: dict[FolderRole, str] = {
    "junk": """
        junk junkmail junkemail spam bulk bulkmail spamverdacht indésirables courrierindésirable pourriel
        pourriels correonodeseado lixoeletrônico postaindesiderata indesiderata ongewensteemail skräppost
        wiadomościśmieci sampah спам нежелательнаяпочта 垃圾邮件 垃圾郵件 迷惑メール 스팸함
        """,
    "trash": """
        trash bin deleted deleteditems deletedmessages papierkorb gelöscht gelöschteelemente gelöschteobjekte
        corbeille élémentssupprimés papelera elementoseliminados lixo lixeira itensexcluídos cestino
        postaeliminata prullenbak verwijderdeitems papperskorg papperskorgen kosz çöpkutusu корзина
        удаленные удалённые 垃圾箱 垃圾桶 已删除 已删除邮件 ゴミ箱 ごみ箱 削除済みアイテム 휴지통
        """,
    "sent": """
        sent sentitems sentmail sentmessages gesendet gesendeteelemente gesendeteobjekte envoyés
        élémentsenvoyés messagesenvoyés enviados enviadas elementosenviados itensenviados inviata inviati
        postainviata verzonden verzondenitems skickat wysłane elementywysłane terkirim gönderilmişöğeler
        gönderilenler отправленные 已发送 已发送邮件 寄件備份 送信済み 送信済みアイテム 送信済みメール
        보낸편지함
        """,
    "drafts": """
        draft drafts templates outbox unsentmessages entwürfe brouillons borradores rascunhos bozze concepten
        utkast kopierobocze wersjerobocze draf taslaklar черновики 草稿 草稿箱 下書き 임시보관함
        """,
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_SHIFTED = re.compile(r"&([A-Za-z0-9+,]+)-")
"""Letters beyond ASCII, in the modified UTF-7 of IMAP."""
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
"""Stores put their flags at either end of the headers, and real headers are shorter than this."""


def folder_role(name: str) -> FolderRole | None:
    """For a name as on disk, such as `.INBOX.Spam`, `Trash/2024` or `Entw&APw-rfe`.

    A subfolder has the role of the outermost folder that has one.
    """
    decoded = _SHIFTED.sub(
        lambda run: f"+{run[1].replace(',', '/')}-".encode().decode("utf-7", "replace"), name
    )
    return next(filter(None, map(_role, re.split(r"[./]", decoded))), None)


def folder_flag(name: str) -> Flag | None:
    """What being in this folder says of a mail."""
    return _as_flag(folder_role(name))


def keyword_flag(keyword: str) -> Flag | None:
    r"""For a label or keyword, such as `$Junk` or `\Trash`."""
    return _as_flag(_role(keyword))


def _as_flag(role: FolderRole | None) -> Flag | None:
    return role if role in ("junk", "trash") else None


def strongest(flags: Iterable[Flag | None]) -> Flag | None:
    """The one that counts, of a mail's several flags."""
    return min(filter(None, flags), key=("deleted", "trash", "junk").index, default=None)


def _role(name: str) -> FolderRole | None:
    return _ROLES.get("".join(filter(str.isalpha, unicodedata.normalize("NFC", name).casefold())))


def header_block(raw: bytes) -> bytes:
    blank = _BLANK_LINE.search(raw, 0, _HEADER_BYTES)
    return raw[: blank.start() if blank else _HEADER_BYTES]


def parsed_headers(raw: bytes) -> Message:
    return HeaderParser().parsestr(header_block(raw).decode("utf-8-sig", "replace"))


def seconds_of(date: str) -> float:
    """A header's date in seconds since the epoch, or 0 if it is none."""
    try:
        return parsedate_to_datetime(date).timestamp()
    except (ValueError, OverflowError):
        return 0


def header_flag(raw: bytes) -> Flag | None:
    """The flag in the headers that a store adds to a mail."""
    headers = _STORE_HEADER.findall(b"\n" + header_block(raw))
    return strongest(_header_flag(name.lower(), value.strip()) for name, value in headers)


def apple_flag(plist: bytes) -> Flag | None:
    """The flag in the property list that ends an .emlx file."""
    flags = _APPLE_FLAGS.search(plist)
    return _from_bits(int(flags[1]), *_APPLE_BITS) if flags else None


def _header_flag(name: bytes, value: bytes) -> Flag | None:
    if name in _KEYWORD_SEPARATORS:
        text = decoded_header(value)
        # A list with commas may have spaces inside a label, as in `Not spam`.
        separator = "," if name == b"x-keywords" and "," in text else _KEYWORD_SEPARATORS[name]
        return strongest(map(keyword_flag, re.split(separator, text)))
    if name in _FLAG_BITS:
        flags = _HEXADECIMAL.match(value)
        return _from_bits(int(flags[1], 16), *_FLAG_BITS[name]) if flags else None
    return "deleted" if _DELETED_STATUS.fullmatch(value) else None


def _from_bits(flags: int, deleted: int, junk: int) -> Flag | None:
    return "deleted" if flags & deleted else "junk" if flags & junk else None


def decoded_header(value: bytes) -> str:
    """The start of a header's text."""
    if b"=?" not in value:
        return value[:_DECODED_BYTES].decode(errors="replace")
    from streamnb.mail.charsets import decode_header  # loads numba, which a client of `serve` does not need

    return decode_header(value[:_DECODED_BYTES])
