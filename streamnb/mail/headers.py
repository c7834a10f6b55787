"""Read the header block of a mail or of one of its parts, in one compiled pass."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.data.document import FIELD_CHARS
from streamnb.jit.decorators import find_byte, kernel, loop, step
from streamnb.mail.recipients import HEADERS
from streamnb.mail.work_limit import Budget

MAX_HEADER_BYTES = 2**20
"""The longest header block, and so the longest header."""
HEADER_LENGTH = f"header length of {MAX_HEADER_BYTES // 2**20} MiB"

Bytes = NDArray[np.uint8]
Lines = NDArray[np.int32]


class Head(msgspec.Struct, frozen=True, gc=False):
    """The first value of each header that has a meaning here, unfolded but not decoded."""

    subject: bytes
    sender: bytes
    content_type: bytes
    transfer_encoding: bytes
    disposition: bytes
    message_id: bytes
    date: bytes
    list_id: bytes
    in_reply_to: bytes
    references: bytes
    to: bytes
    recipients: bytes
    """`name: value` lines for the headers in `recipients.HEADERS`."""
    stray: bytes
    """Lines of the block that are not headers."""
    others: bytes
    """`name: value` lines for all but the subject, the sender and the marks, within `FIELD_CHARS`."""


# In the order of Head's fields.
_FIELDS = """subject from content-type content-transfer-encoding content-disposition message-id date list-id
    in-reply-to references to""".split()
_PICKED = list(dict.fromkeys([*_FIELDS, *HEADERS]))
_RECIPIENTS = tuple(map(_PICKED.index, HEADERS))

# What filters and mail stores write into a mail. Learning them would teach the model its own verdicts,
# or the folder that a mail was filed in. A star stands for any ending.
_MARKS = """
    x-streamnb* x-spam* x-rspam* x-bogosity x-dspam* x-crm114* x-amavis* x-virus-* x-antispam* x-antivirus*
    x-mailscanner* x-sa-exim* x-barracuda* x-proofpoint* x-forefront-antispam* x-microsoft-antispam*
    x-ms-exchange-organization-scl x-text-classification x-pyzor* x-razor* x-dcc-* x-hammie* x-junk*
    x-envelope-* x-sieve* status x-status x-keywords x-uid x-uidl x-imap x-imapbase content-length lines
    x-mozilla-* x-account-key x-evolution* x-kmail-* x-gmail-labels x-gm-thrid x-label x-tuid x-offlineimap*
