"""Put a filter's headers into a raw mail, in place of any that the sender forged."""

import re

from streamnb.text.mime import after_envelope

_HEADER = re.compile(rb"[!-9;-~]++[ \t]*+:")
_BLANK_LINE = re.compile(rb"\n\r*+\n")
_FORGED = re.compile(rb"^x-(?:spam|streamnb)-[!-9;-~]*+[ \t]*+:.*+(?:\n[ \t].*+)*+\n?", re.I | re.M)


def mark(raw: bytes, marks: list[str]) -> tuple[bytes, memoryview]:
    """The new header block with its blank line, and the body byte for byte.

    `marks` are header lines without line ends; they get those of the mail. They go first, after any
    mbox line. The mail must be within the limits of `parse_mail`.
    """
    only_cr = b"\n" not in raw and b"\r" in raw
    mail = raw.replace(b"\r", b"\n") if only_cr else raw
    start = after_envelope(mail, 0, len(mail))
    first_end = mail.find(b"\n", start)
    newline = b"\r\n" if first_end > 0 and mail[first_end - 1] == ord("\r") else b"\n"
    if _HEADER.match(mail, start):
        blank = _BLANK_LINE.search(mail, start)
        end = blank.end() if blank else len(mail)
        kept = _FORGED.sub(b"", mail[start:end])
    else:
        # There are no headers, so a blank line must keep the text from being taken for some.
        end = start + len(newline) * mail.startswith(newline, start)
        kept = newline
    head = mail[:start] + b"".join(line.encode("ascii") + newline for line in marks) + kept
    return head.replace(b"\n", b"\r") if only_cr else head, memoryview(raw)[end:]
