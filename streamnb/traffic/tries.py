"""A sender who is stopped can pad the text until it passes. So adding to spam does not lower its score."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from streamnb.data.durations import HOUR
from streamnb.features import kinds

PERIOD = HOUR
"""How long after the first try a padded one keeps its score."""
FEWEST, MOST = 5, 400
"""How many words, pairs of words and hosts a first try must have. Fewer may recur by chance, and a longer
text is hard to outweigh."""
MAX_SENDERS = 5000
_WORDING = 1 << kinds.WORD | 1 << kinds.PAIR | 1 << kinds.HOST | 1 << kinds.SUBJECT


class _Try(NamedTuple):
    wording: kinds.Features
    score: float
    time: int


class Tries:
    """Each sender's last text that read as spam. Use it only while holding the layers."""

    def __init__(self) -> None:
        self.last: OrderedDict[Hashable, _Try] = OrderedDict()

    def lift(self, sender: Hashable, features: kinds.Features, score: float, time: int) -> float:
        """What to add to the score of a message."""
        wording = features[_WORDING >> (features & kinds.KIND) & 1 != 0]
        last = self.last.get(sender)
        if (
            last
            and last.score > score
            and len(wording) > len(last.wording)
            and abs(time - last.time) < PERIOD
            and set(last.wording.tolist()) <= set(wording.tolist())
        ):
            return last.score - score
        if score > 0 and FEWEST <= len(wording) <= MOST:
            self.last[sender] = _Try(wording, score, time)
            if len(self.last) > MAX_SENDERS:
                self.last.popitem(last=False)
        return 0.0
