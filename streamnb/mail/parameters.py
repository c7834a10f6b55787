"""Read `Content-Type` and `Content-Disposition`: a value, and parameters in any form of RFC 2231."""

import re
from urllib.parse import unquote_to_bytes

from streamnb.mail.charsets import decode_text
from streamnb.mail.work_limit import cached

# The bounds keep the cost linear where comments are never closed.
_COMMENTS = rb"\s*+(?:\((?:[^()\\]++|\\.|\([^()]*+\)){0,8}+\)\s*+){0,4}+"
_VALUE = re.compile(
    rb"""%b["']?([\w.+-]{1,60}+)(?:%b/%b([\w.+-]{1,100}))?""" % (_COMMENTS, _COMMENTS, _COMMENTS)
)
# A missing semicolon is common enough that a bare value also ends before ` name=`.
_PARAMETER = re.compile(
    rb"""(?<![\w.*-])([\w.-]++)(?:\*(\d{1,4}))?(\*)?%b=%b
        (?: "((?:[^"\\]++|\\.?)*+)"? | ((?:[^;\s]++|\s++(?![\w.*-]++=))*+) )
      | "[^"]*+" | \([^()]*+\)"""
    % (_COMMENTS, _COMMENTS),
    re.X | re.S,
)
_ESCAPED = re.compile(rb'\\([\\"])')


@cached
def read_parameters(header: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    """The value and the parameters, with names in lower case. Of a repeated one, the first counts.

    A parameter that names its charset is turned into UTF-8. The result is shared, and must not be changed.
    """
    found = _VALUE.match(header)
    value = b"/".join(filter(None, found.groups())).lower() if found else b""
    parameters: dict[bytes, bytes] = {}
    extended: dict[bytes, dict[int, tuple[bytes, bytes]]] = {}
    for name, number, encoded, quoted, bare in _PARAMETER.findall(header):
        text = _ESCAPED.sub(rb"\1", quoted) if b"\\" in quoted else quoted or bare.strip()
        if number or encoded:
            extended.setdefault(name.lower(), {}).setdefault(int(number or 0), (encoded, text))
        elif name:
            # A file name may hold spaces without quotes. In other values they start a comment.
            whole = quoted or not text or name.lower().endswith(b"name")
            parameters.setdefault(name.lower(), text if whole else text.partition(b" (")[0].rstrip())
    for name, sections in extended.items():
        # The plain form of a file name is there for programs that cannot read the other.
        if name not in parameters or name.endswith(b"name"):
            parameters[name] = _join([sections[number] for number in sorted(sections)])
    return value, parameters


def _join(sections: list[tuple[bytes, bytes]]) -> bytes:
    charset, (encoded, first) = b"", sections[0]
    if encoded and first.count(b"'") >= 2:
        charset, _, first = first.split(b"'", 2)
    sections = [(encoded, first), *sections[1:]]
    joined = b"".join(unquote_to_bytes(text) if encoded else text for encoded, text in sections)
    return decode_text(joined, charset).encode() if charset else joined
