"""A filter among simulated people, where its own verdicts decide which labels it gets."""

import heapq
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from streamnb.data.answers import Verdict
from streamnb.data.durations import MINUTE
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.evaluation.examples import message_of
from streamnb.evaluation.schedule import Schedule
from streamnb.ledger.entries import REVIEWER, Label

_STEP = 10 * MINUTE
_MACHINE_DELAY, _MODERATOR_DELAY, _USER_DELAY = 2 * MINUTE, 120 * MINUTE, 180 * MINUTE
"""The median times until each kind of label arrives."""
_DELAY_SPREAD = 1.2
"""The standard deviation of a delay's logarithm: one report in 24 takes over a day."""
_USERS, _TROLLS = 1000, 5
_LEAST_SAVED = 10
"""Moderators can save up a day's reviews, or this many if that is more."""


@dataclass(frozen=True, kw_only=True)
class People:
    """How users, senders and moderators behave. The moderators' time is in the filter's `Settings`."""

    reported: float = 0.1
    """The share of delivered spam that users report, and of rejected ham that its senders appeal for."""
    slips: float = 0.0003
    """The share of delivered ham that users report by mistake."""
    trolled: float = 0.0
    """The share of delivered ham that a few trolls report."""
    spammers_appeal: float = 0.03
    """The share of rejected spam that its senders appeal for."""
    wrong: float = 0.02
    """The share of reviews that get the wrong answer."""
    machine: bool = False
    """Whether the machine reviewer answers the reviews, in the place of moderators."""


class Counts(NamedTuple):
    """What truly became of some messages. A held one counts as its moderator decided, right or wrong."""

    spam: int
    ham: int
    spam_delivered: int
    ham_lost: int
    ham_held: int
    review: int
    """The verdicts of `review`, whether or not anybody had time for them."""


class Run:
    """A finished simulation."""

    def __init__(self, outcomes: list[Counts]) -> None:
        self._outcomes = np.array(outcomes, bool)

    def counts(self, start: float = 0, end: float = 1) -> Counts:
        """Between two shares of the time: `counts(2 / 3)` is the last third."""
        first, last = (round(share * len(self._outcomes)) for share in (start, end))
        return Counts(*self._outcomes[first:last].sum(axis=0).tolist())


def reviews_per_day(settings: Settings, schedule: Schedule) -> float:
    asked = settings.reviews_per_day
    return settings.review_share * schedule.messages_per_day if asked is None else asked


def play(
    engine: Engine,
    schedule: Schedule,
    people: People,
    advance: Callable[[int, float], None] = lambda messages, share: None,
) -> Run:
    """Every filter meets the same random draws on one schedule. `advance` is told of the progress."""
    crowd = _Crowd(people, schedule, reviews_per_day(engine.settings, schedule))
    outcomes: list[Counts] = []
    engine.answer(schedule.known)
    for step, some in groupby(schedule.traffic, lambda truth: (truth.sent or 0) // _STEP):
        truths, labels = list(some), crowd.labels_by(step * _STEP)
        answers = engine.answer([*labels, *map(message_of, truths)])
        for truth, verdict in zip(truths, answers[len(labels) :], strict=True):
            assert isinstance(verdict, Verdict)
            outcomes.append(crowd.react(truth, verdict))
        advance(len(truths), len(outcomes) / len(schedule.traffic))
    return Run(outcomes)


class _Crowd:
    """The moderators, users and senders of one run."""

    def __init__(self, people: People, schedule: Schedule, reviews_per_day: float) -> None:
        self._people = people
        self._chance = random.Random(f"people {schedule.scenario.seed}")
        self._reviews_per_message = reviews_per_day / schedule.messages_per_day
        self._most_saved = max(_LEAST_SAVED, reviews_per_day * min(schedule.days, 1))
        self._saved = self._most_saved / 2 if reviews_per_day else 0.0
        self._wave_is_spam: dict[str, bool] = {}
        self._coming: list[tuple[float, str, Label]] = []

    def labels_by(self, time: int) -> list[Label]:
        labels = []
        while self._coming and self._coming[0][0] <= time:
            labels.append(heapq.heappop(self._coming)[-1])
        return labels

    def react(self, truth: Label, verdict: Verdict) -> Counts:
        # All three are drawn for every message, so that its luck does not depend on earlier verdicts.
        luck, who = self._chance.random(), self._chance.random()
        slowness = math.exp(self._chance.gauss(0, _DELAY_SPREAD))
        self._saved = min(self._saved + self._reviews_per_message, self._most_saved)
        spam, review = truth.label == "spam", verdict.action == "review"
        # A moderator's answer settles a whole wave, and the machine reviewer's only its own message.
        wave = verdict.wave.id if verdict.wave and not self._people.machine else None
        if review and wave in self._wave_is_spam:
            held, stopped = True, self._wave_is_spam[wave]
        elif review and self._saved >= 1:
            self._saved -= 1
            held, stopped = True, spam != (luck < self._people.wrong)
            if wave:
                self._wave_is_spam[wave] = stopped
            machine = self._people.machine
            source, delay = (REVIEWER, _MACHINE_DELAY) if machine else ("review", _MODERATOR_DELAY)
            self._send(replace(truth, source=source, auto=machine), stopped, delay * slowness)
        else:
            held, stopped = False, verdict.action == "reject"
            if source := self._objector(truth, stopped, luck, who):
                self._send(replace(truth, source=source, report=True), not stopped, _USER_DELAY * slowness)
        ham = not spam
        return Counts(spam, ham, spam and not stopped, ham and stopped, ham and held, review)

    def _objector(self, truth: Label, rejected: bool, luck: float, who: float) -> str:
        """Who appeals against a rejection or reports a delivered message, if anybody does."""
        people, spam = self._people, truth.label == "spam"
        if rejected:
            sender = truth.document and truth.document.sender
            appeals = luck < (people.spammers_appeal if spam else people.reported)
            return f"user:{sender or truth.id}" if appeals else ""
        if luck < (people.reported if spam else people.slips):
            return f"user:reader-{int(_USERS * who**4)}"  # a tenth of the users give over half of the reports
        trolled = not spam and luck < people.slips + people.trolled
        return f"user:troll-{int(_TROLLS * who)}" if trolled else ""

    def _send(self, label: Label, spam: bool, delay: float) -> None:
        given = replace(label, label="spam" if spam else "ham")
        heapq.heappush(self._coming, ((label.sent or 0) + delay, label.id, given))
