"""Undo the transfer encodings of MIME, as far as the damage allows."""

import binascii
import re
from contextlib import suppress
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np
from numpy.typing import NDArray

from streamnb.jit.decorators import kernel
from streamnb.mail.work_limit import Budget, OverBudgetError, cached

_NAME = re.compile(
    rb"""(?:[\s"']|\([^()]*+\))*+(?:(base64)|(quoted-printable)|(?:x-)?uue(?:ncode)?\b)""", re.I
)
_PADDED_BREAK = re.compile(rb"=[ \t]++(?=\n|\Z)")
_UU_BEGIN = re.compile(rb"^begin [0-7]{3,4} .*+", re.M)
_UU_LINE = re.compile(rb"^[!-M][ -`]++$", re.M)
_SIXES = np.array([f"{ascii_uppercase}{ascii_lowercase}{digits}+/".find(chr(code)) for code in range(256)])


_named = cached(_NAME.match)


def is_encoded(encoding: bytes) -> bool:
    return _named(encoding) is not None


def unwrap(data: bytes, encoding: bytes, budget: Budget) -> bytes:
    found = _named(encoding)
    if found is None:
        return data
    if found[1]:
        return decode_base64(data)
    if found[2]:
        return binascii.a2b_qp(_PADDED_BREAK.sub(b"=", data))
    return _decode_uu(data, budget)


def decode_base64(data: bytes) -> bytes:
    """Decode all that can be: past stray characters, padding in the middle and a cut-off end."""
    return _decode_base64(np.frombuffer(data, np.uint8)).tobytes()


@kernel
def _decode_base64(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    out = np.empty(len(data), np.uint8)
    n = held = bits = 0
    for byte in data:
        six = _SIXES[byte]
        if six >= 0:
            held, bits = (held << 6 | six) & 0xFFFF, bits + 6
            if bits >= 8:
                bits -= 8
                out[np.uint64(n)] = held >> bits & 0xFF
                n += 1
        elif byte == ord("="):
            bits = 0
    return out[:n]


def _decode_uu(data: bytes, budget: Budget) -> bytes:
    begin = _UU_BEGIN.search(data)
    if begin is None:
        return data
    decoded = bytearray()
    with suppress(OverBudgetError):
        for line in _UU_LINE.finditer(data, begin.end()):
            budget.spend(1)
            length = ((line[0][0] - ord(" ")) * 4 + 5) // 3  # Some encoders write more than they count.
            with suppress(binascii.Error):
                decoded += binascii.a2b_uu(line[0][:length])
    return bytes(decoded)
