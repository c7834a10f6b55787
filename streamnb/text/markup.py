"""Read the markup of chats and forums: Markdown, BBCode, HTML, and Slack's and Discord's own.

Nobody says which of them a service shows as markup and which as text. So whatever is taken out and could
carry a message is kept in `Prose.untrusted`. Patterns use no character class that changes with Unicode.
"""

import html
import re
import string
from collections.abc import Sequence
from functools import cache, lru_cache, partial

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.jit.decorators import Codes, kernel, loop
from streamnb.text.characters import GONE
from streamnb.text.links import Written

TAGS, MENTIONS, EMPHASIS, QUOTED_LINES = 1, 2, 4, 8
"""The kinds of markup, as bits."""
_CLUES = {
    TAGS: r"[<\[][a-z/!]|&[a-z#]|\]\(",
    MENTIONS: r"@[^ ]|<[#!:]|:[a-z0-9+-]|u/",
    EMPHASIS: r"[*_~`|][a-z0-9.<\[&\x7f]|\\\.",
    QUOTED_LINES: r"\n[>&]",
}
"""Two characters that each kind has, a line's indentation aside. Most texts have none, and are spared the
patterns below. Those begin with the set of their first characters, since `re` can skip quickly to such."""

_LONGEST_WORD = 20
"""In a longer run of letters and marks, the marks more likely stand for blanks."""

_BREAKING = "aside|blockquote|br|center|code|div|h[1-6]|hr|li|list|mx-reply|ol|p|pre|q|quote|t[dhr]|table|ul"
_INLINE = """a|abbr|b|bd[io]|big|cite|color|del|em|email|font|i|img|ins|kbd|mark|s|size|small|span|spoiler
    |strike|strong|su[bp]|tg-[a-z]++|tt|u|url|user|wbr"""
_NAME = f"(?: {_BREAKING} | {_INLINE} )"
_VALUE = r"""= (?: "[^"<>]*+" | '[^'<>]*+' | [^\s<>\[\]]*+ )"""
_TAG = re.compile(
    rf"""[<\[\]&] (?:
         (?<=&) (?P<entity> \#?\w{{1,31}}+; )
       | (?<=[<\[]) /? (?P<name>{_NAME}) (?::[0-9a-f]++)?+
           (?P<attributes> (?:{_VALUE})?+ (?: \s++[\w:-]++{_VALUE} )*+ ) \s*+/? (?: > | \](?!\() )
       | (?<=<) (?P<empty> (?P<any>[\w:-]++) (?:\s[^<>]*+)? )></(?P=any)>
       | (?<=<) !-- (?P<comment>[^<]*?) -->
       | (?<=\[) (?=[^\[\]]*+\]\([^\s()]*+\))
       | (?<=\]) \( (?P<target>[^\s()]*+) \) )""",
    re.I | re.X | re.A,
)
_NO_WORDING = re.compile(
    r"""(?<![\w-]) (?:href|src|rel|class|style|target) = (?=["'])
      | https?://[\w.-]++ (?:[/?&=;#]++ (?:[a-z0-9]++|[\w-]*?\d[\w-]*+) (?![\w-]))*+""",
    re.I | re.X | re.A,
)
"""The usual parts of a tag: the names of attributes, and a link as far as it has no phrase in it."""
_BREAKS = re.compile(_BREAKING, re.I).fullmatch

_LETTERS = rf"a-z0-9\u00c0-\u052f{GONE}"
_HANDLE = rf"[{_LETTERS}_](?:[.-]?[{_LETTERS}_]){{0,63}}+"
_MENTION = re.compile(
    rf"""[<@/uU:] (?i:
         (?<=<) (?: (?:@[!&]?|\#|t:|!subteam\^) [A-Z]?+\d\w*+ (?::\w)? | !(?:here|channel|everyone) )
           (?:\|(?P<shown>[^<>]*+))? >
       | (?<=<) a?: (?P<emoji>\w++) :\d++>
       | (?<![{_LETTERS[:-1]}_./@].) (?:
           (?P<handle> (?<=@) (?!\d) {_HANDLE} (?:[@:]{_HANDLE})?
                     | (?<=@) [\u3040-\u9fff\uac00-\ud7a3]{{2,12}}+ (?=[\s:：]|$)
                     | (?: (?<=/)u | (?<=u) ) / [\w-]{{3,20}}+ (?![\w+/=]) )
         | (?<=:) (?P<code>[\w+-]{{2,32}}+):(?!\w) ) )""",
    re.X | re.A,
)
_LETTER = r"[^\0-\-/:-@\[-`{-\x7f]"
_MARKS = "*_~`|"
_EMPHASISED = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?:(?:[{_MARKS}]++|\\(?=\.)){_LETTER}++)++")
"""A dot counts as a letter, so that a host is joined too. Markdown may escape it."""
_WITHOUT_MARKS = str.maketrans(dict.fromkeys(f"{_MARKS}\\", GONE))

# Slack sends `>` as `&gt;`. After a text's first line, Discord's `>>>` quotes all the rest, but in a
# thread of mail it is one of several depths.
_QUOTED_LINE = r" {0,3}+(?:>|&gt;)(?![!_.:<]).*+"
_QUOTED_LINES = re.compile(rf"\n(?:(?<!\A\n)>>> (?:.*+\n(?!>))++.*+\Z|{_QUOTED_LINE}(?:\n{_QUOTED_LINE})*+)")
_QUOTE_TAG = re.compile(
    r"""<(/?)(?:blockquote|q) (?:\s[^<>]*+)? >
      | \[(/?)quote (?:[\s=:] (?:"[^"]{0,100}+"|[^\[\]]){0,300}+)? \]""",
    re.I | re.X | re.A,
)
_NO_WORDS = f"{string.whitespace}{string.punctuation}{GONE}"


