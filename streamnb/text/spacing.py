"""Shorten runs of white space and invisible characters, so that they cannot fill a document."""

import numpy as np
from numpy.typing import NDArray

from streamnb.jit.decorators import kernel, loop

_NEWLINE, _SPACE = b"\n "
_INVISIBLE = 1
_OTHER_SPACES = (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x2800, 0x3000)


def squeeze_text(text: str) -> str:
    return squeeze(np.frombuffer(bytearray(text, "utf-8"), np.uint8)).tobytes().decode()


@kernel
def squeeze(text: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Reduce each run in UTF-8 text to a line end, a space or, having neither, its first character."""
    out = np.empty(len(text), np.uint8)
    n = i = 0
    run = 0  # where the current run starts in `out`
    written = _NEWLINE  # what stands for it; 0 outside a run
    while i < len(text):
        byte = text[np.uint64(i)]
        # Without a branch at each word's end: a single space is copied like a letter.
        if (byte < 127) & (byte + (written == 0) > _SPACE):
            out[np.uint64(n)] = byte
            run = n
            n += 1
            i += 1
            written = _SPACE * (byte == _SPACE)
            continue
        if byte <= _SPACE:  # Indented source is mostly such runs.
            run = run if written else n
            written = _NEWLINE if written == _NEWLINE else _SPACE
            while i < len(text) and text[np.uint64(i)] <= _SPACE:
                written = _NEWLINE if text[np.uint64(i)] == _NEWLINE else written
                i += 1
            out[run], n = written, run + (n > 0)  # A run at the start is dropped.
            continue
        size = min(1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0), len(text) - i)
        code = byte & (0xFF >> size + 1) if size > 1 else byte & 0xFF
        for j in range(1, size):
            code = code << 6 | text[i + j] & 0x3F
        blank = _blank(code)
        if not written:
            run = n
        if not blank or (blank == _INVISIBLE and not written):
            for j in range(size):
                out[n + j] = text[i + j]
            n += size
            written = blank
        elif blank != _INVISIBLE and written != _NEWLINE:
            out[run] = written = blank
            n = run + 1
        i += size
    return out[: run if written > _INVISIBLE else n]


@loop
def _blank(code: int) -> int:
    """What a character from DEL on counts as in a run, or 0 if it can be seen."""
    if 0x2000 <= code <= 0x200A or code in _OTHER_SPACES:
        return _SPACE
    formats = 0x200B <= code <= 0x200F or 0x202A <= code <= 0x202E or 0x2060 <= code <= 0x206F
    selectors = 0xFE00 <= code <= 0xFE0F or 0xE0000 <= code <= 0xE0FFF or 0x180B <= code <= 0x180F
    fillers = code in (0xAD, 0x34F, 0x61C, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x3164, 0xFEFF, 0xFFA0)
    return _INVISIBLE if formats or selectors or fillers or 0x7F <= code <= 0x9F else 0
