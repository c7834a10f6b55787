"""Find waves without labels: bursts of new text from senders that have no record.

Times are compared only between the copies of one text. So a replay gives the same answers, and a message
from the far future disturbs nothing.
"""

import hashlib
from collections import OrderedDict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from streamnb.data.answers import Wave
from streamnb.data.durations import MINUTE
from streamnb.features.nearby import Index
from streamnb.features.sketch import SKETCH_BYTES, Sketches, as_sketches, best_likeness
from streamnb.storage.wave_rows import MAX_WAVES, PAUSE, Name, WaveRow

WINDOW = 10 * MINUTE
SENDERS, FLOOD = 5, 8
"""A wave begins with copies from this many strangers within the window, or with this many from fewer."""
ALIKE = 0.5
"""The likeness from which two posts count as copies."""
SUDDEN = 5
"""A text is new if its latest copies came this many times as fast as members have been using it."""
_HEAD_START = 500
"""A new process counts as if it had seen so many other messages, or nothing could be sudden at first."""
_COMPARED = 2**16
"""A message is compared with up to this many before it, and at least half as many."""
_SAMPLE, _SAME = 16, 0.8
"""A burst keeps the sketches of this many copies, each less like the others than this."""
_LATEST = 32
_COUNTED_SENDERS = 50_000
"""A sender that comes back after more than this many others may count as a new one."""


class _Latest:
    """A set that forgets what has not been added for long."""

    def __init__(self) -> None:
        self._newer: set[int] = set()
        self._older: set[int] = set()

    def __contains__(self, key: int) -> bool:
        return key in self._newer or key in self._older

    def add(self, key: int) -> None:
        if len(self._newer) >= _COUNTED_SENDERS:
            self._newer, self._older = set(), self._newer
        self._newer.add(key)


class Post(msgspec.Struct, gc=False):
    """What waves need to know of a message that has a sender, besides its sketch."""

    name: Name
    sent: int
    account: int
    words: int
    known: bool
    """Its sender has a good record, or is authenticated. The others are strangers."""
    member: bool = False
    """Its sender is known, or has at least posted before, outside any wave."""
    common: bool = False
    """Known senders have been posting its text for long."""
    number: int = 0
    """Its place in the traffic."""


@dataclass(slots=True)
class Burst:
    """Near-copies of one text, which may become a wave."""

    sample: bytes
    latest: dict[tuple[str, str | None], Post]
    """By id and tenant, oldest first."""
    id: str | None = None
    sent: int = 0
    """When the wave's latest copy was sent."""
    key: str = ""
    """The first id that the wave had in this process. `rename` does not change it."""
    copies: int = 0
    senders: int = 0
    usual: int = 0
    """How many copies members have posted while it was no wave, or newcomers who then became members."""
    regulars: frozenset[int] = frozenset()
    """The first few known senders among them."""
    founders: Sequence[Name] = ()
    """The copies that came before it was a wave, until that is saved."""
    successor: "Burst | None" = None
    """The adopted wave of the same text, which takes its copies from now on."""

    def row(self) -> WaveRow:
        return WaveRow(self.id or "", self.copies, self.senders, self.sample, self.sent)

    def is_new(self, now: int) -> bool:
        """Greetings come from strangers too, but members use them at about the same rate."""
        posts = self.latest.values()
        used, span = max(self.usual, sum(post.member for post in posts)), now - next(iter(posts)).number
        return SUDDEN * used * span < len(posts) * now