class Prose(msgspec.Struct, gc=False):
    """A text as it is meant. `own` and `quoted` keep the offsets of the original."""

    own: str
    """The author's words."""
    quoted: str = ""
    """The words that they quote. A text that is all quotation is its author's own."""
    untrusted: Sequence[str] = ()
    """Mentions, names of emoji, and what tags hold. They are no part of the wording."""
    tags: str = ""
    """The tags, and the targets of Markdown's links."""
    links: Sequence[Written] = ()
    """The links of the subject and the text. `prose.py` fills in this field and the next."""
    quoted_links: Sequence[Written] = ()
    """The links whose host is only in a quotation. They are not among `links`."""


def clues_in(codes: Codes, starts: NDArray[np.int64]) -> list[tuple[int, int]]:
    """The index of each text that is `laid_out` and may have markup, and the kinds that it may have."""
    return _clues_in(codes, starts, _clue_table())


@cache
def _clue_table() -> NDArray[np.uint8]:
    """By a character and the next. The last of ASCII stands for all beyond it."""
    pairs = "".join(chr(one) + chr(other) for one in range(128) for other in range(128))
    table = np.zeros(128 * 128, np.uint8)
    for kind, clue in _CLUES.items():
        starts = [found.start() for found in re.finditer(f"(?={clue})", pairs, re.I | re.A)]
        table[[start // 2 for start in starts if start % 2 == 0]] |= kind
    return table


@kernel
def _clues_in(codes: Codes, starts: NDArray[np.int64], table: NDArray[np.uint8]) -> list[tuple[int, int]]:
    found = []
    for index in range(len(starts) - 1):
        kinds = _kinds_in(codes[starts[index] : starts[index + 1]], table)
        if kinds:
            found.append((index, kinds))
    return found


@loop
def _kinds_in(text: Codes, table: NDArray[np.uint8]) -> int:
    kinds, before = 0, ord("\n")
    for code in text:
        kinds |= table[np.uint64(before << 7 | min(code, 127))]
        before = before if (before == ord("\n")) & (code == ord(" ")) else min(code, 127)
    return kinds


def unmarked(text: str, kinds: int) -> Prose:
    """The text without these kinds of markup."""
    untrusted: list[str] = []
    tags: list[str] = []
    plain = _TAG.sub(partial(_without_tag, untrusted, tags), text) if kinds & TAGS else text
    plain = _MENTION.sub(partial(_without_mention, untrusted), plain) if kinds & MENTIONS else plain
    plain = _EMPHASISED.sub(_as_one_word, plain) if kinds & EMPHASIS else plain
    quotes = _quoted_blocks(text) if tags else []
    if kinds & QUOTED_LINES:
        quotes += [(found.start(), found.end() - 1) for found in _QUOTED_LINES.finditer(f"\n{text}")]
    own, quoted = _own_and_quoted(plain, quotes) if quotes else (plain, "")
    return Prose(own, quoted, untrusted, " ".join(tags))


def _without_tag(untrusted: list[str], tags: list[str], found: re.Match[str]) -> str:
    if found.lastgroup == "entity":
        return _character(found[0])
    tags.append(html.unescape(found[0]).replace("\\.", "."))
    inside = found.lastgroup and found[found.lastgroup]
    if inside and (words := _NO_WORDING.sub(" ", html.unescape(inside)).strip("\"'= ")):
        untrusted.append(words)
    return (" " if _BREAKS(found["name"] or "") else GONE) * len(found[0])


@lru_cache(maxsize=256)
def _character(entity: str) -> str:
    return html.unescape(entity).ljust(len(entity), GONE)


def _without_mention(untrusted: list[str], found: re.Match[str]) -> str:
    group = found.lastgroup
    if name := found[0] if group == "handle" else found[group] if group else "@":  # An id names nobody.
        untrusted.append(name)
    return " " * len(found[0])


def _as_one_word(found: re.Match[str]) -> str:
    """Join a word that marks have split.

    An odd underscore is the blank of a name, a single bar parts a table's cells, and `2*3` is no word.
    """
    written, word = found[0], found[0].translate(_WITHOUT_MARKS)
    letters = word.replace(GONE, "")
    is_two_words = (
        written.count("_") % 2 or "|" in written.replace("||", "") or not letters.strip("0123456789.")
    )
    return written if is_two_words or len(letters) > _LONGEST_WORD else word


def _quoted_blocks(text: str) -> list[tuple[int, int]]:
    """The start and end of each quotation in tags. They may nest. One that is never closed does not count."""
    spans, starts = [], []
    for tag in _QUOTE_TAG.finditer(text):
        if not (tag[1] or tag[2]):
            starts.append(tag.start())
        elif starts:
            spans.append((starts.pop(), tag.end()))
    return spans


def _own_and_quoted(text: str, quotes: list[tuple[int, int]]) -> tuple[str, str]:
    own: list[str] = []
    quoted: list[str] = []
    at = 0
    for start, end in sorted(quotes):
        start, end = max(start, at), max(end, at)
        own += text[at:start], " " * (end - start)
        quoted += " " * (start - at), text[start:end]
        at = end
    words = "".join(own) + text[at:]
    return (words, "".join(quoted)) if words.strip(_NO_WORDS) else (text, "")
