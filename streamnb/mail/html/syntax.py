"""Cut CSS into rules and declarations, so that only those that matter are parsed.

tinycss2 takes over a microsecond for each character. On all of a newsletter's CSS that would be many
times the cost of the rest of its verdict, so it is given single declarations, selectors and conditions.
"""

import re
from collections.abc import Iterator

from streamnb.mail.html.properties import PROPERTIES

_STRING = r""""(?:[^"\\\n\f]++|\\.)*+"?|'(?:[^'\\\n\f]++|\\.)*+'?"""
_TOKEN = re.compile(
    rf"""(?P<text> [^;{{}}()\[\]"'\\/]*+ )
        (?: (?P<comment> /\*.*?(?:\*/|\Z) )
          | (?P<url> (?<=url)(?<![\w-]url)\(\s*+(?: (?:{_STRING})\s*+\) | (?!["'])(?:[^)\\]++|\\.)*+\)? ) )
          | (?P<mark> {_STRING} | \\. | . | \Z ) )""",
    re.S | re.X | re.I,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MARKS = b";{}()[]\"'\\/"


def cost_of_cutting(source: str) -> int:
    """In steps of the budget."""
    data = source.encode()
    return len(source) // 64 + len(data) - len(data.translate(None, _MARKS))


def pieces(source: str) -> Iterator[tuple[str, str]]:
    """Each stretch of text with the `;`, `{` or `}` that ends it. Comments and addresses are left out."""
    piece, brackets = "", list[str]()
    for text, comment, url, mark in _TOKEN.findall(source):
        piece += text if piece else text.lstrip()
        if brackets and mark == brackets[-1]:
            brackets.pop()
        elif mark in ("(", "[") or (brackets and mark == "{"):
            brackets.append(_CLOSERS[mark])
        elif not brackets and mark in (";", "{", "}"):
            yield piece.strip(), mark
            piece = ""
            continue
        # A comment parts two words, but does not stand for a space.
        piece += "(x)" if url else "/**/" if comment and piece else mark
    yield piece.strip(), ";"


def matters(declaration: str) -> bool:
    """Whether the property may be one that is read, or a custom one."""
    name = declaration.partition(":")[0].rstrip().lower()
    return name in PROPERTIES or name.startswith("--") or "\\" in name or "/" in name


def inline_declarations(style: str) -> tuple[str, ...]:
    """The declarations that matter in a `style` attribute."""
    found, depth, whole = [], 0, True
    for piece, end in pieces(style):
        if end == ";" and whole and not depth and matters(piece):
            found.append(piece)
        depth = max(depth + (end == "{") - (end == "}"), 0)
        whole = end == ";"
    return tuple(found)