class Waves:
    """Only one thread at a time may call `see` or `rename`."""

    def __init__(self, known: Iterable[WaveRow] = ()) -> None:
        self._index = Index()
        self._copies: list[Post | Burst] = []
        """For each row of the index, its post, or the burst that it has joined."""
        self.bursts: OrderedDict[str, Burst] = OrderedDict()
        """The latest waves, by id."""
        self._seen = _HEAD_START
        self._adopted = deque(known, MAX_WAVES)
        self._senders, self._members = _Latest(), _Latest()

    def adopt(self, wave: WaveRow) -> None:
        """Go on with a wave that another process, or an earlier run, has seen."""
        self._adopted.append(wave)

    def rename(self, old: str, new: str) -> None:
        burst = self.bursts.pop(old)
        burst.id = new
        self._keep(new, burst)

    def see(self, posts: Sequence[Post], sketches: Sketches) -> list[Wave | None]:
        """The wave that each is part of."""
        while self._adopted:
            self._take_over(self._adopted.popleft())
        waves: list[Wave | None] = [None] * len(posts)
        for index, near in enumerate(self._nearest(sketches) if posts else ()):
            post = posts[index]
            post.number = self._seen = self._seen + 1
            post.member = post.known or post.account in self._members
            burst = self._joined(near, sketches[index].tobytes()) if near >= 0 else None
            self._copies.append(burst or post)
            if burst and self._count(burst, post):
                waves[index] = Wave(burst.id or "", burst.copies, burst.senders)
                continue
            self._members.add(post.account)
            if burst:
                post.common = len(burst.regulars) >= SENDERS and not burst.is_new(post.number)
                burst.usual += post.member
                if post.known and len(burst.regulars) < SENDERS:
                    burst.regulars |= {post.account}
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
        burst.sample, burst.sent, burst.successor = wave.sample, wave.sent, None
        for near in self._nearest(np.array(as_sketches(wave.sample))):
            if near >= 0 and isinstance(own := self._copies[near], Burst) and own is not burst:
                own.successor = burst
            self._copies.append(burst)
        self._keep(wave.id, burst)

    def _joined(self, near: int, sketch: bytes) -> Burst | None:
        """A copy must be like one of the sample, or a chain of small edits could lead anywhere."""
        burst = self._copies[near]
        if isinstance(burst, Post):
            first = self._index.rows[near].tobytes()[:SKETCH_BYTES]
            burst = self._copies[near] = Burst(first, {burst.name[:2]: burst}, usual=burst.member)
        burst = burst.successor or burst
        share = best_likeness(sketch, burst.sample)
        if share < ALIKE:
            return None
        if share < _SAME and len(burst.sample) < _SAMPLE * SKETCH_BYTES:
            burst.sample += sketch
        return burst

    def _count(self, burst: Burst, post: Post) -> bool:
        """Returns whether the post is part of a wave. A second delivery of one counts once."""
        latest = burst.latest
        new = [] if latest.pop(post.name[:2], None) else [post]
        latest[post.name[:2]] = post
        if len(latest) > _LATEST:
            old = latest.pop(next(iter(latest)))
            burst.usual += not old.member and old.account in self._members
        if post.known or not burst.is_new(post.number):
            return False
        if burst.id is None or abs(burst.sent - post.sent) > PAUSE:
            new = _founders([other for other in latest.values() if abs(other.sent - post.sent) <= WINDOW])
            if not new:
                return False
            if burst.id and burst.id in self.bursts:  # the wave that has ended may not be saved yet
                self.bursts[burst.id] = replace(burst)
            burst.id = burst.key = hashlib.blake2b(msgspec.json.encode(post.name), digest_size=8).hexdigest()
            burst.copies = burst.senders = 0
            burst.founders = [other.name for other in new]
        burst.sent = post.sent
        for other in new:
            burst.copies += 1
            burst.senders += (sender := hash((burst.key, other.account))) not in self._senders
            self._senders.add(sender)
        self._keep(burst.id or "", burst)
        return True

    def _keep(self, id: str, burst: Burst) -> None:
        self.bursts[id] = burst
        self.bursts.move_to_end(id)
        if len(self.bursts) > MAX_WAVES:
            self.bursts.popitem(last=False)


def _founders(posts: Sequence[Post]) -> list[Post]:
    """Those of a window's posts that begin a wave, if they do. Strangers who join in with regulars do not."""
    strangers = [post for post in posts if not post.known]
    # A first one that lacks what all the others say may be the good text that they borrowed.
    if len(strangers) > 1 and strangers[0].words + 1 < min(post.words for post in strangers[1:]):
        del strangers[0]
    many = len(strangers) >= FLOOD or len({post.account for post in strangers}) >= SENDERS
    return strangers if many and 2 * len(strangers) > len(posts) else []
