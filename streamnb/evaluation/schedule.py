"""Turn labelled messages into a service's traffic: which it starts with, which it gets, and when."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from streamnb.data.durations import DAY
from streamnb.errors import InputError
from streamnb.evaluation.measures import sorted_by_class
from streamnb.ledger.entries import Label

_FIRST_DAY = 20_000 * DAY
"""Any date would do, if it is the same in every run."""
_LEAST_KNOWN_SPAM = 1 / 11
"""However rare spam is, a service collects some before it starts: 20 for 200 good messages."""


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The service that is simulated."""

    spam_share: float | None = 0.01
    """The share of spam in the traffic. None keeps that of the input."""
    known: int = 220
    """How many messages come with their label before the service starts."""
    days: float = 30
    messages_per_day: float | None = None
    """In the place of `days`: the traffic then lasts as long as the messages do."""
    seed: int = 0
    """Decides which messages are left out, and what the people do."""

    def __post_init__(self) -> None:
        if self.spam_share is not None and not 0 <= self.spam_share < 1:
            raise InputError("--spam-share must be from 0 to under 1, such as 0.01 for 1%")
        if self.messages_per_day is not None and not 1 <= self.messages_per_day <= 10**10:
            raise InputError(f"--messages-per-day must be from 1 to {10**10:,}")


@dataclass(frozen=True)
class Schedule:
    scenario: Scenario
    known: list[Label]
    traffic: list[Label]
    """Each message with its true label, in the order of `sent`."""
    days: float
    input_spam_share: float
    was_sorted: bool
    """Whether the input was sorted by class, so that the classes were mixed at random."""

    @property
    def messages_per_day(self) -> float:
        return len(self.traffic) / self.days


def schedule(labels: Sequence[Label], scenario: Scenario) -> Schedule:
    """The labels must bring their text. Each class keeps its order, and the pace is even."""
    is_spam = np.array([label.label == "spam" for label in labels], np.int64)
    spam, ham = np.flatnonzero(is_spam).tolist(), np.flatnonzero(1 - is_spam).tolist()
    counts = f"{len(spam):,} spam and {len(ham):,} ham"
    if not spam or not ham:
        raise InputError(f"--autopilot needs both spam and ham, and the input has {counts}")
    own_share = len(spam) / len(labels)
    share = own_share if scenario.spam_share is None else scenario.spam_share

    known_spam = min(math.ceil(scenario.known * max(share, _LEAST_KNOWN_SPAM)), len(spam) // 2)
    known_spam = min(max(known_spam, 1), scenario.known // 2)
    known_ham = scenario.known - known_spam
    if known_spam >= len(spam) or known_ham >= len(ham):
        raise InputError(f"{counts} are too few to label {scenario.known:,} at the start: lower --known")
    known, spam, ham = spam[:known_spam] + ham[:known_ham], spam[known_spam:], ham[known_ham:]

    chance = random.Random(scenario.seed)
    chance.shuffle(known)
    # The start may use up all the spam of the input's first weeks, so each class is stretched to begin at 0.
    place = {index: (index - rest[0]) / (len(labels) - rest[0]) for rest in (spam, ham) for index in rest}
    if scenario.spam_share is not None:
        spam, ham = _thinned(spam, ham, share, chance)
    was_sorted = sorted_by_class(is_spam)
    order = _interleaved(spam, ham, chance) if was_sorted else sorted(spam + ham, key=place.__getitem__)
    days = len(order) / scenario.messages_per_day if scenario.messages_per_day else scenario.days

    def placed(index: int, day: float) -> Label:
        """With an id of its own, a repeated text is a copy, and not the same message delivered again."""
        plain = replace(labels[index], weight=1, auto=False, report=False, source="import")
        return replace(plain, id=f"{scenario.seed}-{index}", sent=_FIRST_DAY + int(day * DAY))

    traffic = [placed(index, days * n / len(order)) for n, index in enumerate(order)]
    return Schedule(scenario, [placed(index, 0) for index in known], traffic, days, own_share, was_sorted)


def _thinned(
    spam: list[int], ham: list[int], share: float, chance: random.Random
) -> tuple[list[int], list[int]]:
    """Leave out some of the class of which there is too much."""
    odds = share / (1 - share)
    if len(spam) >= odds * len(ham):
        return sorted(chance.sample(spam, round(odds * len(ham)))), ham
    return spam, sorted(chance.sample(ham, round(len(spam) / odds)))


def _interleaved(spam: list[int], ham: list[int], chance: random.Random) -> list[int]:
    """Mix the classes at random, each in its own order."""
    turns = [iter(spam)] * len(spam) + [iter(ham)] * len(ham)
    chance.shuffle(turns)
    return [next(turn) for turn in turns]
