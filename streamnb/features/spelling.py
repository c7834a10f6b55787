"""Undo two ways of respelling words in folded text: `w i n  c a s h` and `fr33 m0n3y`.

A stand-in is a digit or a symbol in the place of a letter. A word is clear if it can hardly be anything but
a respelled word, and mixed if it merely consists of letters and stand-ins.
"""

import numpy as np
from numpy.typing import NDArray

from streamnb.features.direction import Places
from streamnb.jit.decorators import int64, loop, step
from streamnb.text import characters as c

_SPELLS = c.WORD | c.IDEOGRAPH
_ALPHABETIC = c.LATIN | c.CYRILLIC

_SPACED_RUN = 4
"""So many single characters in a row show that a text is spaced out. Honest text has three: `U.S.A.`"""
_LONGEST_GAP = 3
"""The characters between two spaced letters, with blanks counted as one: ` - `."""
_COUNT, _CLEAR_ONLY, _ALL = range(3)
"""The modes of `_visit_words`: respell no word, only the clear ones, or all that have stand-ins."""


def _stand_ins(*pairs: str) -> NDArray[np.int64]:
    letters = np.zeros(128, np.int64)
    for stand_in, letter in map(tuple, pairs):
        letters[ord(stand_in)] = ord(letter)
    return letters


_LATIN_FOR = _stand_ins("0o", "1i", "3e", "4a", "5s", "6g", "7t", "8b", "9g", "@a", "$s", "!i", "|l", "+t")
_CYRILLIC_FOR = _stand_ins("0о", "3з", "4ч", "6б", "@а")
_CLEAR = _stand_ins("0o", "1i", "3e", "4a", "5s", "7t", "@a", "$s")
"""The stand-ins that give a word away by themselves. The others also occur in `l8r` and `hi!how`."""


@loop
def join_spaced(chars: c.Entries, places: Places) -> int:
    """If the text has a spaced-out word, close each such gap between single characters.

    Returns the new length. Gaps of another width or kind stay, since they part the words.
    """
    start = _spaced_word(chars, places)
    if start < 0:
        return len(chars)
    size = _gap_size(chars, start + 1)
    gap = _gap(chars, places, start + 1, size)
    n = i = before = 0
    while i < len(chars):
        entry, place, following = chars[i], places[i], i + 1 + size
        joins = (
            following < len(chars)
            and not (entry | chars[following]) & c.SPACE
            and not before & _SPELLS
            and not (following + 1 < len(chars) and chars[following + 1] & _SPELLS)
            and _gap(chars, places, i + 1, size) == gap
        )
        chars[n], places[n] = entry | c.RESPELLED * joins, place
        n += 1
        i, before = (following, 0) if joins else (i + 1, entry)
    return n


@loop
def _spaced_word(chars: c.Entries, places: Places) -> int:
    """Where the first run of single characters with like gaps starts, or -1."""
    # A bit for each of the latest characters: whether it is a letter or a digit. The three patterns are
    # four single ones, with gaps of one, two and three characters.
    recent = 0
    for i in range(len(chars) + 1):
        recent = (recent << 1 | (i < len(chars) and chars[np.uint64(i)] & _SPELLS != 0)) & 0x7FFF
        if (recent & 0x1FF == 0b010101010) | (recent & 0xFFF == 0b010010010010) | (recent == 0x2222):
            size = 1 if recent & 0b1000 else 2 if recent & 0b10000 else _LONGEST_GAP
            start = i - 1 - (_SPACED_RUN - 1) * (size + 1)
            gap = _gap(chars, places, start + 1, size)
            alike = digits = 0
            for at in range(start, i - 1, size + 1):
                alike += _gap(chars, places, at + 1, size) == gap
                digits += chars[at] & c.DIGIT != 0
            if alike == _SPACED_RUN - 1 and not digits:
                return start
    return -1


@step
def _gap_size(chars: c.Entries, start: int) -> int:
    end = start
    while not chars[end] & _SPELLS:
        end += 1
    return end - start


@loop
def _gap(chars: c.Entries, places: Places, start: int, size: int) -> int:
    """A number that like gaps share: from their width as written, and their blanks. -1 if it is no gap."""
    gap = int64(places[start + size] - places[start - 1])
    for i in range(start, start + size):
        if chars[i] & _SPELLS:
            return -1
        gap = 2 * gap + (chars[i] & c.SPACE != 0)
    return gap


@loop
def undo_leet(chars: c.Entries) -> None:
    """Write letters for the digits and symbols that stand in for them.

    In ordinary text only a word with a stand-in among its letters changes, so `mp3` and `£100` stay, and
    no link or address does: `paypa1.com` is not `paypal.com`. But if over a quarter of the words are mixed,
    all of those change. With just one clear word, that takes over half.
    """
    if _has_clear_word(chars):
        words, mixed, clear = _visit_words(chars, _COUNT)
        throughout = mixed > 1 and mixed * min(clear, 2) * 2 > words
        _visit_words(chars, _ALL if throughout else _CLEAR_ONLY)


