"""The work that reading one mail may cost in all its parts together, and the cache that spares some of it."""

from collections.abc import Callable
from typing import TypeVar

Text = TypeVar("Text", str, bytes)
Result = TypeVar("Result")

WORK = "work of reading one mail"
_STEPS = 100_000  # about five times what a heavily styled newsletter takes
_BYTES_PER_STEP = 32  # A long, ordinary page needs more steps, and gets them.
_MOST_STEPS = 500_000
_CACHED_CHARS = 2000
_CACHED_TEXTS = 4096


class OverBudgetError(Exception):
    """The mail has used up its budget. Whoever catches this goes on with what was read."""


class Budget:
    """Counts steps, each of which is at most about a microsecond.

    It reads no clock and ignores what caches hold, so that every replica stops at the same place.
    """

    __slots__ = ("_paid", "elements", "left", "limit")

    def __init__(self, size: int) -> None:
        self.left = min(_STEPS + size // _BYTES_PER_STEP, _MOST_STEPS)
        self.elements = 0
        """How many HTML elements have been read."""
        self.limit = ""
        """The first limit that was reached."""
        self._paid: set[str] = set()

    def reach(self, limit: str) -> None:
        self.limit = self.limit or limit

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            self.reach(WORK)
            raise OverBudgetError

    def spend_on_css(self, source: str) -> None:
        """Pay for parsing a declaration, a selector or a condition. A repeated one is cached, and free."""
        if source not in self._paid or len(source) > _CACHED_CHARS:
            self._paid.add(source)
            # Brackets are parsed by recursion, so their price rises steeply enough to bound its depth.
            self.spend(20 + 2 * len(source) + 4 * max(source.count("(") - 20, 0) ** 3)


class _Cache(dict[Text, Result]):
    def __init__(self, function: Callable[[Text], Result]) -> None:
        self._function: Callable[[Text], Result] = function

    def __missing__(self, text: Text) -> Result:
        result = self._function(text)
        if len(text) <= _CACHED_CHARS:
            if len(self) >= _CACHED_TEXTS:
                self.clear()
            self[text] = result
        return result


def cached(function: Callable[[Text], Result]) -> Callable[[Text], Result]:
    """Cache a function of a text. Unlike `lru_cache`, it keeps no text long enough to fill the memory."""
    return _Cache(function).__getitem__


def cached_by_mode(function: Callable[[str, bool], Result]) -> dict[bool, Callable[[str], Result]]:
    """The same for a function of a text and a switch. It is then called as `function[switch](text)`."""
    return {
        False: cached(lambda text: function(text, False)),
        True: cached(lambda text: function(text, True)),
    }
