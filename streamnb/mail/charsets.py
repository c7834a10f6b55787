"""Decode the charsets that mail declares, in bodies and in headers."""

import binascii
import codecs
import encodings
import re
from collections.abc import Callable
from encodings.aliases import aliases
from pkgutil import iter_modules

import webencodings

from streamnb.mail.transfer import decode_base64
from streamnb.mail.work_limit import cached

# For these charsets, browsers decode more characters than Python's codec of the same name.
_WIDER = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
_SEPARATORS = str.maketrans("", "", "-_ .:")
_NO_CHARSET = re.compile(r"aliases|charmap|idna|mbcs|oem|punycode|rot_13|tactis|undefined|.*_(codec|escape)")
# Mail also uses charsets that the web lacks, such as UTF-7. They come from a fixed table, since
# `codecs.lookup` remembers every name that it is asked.
_PYTHON_CODECS = {
    label.lower().translate(_SEPARATORS): codec
    for label, codec in [*((name, name) for _, name, _ in iter_modules(encodings.__path__)), *aliases.items()]
    if not _NO_CHARSET.fullmatch(codec)
}
_WEB_LABELS = {
    label.translate(_SEPARATORS): name
    for label, name in webencodings.LABELS.items()
    if name not in ("replacement", "x-user-defined")
}
_LABEL = re.compile(rb"""[\s"']*+(?:3D"?)?([\w.:-]{1,40})""")  # 3D is what quoted-printable leaves of a =
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_MARKED = tuple(_BYTE_ORDER_MARKS)
_IN_PAGE = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*+=[\s"']*+([\w.:-]++)""",
    re.I | re.S,
)
_IN_PAGE_BYTES = 2**16  # Browsers read on through a long head, past the 1,024 bytes of the standard.
_ESCAPE = 0x1B

_WORD = re.compile(rb"=\?([^?\s*]*+)[^?\s]*+\?([bBqQ])\?([^?]*+)\?=")
_SURROGATE = re.compile("[\ud800-\udfff]")


@cached
def _codec(charset: bytes) -> str | None:
    """Python's codec for a label. None if it is unknown, or ASCII, which programs write when in doubt."""
    found = _LABEL.match(charset)
    label = found[1].decode().lower().translate(_SEPARATORS) if found else ""
    codec = _PYTHON_CODECS.get(label)
    if codec == "ascii":
        return None
    # Python's other names for a charset also get the web's reading of it, which is often a larger one.
    name = _WEB_LABELS.get(label) or _WEB_LABELS.get((codec or "").translate(_SEPARATORS))
    codec = webencodings.lookup(name).codec_info.name if name else codec
    return _WIDER.get(codec or "", codec)


def declared_in_page(html: bytes) -> str | None:
    """The codec that a page names in a `meta` tag or an XML declaration."""
    labels = filter(None, _IN_PAGE.findall(html, 0, _IN_PAGE_BYTES))
    codec = next(filter(None, map(_codec, labels)), None)
    # A label that could be read as ASCII is not in UTF-16, whatever it says.
    return "utf-8" if codec and codec.startswith("utf") else codec


def decode_text(
    data: bytes, charset: bytes = b"", otherwise: Callable[[bytes], str | None] | None = None
) -> str:
    """Text in a missing or unknown charset is taken as UTF-8 if it is valid, or else as Windows-1252.

    `otherwise` may find a missing charset in the text. A byte order mark overrides both.
    """
    codec = _codec(charset) if charset else None
    if data.startswith(_MARKED) and not (codec or "").startswith("utf_32"):
        codec = _BYTE_ORDER_MARKS.get(data[:2], "utf-8-sig")
    if codec is None and otherwise and (not data.isascii() or _ESCAPE in data):
        codec = otherwise(data)
    if codec is None or (codec == "cp1252" and data.isascii()):
        try:
            return data.decode()
        except UnicodeDecodeError:
            codec = "cp1252"
    text = data.decode(codec, "replace")
    return _SURROGATE.sub("\ufffd", text) if codec == "utf_7" else text


def decode_header(value: bytes, charset: bytes = b"") -> str:
    """A header's text on one line. `charset` is that of any bytes outside encoded words, unless UTF-8."""
    if _ESCAPE not in value and value.decode(errors="ignore").encode() == value:
        charset = b"utf-8"
    # Neighbouring words are joined before decoding, since senders split them inside a character.
    runs: list[tuple[bytes, bytes]] = []
    pieces = _WORD.split(value)
    for i in range(0, len(pieces) - 1, 4):
        between, name, encoding, word = pieces[i : i + 4]
        data = decode_base64(word) if encoding in b"bB" else binascii.a2b_qp(word, header=True)
        if between.strip():
            runs.append((between, charset))
        elif runs and runs[-1][1] == name.lower():
            data = runs.pop()[0] + data
        runs.append((data, name.lower()))
    runs.append((pieces[-1], charset))
    return " ".join("".join(decode_text(*run) for run in runs).split())
