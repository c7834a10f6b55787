"""Find bursts of near-copies in the traffic, without labels.

Times are compared only between the copies of one text. So a replay gives the same answers, and a message
from the far future disturbs nothing.
"""

import hashlib
import re
import unicodedata
from collections import OrderedDict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from streamnb.document import Document
from streamnb.features.nearby import Index
from streamnb.features.sketch import SKETCH_BYTES, Sketches, as_sketches, best_likeness
from streamnb.message import LONG_CHARS, Message, outline
from streamnb.records import Wave
from streamnb.storage.waves import MAX_WAVES, Name, WaveRow
from streamnb.text.reading import links_of, read_one
from streamnb.text.senders import domain_of, sender_key

WINDOW = 10 * 60_000
SENDERS, FLOOD = 5, 8
"""A wave begins with copies from this many senders within the window, or with this many from one."""
PAUSE = 30 * 60_000
"""It ends when no copy has come for this long."""
ALIKE, LONG_ALIKE = 0.5, 0.7
"""The likeness of copies. Long texts need more: the replies in a thread share what they quote."""
_COMPARED = 2**16
"""A message is compared with up to this many before it, and at least half as many."""
_FEWEST_WORDS, _FEWEST_LETTERS, _WIDE_LETTER = 6, 30, 2.5
"""A text with less, and with no link or number to call, is taken for a greeting or a cheer."""
_SAMPLE, _SAME = 16, 0.8
"""A burst keeps the sketches of this many copies, each less like the others than this."""
_LATEST = 32
_COUNTED_SENDERS = 50_000
"""Of all waves together. A sender that comes back after more than this many others may count as a new one."""
_PHONE_NUMBER = re.compile(r"(?:\d[ -]?){7}")


class _Copy(msgspec.Struct, gc=False):
    sent: int
    sender: int
    name: Name


@dataclass(slots=True)
class Burst:
    """Near-copies of one text, which may become a wave."""

    sample: bytes
    latest: dict[tuple[str, str | None], _Copy]
    """By id and tenant, oldest first."""
    id: str | None = None
    sent: int = 0
    """When the wave's latest copy was sent."""
    key: str = ""
    """The id with which it began here, which a renaming leaves as it is."""
    copies: int = 0
    senders: int = 0
    founders: Sequence[Name] = ()
    """The copies that came before it was a wave, until that is saved."""
    heir: "Burst | None" = None
    """The adopted wave of the same text, which takes its copies from now on."""

    def row(self) -> WaveRow:
        return WaveRow(self.id or "", self.copies, self.senders, self.sample, self.sent)


