"""Filters' headers: put ours into a raw mail, in place of any that the sender forged, and read another's."""

import re
from collections.abc import Mapping

from streamnb.errors import InputError
from streamnb.mail.mime import after_envelope

_HEADER = re.compile(rb"[!-9;-~]++[ \t]*+:")
_BLANK_LINE = re.compile(rb"\n\r*+\n")
_VALUE = rb"[ \t]*+:(.*+(?:\n[ \t].*+)*+)\n?"
_EARLIER_FLAG = rb"x-spam-flag[ \t]*+:[ \t]*+yes\b(?!\r?\nx-spam-status:.{0,40} tests=STREAMNB_REJECT)"
"""Another filter's verdict of spam, which a sender gains nothing by forging. Our own flag is followed by our
X-Spam-Status, and does not count."""
_OURS = {False: rb"(?!%s)x-(?:spam|streamnb)-" % _EARLIER_FLAG, True: rb"x-streamnb-"}
"""How the names of our headers begin, by whether this is a trial. In a trial, X-Spam-* are another
filter's."""
_FORGED = {
    trial: re.compile(rb"^%s[!-9;-~]*+%s" % (start, _VALUE), re.I | re.M) for trial, start in _OURS.items()
}


class SpamHeader:
    """How another filter marks spam: a header's name and the start of its value, such as `X-Spam: Yes`."""

    def __init__(self, example: str) -> None:
        name, colon, start = example.lower().partition(":")
        if not (colon and _HEADER.fullmatch(f"{(name := name.strip())}:".encode(errors="replace"))):
            raise InputError(
                f"--spam-header takes the start of a header, such as 'X-Spam-Status: Yes', not {example!r}"
            )
        self._start = start.strip()
        self._named = re.compile(b"^%s%s" % (re.escape(name.encode()), _VALUE), re.I | re.M)
        # `X-Acme-Verdict` has siblings such as `X-Acme-Score`.
        family = f"{name.rpartition('-')[0]}-" if name.count("-") > 1 else name
        self._own = re.compile(rf"^{re.escape(family)}.*\n?", re.M)

    def verdicts(self, raw: bytes) -> list[bool]:
        """For each of the mail's headers of this name, whether it says spam."""
        end = blank.end() if (blank := _BLANK_LINE.search(raw)) else len(raw)
        found = (header[1] for header in self._named.finditer(raw, 0, end))
        return [value.decode(errors="replace").strip().lower().startswith(self._start) for value in found]

    def removed_from(self, headers: str) -> str:
        """A document's headers without those of that filter."""
        return self._own.sub("", headers).rstrip("\n")


def is_forged(name: bytes, value: bytes, *, trial: bool) -> bool:
    """Whether this header, in a mail that is yet to be marked, must go."""
    return _FORGED[trial].match(b"%s:%s" % (name, value[:100])) is not None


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
