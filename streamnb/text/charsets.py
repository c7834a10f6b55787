"""Decode the charsets that mail declares, in bodies and in headers."""

import binascii
import re
from encodings.aliases import aliases

# Mail programs write the larger charset under the smaller one's name, and read it so.
_SUPERSETS = {
    "latin_1": "cp1252",
    "iso8859_9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "iso2022_jp": "iso2022_jp_ext",
    "tis_620": "cp874",
}
_UNLISTED = {"koi8_u": "koi8_u", "windows_874": "cp874", "windows_31j": "cp932", "iso_8859_8_i": "iso8859_8"}
_NO_CHARSET = re.compile(r"ascii|mbcs|rot_13|tactis|.*_codec")
_SEPARATORS = b"-_ .:"

# A fixed table: `codecs.lookup` would also offer punycode and zlib, and remembers every name it is asked.
_CODECS = {
    label.encode().translate(None, _SEPARATORS): _SUPERSETS.get(codec, codec)
    for label, codec in ({codec: codec for codec in aliases.values()} | aliases | _UNLISTED).items()
    if not _NO_CHARSET.fullmatch(codec)
}
_ESCAPE = 0x1B

_WORD = re.compile(rb"=\?([^?\s*]*+)[^?\s]*+\?([bBqQ])\?([^?]*+)\?=")
_NOT_BASE64 = bytes(code for code in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([code])))
_BASE64_RUN = re.compile(rb"[^=]{2,}")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_text(data: bytes, charset: bytes = b"") -> str:
    """Text in a missing or unknown charset is taken as UTF-8 if it is valid, or else as Windows-1252."""
    codec = _CODECS.get(charset.lower().translate(None, _SEPARATORS)) if charset else None
    if codec is None or (codec == "cp1252" and data.isascii()):
        try:
            return data.decode()
        except UnicodeDecodeError:
            codec = "cp1252"
    text = data.decode(codec, "replace")
    return _SURROGATE.sub("\ufffd", text) if codec == "utf_7" else text


def decode_base64(data: bytes) -> bytes:
    """Decode all that can be: past stray characters, padding in the middle and a cut-off end."""
    decoded = bytearray()
    for run in _BASE64_RUN.finditer(data.translate(None, _NOT_BASE64)):
        # One character alone holds no byte.
        decoded += binascii.a2b_base64((run[0][:-1] if len(run[0]) % 4 == 1 else run[0]) + b"==")
    return bytes(decoded)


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
