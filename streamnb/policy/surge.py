"""Notice when far more is rejected than usual, so that a moderator can look at one of those messages.

It may be a run of spam. It may also be good mail of a kind that a young model has only seen spam of, such
as a mailing list. That scores far from the line, so no other review would find it.
"""

MEMORY = 500
"""The usual share of rejections is a mean over about this many messages."""
PRIOR, PRIOR_MESSAGES = 0.2, 50
"""The share to expect at first, and how many messages that guess is worth."""
SLACK = 0.3
"""A share counts only where it is this much over the usual one."""
FIRST_LIMIT, LAST_LIMIT = 3, 30
"""The rejections beyond that which call for a check. Each check adds one: a model errs less with age."""


class Surge:
    def __init__(self) -> None:
        self._usual, self._messages = PRIOR, PRIOR_MESSAGES
        self._excess, self._limit = 0.0, FIRST_LIMIT

    def see(self, rejected: bool) -> bool:
        """Returns whether this message should be checked."""
        if self._messages < MEMORY:
            self._messages += 1
        self._usual += (rejected - self._usual) / self._messages
        self._excess = max(0.0, self._excess + rejected - self._usual - SLACK)
        return rejected and self._excess >= self._limit

    def checked(self) -> None:
        self._excess, self._limit = 0.0, min(self._limit + 1, LAST_LIMIT)