@step
def _ascii(entry: int) -> np.uint64:
    return np.uint64(min(entry & c.CODE, 127))


@loop
def _has_clear_word(chars: c.Entries) -> bool:
    """Only tokens with a stand-in after a letter are looked at, which skips most of a text."""
    end = 0
    for i in range(1, len(chars)):
        # The product makes one branch, which is seldom taken. Two would often be mispredicted.
        if _CLEAR[_ascii(chars[np.uint64(i)])] * (chars[np.uint64(i - 1)] & _ALPHABETIC) and i >= end:
            start = i
            while start and not chars[start - 1] & c.SPACE:
                start -= 1
            end, in_link = _token(chars, start)
            if not in_link and _visit_words(chars[start:end], _COUNT)[2]:
                return True
    return False


@loop
def _visit_words(chars: c.Entries, mode: int) -> tuple[int, int, int]:
    """Count the words, those that mix letters and stand-ins, and the clear ones. Respell as `mode` says."""
    words = mixed = clear = start = token_end = 0
    in_link = False
    one_is_l = mode == _ALL and _holds(chars, ord("i")) and not _holds(chars, ord("l"))
    while start < len(chars):
        if start >= token_end:
            token_end, in_link = _token(chars, start)
        end = start
        while end < token_end and (chars[end] & c.WORD or _LATIN_FOR[_ascii(chars[end])]):
            end += 1
        word, start = chars[start:end], end + 1
        while len(word) and word[-1] & c.CODE in (ord("!"), ord("+")):
            word = word[:-1]
        if len(word) and (mode == _ALL or not in_link):
            is_mixed, is_clear = _judge(word)
            words, mixed, clear = words + 1, mixed + is_mixed, clear + is_clear
            a_or_i = len(word) == 1 and word[0] & c.CODE in (ord("4"), ord("@"), ord("1"))
            if (mode == _ALL and (is_mixed or a_or_i)) or (mode == _CLEAR_ONLY and is_clear):
                _respell(word, one_is_l)
    return words, mixed, clear


@loop
def _holds(chars: c.Entries, code: int) -> bool:
    count = 0
    for entry in chars:
        count += entry & c.CODE == code
    return count > 0


@loop
def _token(chars: c.Entries, start: int) -> tuple[int, bool]:
    """Where the next blank is, and whether a dot or slash before it joins the parts of a link or address."""
    end, in_link = start, False
    while end < len(chars) and not chars[end] & c.SPACE:
        in_link |= (
            end > start and chars[end] & c.LATIN != 0 and chars[end - 1] & c.CODE in (ord("."), ord("/"))
        )
        end += 1
    return end, in_link


@loop
def _judge(word: c.Entries) -> tuple[bool, bool]:
    """Whether a word is mixed, and whether it is clear.

    A clear word has three letters or more, with stand-ins between them. A code such as `box334sk8` or
    `kLd3Y` differs by a longer number, other digits, or capitals here and there.
    """
    letters = inner = run = cases = 0
    like_a_word = True
    for entry in word:
        if entry & _ALPHABETIC:
            inner += letters > 0 and run > 0
            cases |= entry if letters else 0
            letters, run = letters + 1, 0
        elif _LATIN_FOR[_ascii(entry)]:
            run += 1
            like_a_word &= run <= 2 and _CLEAR[_ascii(entry)] != 0
        else:
            return False, False
    like_a_word &= not (cases & c.UPPER and cases & c.LOWER)
    return 0 < letters < len(word), like_a_word and inner > 0 and letters >= 3


@loop
def _respell(word: c.Entries, one_is_l: bool) -> None:
    flags = 0
    for entry in word:
        flags |= entry
    case = c.UPPER if flags & c.UPPER and not flags & c.LOWER else c.LOWER
    script = c.LETTER | c.CYRILLIC if flags & c.CYRILLIC else c.LATIN
    before = 0
    for i in range(len(word)):
        code = word[i] & c.CODE
        letter = (_CYRILLIC_FOR if flags & c.CYRILLIC else _LATIN_FOR)[_ascii(code)]
        if letter == ord("i"):
            after = word[i + 1] & c.CODE if i + 1 < len(word) else 0
            # Few words have two i's in a row.
            if one_is_l or before in (code, letter) or after in (code, letter):
                letter = ord("l")
        if letter:
            word[i] = letter | script | case | c.RESPELLED | c.NOT_BASE64
        before = code
