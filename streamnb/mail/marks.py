"""Put a filter's headers into a raw mail, in place of any that the sender forged."""

import re
from collections.abc import Mapping

from streamnb.mail.mime import after_envelope

_HEADER = re.compile(rb"[!-9;-~]++[ \t]*+:")
_BLANK_LINE = re.compile(rb"\n\r*+\n")
_OURS = {False: rb"x-(?:spam|streamnb)-", True: rb"x-streamnb-"}
"""How the names of our headers begin, by whether this is a trial. In one, X-Spam-* are another filter's."""
_FORGED = {
    trial: re.compile(rb"^%s[!-9;-~]*+[ \t]*+:.*+(?:\n[ \t].*+)*+\n?" % start, re.I | re.M)
    for trial, start in _OURS.items()
}


def is_forged(name: bytes, *, trial: bool) -> bool:
    """Whether a header of this name, in a mail that is yet to be marked, must go."""
    return _FORGED[trial].match(name + b":") is not None


def mark(raw: bytes, marks: Mapping[str, str], *, trial: bool = False) -> tuple[bytes, int]:
    """The new header block with its blank line, and where in `raw` the body begins.

    The `marks` get the mail's own line ends. They go first, after any mbox line.
    """
    only_cr = b"\n" not in raw and b"\r" in raw
    mail = raw.replace(b"\r", b"\n") if only_cr else raw
    start = after_envelope(mail, 0, len(mail))
    first_end = mail.find(b"\n", start)
    newline = b"\r\n" if first_end > 0 and mail[first_end - 1] == ord("\r") else b"\n"
    head = bytearray(mail[:start])
    for name, value in marks.items():
        head += f"{name}: {value}".rstrip().encode("ascii") + newline
    if _HEADER.match(mail, start):
        blank = _BLANK_LINE.search(mail, start)
        end = blank.end() if blank else len(mail)
        # One by one, because a substitution holds all the pieces at once, at many times their size.
        block, kept = memoryview(mail)[start:end], 0
        for forged in _FORGED[trial].finditer(block):
            head += block[kept : forged.start()]
            kept = forged.end()
        head += block[kept:]
    else:
        # There are no headers, so a blank line must keep the text from being taken for some.
        end = start + len(newline) * mail.startswith(newline, start)
        head += newline
    return bytes(head.replace(b"\n", b"\r") if only_cr else head), end