class Waves:
    """Only one thread at a time may call `see` or `rename`."""

    def __init__(self, known: Iterable[WaveRow] = ()) -> None:
        self._index = Index()
        self._copies: list[_Copy | Burst] = []
        """What each row of the index is."""
        self.bursts: OrderedDict[str, Burst] = OrderedDict()
        """The latest waves, by id."""
        self._adopted = deque(known, MAX_WAVES)
        self._senders: set[int] = set()
        self._earlier_senders: set[int] = set()

    def adopt(self, wave: WaveRow) -> None:
        """Go on with a wave that another process, or an earlier run, has seen."""
        self._adopted.append(wave)

    def rename(self, old: str, new: str) -> None:
        burst = self.bursts.pop(old)
        burst.id = new
        self._keep(new, burst)

    def see(self, messages: Sequence[Message], sketches: Sketches, now: int) -> dict[int, Wave]:
        """The waves that messages are part of, by index. Without a sender, a message is in none."""
        indexes = [index for index, message in enumerate(messages) if message.document.sender]
        if not indexes:
            return {}
        while self._adopted:
            self._take_over(self._adopted.popleft())
        waves = {}
        for index, near in zip(indexes, self._nearest(sketches[indexes]), strict=True):
            m = messages[index]
            sender = hash(sender_key(m.document.sender))
            copy = _Copy(now if m.sent is None else m.sent, sender, (m.id, m.tenant, m.version))
            burst = (
                self._joined(near, m.document, m.sketch or sketches[index].tobytes()) if near >= 0 else None
            )
            self._copies.append(burst or copy)
            if burst and self._count(burst, copy, m.document):
                waves[index] = Wave(burst.id or "", burst.copies, burst.senders)
        return waves

    def _nearest(self, sketches: Sketches) -> list[int]:
        """Add rows, and return for each the most alike earlier one, or -1."""
        if len(self._copies) >= _COMPARED:
            self._index.replace(self._index.rows[-_COMPARED // 2 :].copy())
            del self._copies[: -_COMPARED // 2]
        self._index.add(sketches)
        rows: list[int] = self._index.closest(sketches, ALIKE, latest=True).tolist()
        return rows

    def _take_over(self, wave: WaveRow) -> None:
        burst = self.bursts.get(wave.id) or Burst(b"", {}, wave.id, key=wave.id)
        burst.copies, burst.senders = max(burst.copies, wave.copies), max(burst.senders, wave.senders)
        burst.sample, burst.sent, burst.heir = wave.sample, wave.sent, None
        for near in self._nearest(np.array(as_sketches(wave.sample))):
            if near >= 0 and isinstance(own := self._copies[near], Burst) and own is not burst:
                own.heir = burst
            self._copies.append(burst)
        self._keep(wave.id, burst)

    def _joined(self, near: int, document: Document, sketch: bytes) -> Burst | None:
        """A copy must be like one of the sample, or a chain of small edits could lead anywhere."""
        burst = self._copies[near]
        if isinstance(burst, _Copy):
            first = self._index.rows[near].tobytes()[:SKETCH_BYTES]
            burst = self._copies[near] = Burst(first, {burst.name[:2]: burst})
        burst = burst.heir or burst
        share = best_likeness(sketch, burst.sample)
        if share < (LONG_ALIKE if len(document.text) > LONG_CHARS else ALIKE):
            return None
        if share < _SAME and len(burst.sample) < _SAMPLE * SKETCH_BYTES:
            burst.sample += sketch
        return burst

    def _count(self, burst: Burst, copy: _Copy, document: Document) -> bool:
        """Returns whether the copy is part of a wave. A second delivery of one counts once."""
        latest = burst.latest
        new = [] if latest.pop(copy.name[:2], None) else [copy]
        latest[copy.name[:2]] = copy
        if len(latest) > _LATEST:
            del latest[next(iter(latest))]
        if burst.id is None or abs(burst.sent - copy.sent) > PAUSE:
            start, end = copy.sent - WINDOW, copy.sent + WINDOW
            new = [other for other in latest.values() if start <= other.sent <= end]
            if not _is_wave(new, document):
                return False
            if burst.id and burst.id in self.bursts:  # the wave that has ended may not be saved yet
                self.bursts[burst.id] = replace(burst)
            burst.id = burst.key = hashlib.blake2b(msgspec.json.encode(copy.name), digest_size=8).hexdigest()
            burst.copies = burst.senders = 0
            burst.founders = [other.name for other in new]
        burst.sent = copy.sent
        for other in new:
            burst.copies += 1
            burst.senders += self._is_new(hash((burst.key, other.sender)))
        self._keep(burst.id or "", burst)
        return True

    def _is_new(self, sender: int) -> bool:
        new = sender not in self._senders and sender not in self._earlier_senders
        if len(self._senders) >= _COUNTED_SENDERS:
            self._senders, self._earlier_senders = set(), self._senders
        self._senders.add(sender)
        return new

    def _keep(self, id: str, burst: Burst) -> None:
        self.bursts[id] = burst
        self.bursts.move_to_end(id)
        if len(self.bursts) > MAX_WAVES:
            self.bursts.popitem(last=False)


def _is_wave(copies: Sequence[_Copy], document: Document) -> bool:
    """The last of the copies is that of the document."""
    if len(copies) < min(SENDERS, FLOOD):
        return False
    if len({copy.sender for copy in copies}) < SENDERS:
        last = copies[-1]
        # One mail address that writes the same to many is a newsletter, unless all goes to one mailbox.
        if last.name[1] is None and "." in domain_of(document.sender):
            return False
        if sum((copy.sender, copy.name[1]) == (last.sender, last.name[1]) for copy in copies) < FLOOD:
            return False
    return _says_something(document)


def _says_something(document: Document) -> bool:
    document = outline(document)
    prose = read_one(document)
    text = unicodedata.normalize("NFKC", f"{document.subject} {prose.own} {prose.quoted}").lower()
    if links_of(document, prose) or document.attachments or _PHONE_NUMBER.search(text):
        return True
    words = {word if word.isalnum() else "".join(filter(_is_in_word, word)) for word in text.split()} - {""}
    letters = "".join(words)
    if len(words) >= _FEWEST_WORDS and len(letters) >= _FEWEST_LETTERS:
        return True
    # In scripts without spaces, a few letters make a word, and a cheer is one of them repeated.
    return not letters.isascii() and _WIDE_LETTER * sum(map(_is_unspaced, set(letters))) >= _FEWEST_LETTERS


def _is_in_word(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN"


def _is_unspaced(char: str) -> bool:
    return unicodedata.east_asian_width(char) == "W" or "\u0e00" <= char <= "\u109f"
