"""A filter in a simulated service, where its own verdicts decide which labels it gets."""

import random
from array import array
from collections import deque
from dataclasses import dataclass

from msgspec.structs import replace

from streamnb.engine.engine import Engine
from streamnb.evaluation.examples import Example
from streamnb.ledger.entries import Label
from streamnb.policy.pilot import BURST

MODERATOR_DELAY, USER_DELAY = 10, 50
"""How many messages later a moderator's label comes, and a user's report."""
USERS, TROLLS = 200, 5
SLIPS = 0.001
"""The share of delivered ham that users report as spam."""
MISSED, LOST, HELD = 1, 2, 4
"""The bits of a message's fate: spam delivered, ham rejected, and sent to review."""
_MINUTE = 60_000


@dataclass(frozen=True)
class People:
    review_share: float
    """The share of the traffic that moderators have time for."""
    reported: float = 0.3
    """The share of the filter's mistakes that users report."""
    known: int = 100
    """How many messages come with their label before the service starts."""
    trolled: float = 0.0
    """The share of delivered ham that a few trolls report as spam."""


class Loop:
    """It keeps two bytes for each message. Two loops draw the same luck, so they differ only by filter."""

    def __init__(self, engine: Engine, people: People) -> None:
        self.engine, self.people = engine, people
        self.spam, self.fates = array("b"), array("b")
        self._chance = random.Random(0)
        self._seen = 0
        self._time_left = BURST / 2 if people.review_share else 0.0
        self._moderated: deque[tuple[int, Label]] = deque()
        self._reports: deque[tuple[int, Label]] = deque()

    def add(self, example: Example) -> None:
        self._seen += 1
        label = replace(example.label, weight=1, auto=False, report=False)
        if self._seen <= self.people.known:
            self.engine.answer([label])
            return
        for waiting in (self._moderated, self._reports):
            while waiting and waiting[0][0] <= self._seen:
                self.engine.answer([waiting.popleft()[1]])
        # Without times of their own, all would fall into one minute and look like waves.
        message = replace(example.message, sent=example.message.sent or self._seen * _MINUTE)
        [verdict] = self.engine.answer([message])
        self.spam.append(label.label == "spam")
        self.fates.append(self._fate(label, getattr(verdict, "action", "review")))

    def _fate(self, truth: Label, action: str) -> int:
        luck, user = self._chance.random(), f"user:{self._chance.randrange(USERS)}"
        self._time_left = min(self._time_left + self.people.review_share, BURST)
        if action == "review" and self._time_left >= 1:
            self._time_left -= 1
            self._moderated.append((self._seen + MODERATOR_DELAY, replace(truth, source="review")))
            return HELD
        rejected = action == "reject"  # a review for which nobody has time is delivered
        wrong = rejected != (truth.label == "spam")
        if luck < (self.people.reported if wrong else 0 if rejected else SLIPS + self.people.trolled):
            user = user if wrong or luck < SLIPS else f"troll:{self._seen % TROLLS}"
            report = replace(truth, label="ham" if rejected else "spam", source=user, report=True)
            self._reports.append((self._seen + USER_DELAY, report))
        return HELD * (action == "review") | (LOST if rejected else MISSED) * wrong
