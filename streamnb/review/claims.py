"""Which moderator has which messages on show, so that no two are given the same one."""

import threading
from collections.abc import Sequence, Set

from streamnb.review.queue import Named

CLAIM_SECONDS = 60
"""A page renews its claim every few seconds. One that was closed or left loses it after this long."""
_MAX_DESKS = 1000


class Claims:
    """A desk is one open page, and holds one claim. Claims are hints, and a restart may drop them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, tuple[float, Set[Named]]] = {}
        """The end and the messages of each desk's claim, the oldest first."""

    def claim(self, desk: str, messages: Sequence[Set[Named]], now: float) -> set[Named]:
        """Replace the desk's claim with a message and its copies, unless another desk has that message.

        Each is a set, since a bare id may mean several. Returns all that other desks have.
        """
        with self._lock:
            others = list(self._held.items())[-_MAX_DESKS:]
            self._held = {name: held for name, held in others if name != desk and held[0] > now}
            taken = {named for _, held in self._held.values() for named in held}
            if messages and taken.isdisjoint(messages[0]):
                self._held[desk] = (
                    now + CLAIM_SECONDS,
                    {named for some in messages for named in some} - taken,
                )
        return taken