"""

_WIDTH = 32
_NAMES = np.array([*_PICKED, *_MARKS.split()], f"S{_WIDTH}").view(np.uint8).reshape(-1, _WIDTH)
_ROWS_BY_INITIAL = np.argsort(_NAMES[:, 0], kind="stable")
_FIRST_OF_INITIAL = np.searchsorted(np.sort(_NAMES[:, 0]), np.arange(257))
_FIELD_COUNT, _PICKS = len(_FIELDS), len(_PICKED)
_SENDER, _STRAY, _OTHER = 1, -1, -2

_VALUE_BYTES, _SHORTEST_VALUE = 300, 20
_MOST_LISTED = FIELD_CHARS + 2 * _VALUE_BYTES + 128  # with the header that takes the list past its bound
_SIGNATURE_BYTES = 40  # A run of base64 this long is a signature or a token, and never recurs.
_IS_BASE64 = np.array([bytes([code]).isalnum() or code in b"+/" for code in range(256)])
_IS_BLANK = np.array([code == 0 or bytes([code]).isspace() for code in range(256)])
_NEWLINE, _SPACE, _TAB, _COLON, _STAR = b"\n \t:*"


def read_head(mail: bytes, start: int, end: int, budget: Budget, others: bool = True) -> tuple[Head, int]:
    """The header block at `start` of a mail with LF line ends, and where its body begins.

    Of a block that is too long, the start is read and the rest is skipped. Listing the `others` is
    most of the cost.
    """
    end_read = min(end, start + MAX_HEADER_BYTES + 2)
    out = np.empty(2 * (end_read - start) + _MOST_LISTED, np.uint8)  # `to` is written twice.
    size, length = _read(mail, start, end_read, others, out)
    body = start + length
    if length > MAX_HEADER_BYTES + 1:
        budget.reach(HEADER_LENGTH)
        blank = mail.find(b"\n\n", body - 2, end)
        body = end if blank < 0 else blank + 2
    return Head(*out[:size].tobytes().split(b"\0", _FIELD_COUNT + 2)), body


@kernel
def _read(mail: bytes, start: int, end: int, others: bool, out: Bytes) -> tuple[int, int]:
    """Write Head's fields with NUL between them. Returns their length, and that of the header block."""
    block = np.frombuffer(mail, np.uint8)[start:end]
    lines = np.empty((len(block) // 2 + 1, 4), np.int32)
    count, length = _find_lines(block, lines)
    lines = lines[:count]
    values = np.zeros((_PICKS, 2), np.int32)  # where the first value of each picked header starts and ends
    for i in range(count - 1, -1, -1):
        if lines[i, 0] >= 0:
            values[lines[i, 0], 0], values[lines[i, 0], 1] = lines[i, 2] + 1, lines[i, 3]
    n = _write_picked(block, values, out)
    for i in range(count):
        if lines[i, 0] == _STRAY:
            n += _copy(block[lines[i, 1] : lines[i, 3] + 1], True, out[n:])
    out[n] = 0
    n += 1
    # Values are cut shorter until all fit, so that the relays' headers cannot crowd out the sender's.
    bound = _VALUE_BYTES
    written = _list(block, lines, bound, out[n:]) if others else 0
    while written > FIELD_CHARS and bound > _SHORTEST_VALUE:
        bound = bound * 2 // 3
        written = _list(block, lines, bound, out[n:])
    return n + _cut(out[n:], written, FIELD_CHARS), length


@loop
def _write_picked(block: Bytes, values: Lines, out: Bytes) -> int:
    """Write the fields up to `Head.recipients`, each ended by NUL."""
    n = 0
    for pick in range(_FIELD_COUNT):
        n += _copy(block[values[pick, 0] : values[pick, 1]], False, out[n:])
        out[n] = 0
        n += 1
    first = n
    for pick in _RECIPIENTS:
        start, end = values[pick, 0], values[pick, 1]
        if start == end:
            continue
        while start < end and _IS_BLANK[block[start]]:
            start += 1
        while start < end and _IS_BLANK[block[end - 1]]:
            end -= 1
        n += _copy(_NAMES[pick], False, out[n:])
        out[n], out[n + 1] = _COLON, _SPACE
        n += 2 + _copy(block[start:end], False, out[n + 2 :])
        out[n] = _NEWLINE
        n += 1
    n -= n > first
    out[n] = 0
    return n + 1


@loop
def _find_lines(block: Bytes, lines: Lines) -> tuple[int, int]:
    """Write the kind, start, colon and end of each header.

    Returns how many there are, and the length of the block with its blank line.
    """
    i, count, size = 0, 0, len(block)
    while i < size and block[i] != _NEWLINE:
        first = i
        while i < size and _SPACE < block[np.uint64(i)] < 127 and block[np.uint64(i)] != _COLON:
            i += 1
        name = block[first:i]
        while i < size and (block[i] == _SPACE or block[i] == _TAB):
            i += 1
        colon = i
        named = len(name) > 0 and i < size and block[i] == _COLON
        if first == 0 and not named:
            return 0, 0
        while i < size:
            i += find_byte(block[i:], _NEWLINE)
            if i + 1 >= size or (block[i + 1] != _SPACE and block[i + 1] != _TAB):
                break
            i += 1
        kind = _kind(name) if named else _STRAY
        lines[count, 0], lines[count, 1], lines[count, 2], lines[count, 3] = kind, first, colon, i
        count += kind < _PICKS
        i += 1
    return count, min(i + 1, size)


@loop
def _kind(name: Bytes) -> int:
    """The row of `_NAMES` that matches, or `_OTHER`."""
    initial = _lower(name[0])
    for row in _ROWS_BY_INITIAL[_FIRST_OF_INITIAL[initial] : _FIRST_OF_INITIAL[initial + 1]]:
        if _matches(name, row):
            return int(row)
    return _OTHER


@step
def _matches(name: Bytes, row: int) -> bool:
    i = 0
    while i < min(len(name), _WIDTH - 1) and _NAMES[row, i] == _lower(name[i]):
        i += 1
    return bool(_NAMES[row, i] == _STAR or (i == len(name) and _NAMES[row, i] == 0))


@step
def _lower(byte: int) -> int:
    return byte + 32 * (ord("A") <= byte <= ord("Z"))


@loop
def _copy(value: Bytes, keep_newlines: bool, out: Bytes) -> int:
    n = 0
    for byte in value:
        out[np.uint64(n)] = byte
        n += byte != 0 and (keep_newlines or byte != _NEWLINE)
    return n


@loop
def _list(block: Bytes, lines: Lines, bound: int, out: Bytes) -> int:
    """Write `Head.others`, stopping once it is too long."""
    n = 0
    for i in range(len(lines)):
        kind, first, colon, stop = lines[i, 0], lines[i, 1], lines[i, 2], lines[i, 3]
        if _STRAY <= kind <= _SENDER:
            continue
        for byte in block[first : min(colon, first + 2 * _WIDTH)]:
            out[np.uint64(n)] = _lower(byte)
            n += byte > _SPACE
        out[n], out[n + 1] = _COLON, _SPACE
        n += 2
        n += _value(block[colon + 1 : stop], bound, out[n:])
        n -= out[n - 1] == _SPACE
        out[n] = _NEWLINE
        n += 1
        if n > FIELD_CHARS + 1:
            break
    return max(n - 1, 0)


@loop
def _value(value: Bytes, bound: int, out: Bytes) -> int:
    """Copy up to `bound` bytes, with single spaces and without signatures."""
    n = i = 0
    while i < len(value) and n <= bound:
        # No further than would fill the room, if it held no run of blanks.
        end = min(len(value), i + bound + 1 - n)
        first, last = _signature(value, i, end)
        blank = n == 0 or out[n - 1] == _SPACE
        for byte in value[i:first]:
            out[np.uint64(n)] = max(byte, _SPACE)
            n += (byte > _SPACE) | (not blank)
            blank = byte <= _SPACE
        i = last
    return _cut(out, n, bound)


@loop
def _cut(text: Bytes, length: int, bound: int) -> int:
    """Where to cut within `bound`: between characters, or the headers would no longer be valid UTF-8."""
    end = min(length, bound)
    while bound - 3 < end < length and text[end] & 0xC0 == 0x80:
        end -= 1
    return end


@loop
def _signature(value: Bytes, start: int, end: int) -> tuple[int, int]:
    """The start and end of the first signature that starts in this range. If none does, `end` for both."""
    while start < min(end, len(value) - _SIGNATURE_BYTES + 1):
        # From the far end of a signature that would start here, so that most bytes are skipped.
        first = last = start + _SIGNATURE_BYTES
        while first > start and _IS_BASE64[value[np.uint64(first - 1)]]:
            first -= 1
        if first == start:
            while last < len(value) and _IS_BASE64[value[np.uint64(last)]]:
                last += 1
            return first, last
        start = first
    return end, end
