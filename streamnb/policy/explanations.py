"""Why a message got its verdict."""

import heapq
from collections.abc import Sequence

from streamnb.data.answers import Clue

MAX_CLUES = 15


def strongest(clues: Sequence[Clue], score: float) -> list[Clue]:
    """The strongest clues, and a last one for all else, so that together they make the score."""
    found = heapq.nlargest(MAX_CLUES, clues, key=lambda clue: max(abs(clue.contribution), abs(clue.tenant)))
    found = [clue for clue in found if clue.contribution]
    rest = Clue("everything else", "other", score - sum(clue.contribution for clue in found))
    rest.tenant = sum(clue.tenant for clue in clues) - sum(clue.tenant for clue in found)
    return [*found, rest]
