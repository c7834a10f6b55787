"""What a simulated service cost with autopilot and with fixed thresholds, and how far to believe it."""

from typing import Self

import msgspec

from streamnb.data.settings import Settings
from streamnb.evaluation.loop import Counts, People, Run, reviews_per_day
from streamnb.evaluation.measures import percent
from streamnb.evaluation.schedule import Schedule

_ENOUGH_SPAM = 100
"""With fewer, one lost ham at the usual cost moves the figure by over nine points."""
_ENOUGH_DAYS = 7


class Outcome(msgspec.Struct, rename=lambda name: name if name == "counts" else f"{name}%"):
    cost: float | None
    late_cost: float | None
    """The cost in the last third of the time."""
    spam_delivered: float | None
    ham_lost: float | None
    ham_held: float | None
    review: float | None
    counts: dict[str, int]

    @classmethod
    def of(cls, run: Run, ham_cost: float, start: float = 0, end: float = 1) -> Self:
        """Between two shares of the time."""
        whole, late = run.counts(start, end), run.counts((start + 2 * end) / 3, end)
        return cls(
            cost=_cost(whole, ham_cost),
            late_cost=_cost(late, ham_cost),
            spam_delivered=percent(whole.spam_delivered, whole.spam),
            ham_lost=percent(whole.ham_lost, whole.ham),
            ham_held=percent(whole.ham_held, whole.ham),
            review=percent(whole.review, whole.spam + whole.ham),
            counts=whole._asdict(),
        )


class LoopFigures(msgspec.Struct):
    days: float
    messages_per_day: float
    spam_share: float
    reviews_per_day: float
    autopilot: Outcome
    fixed: Outcome
    ham_cost: float
    review_share: float
    reported: float
    known: int
    input_spam_share: float
    warnings: list[str]


def loop_figures(
    schedule: Schedule, people: People, settings: Settings, autopilot: Run, fixed: Run
) -> LoopFigures:
    counts, reviews = autopilot.counts(), reviews_per_day(settings, schedule)
    return LoopFigures(
        days=_rounded(schedule.days),
        messages_per_day=_rounded(schedule.messages_per_day),
        spam_share=_rounded(counts.spam / len(schedule.traffic)),
        reviews_per_day=_rounded(reviews),
        autopilot=Outcome.of(autopilot, settings.ham_cost),
        fixed=Outcome.of(fixed, settings.ham_cost),
        ham_cost=settings.ham_cost,
        review_share=_rounded(reviews / schedule.messages_per_day),
        reported=people.reported,
        known=len(schedule.known),
        input_spam_share=_rounded(schedule.input_spam_share),
        warnings=_warnings(schedule, settings, counts.spam),
    )


def about(number: float) -> str:
    """Rounded to two significant digits, or to a whole number from 10 on."""
    return f"{number:,.0f}" if number >= 10 else f"{float(f'{number:.2g}'):g}"


def duration(days: float) -> str:
    return f"{about(days)} days" if days >= 2 else f"{about(24 * days)} hours"


def _cost(counts: Counts, ham_cost: float) -> float | None:
    return percent(counts.spam_delivered + ham_cost * counts.ham_lost, counts.spam)


def _rounded(number: float) -> float:
    return float(f"{number:.6g}")


def _warnings(schedule: Schedule, settings: Settings, spam: int) -> list[str]:
    warnings, messages, pace = [], len(schedule.traffic), schedule.messages_per_day
    share = reviews_per_day(settings, schedule) / pace
    if not spam:
        warnings.append(f"No spam is among the {messages:,} simulated messages, so there is no cost.")
    elif spam < _ENOUGH_SPAM:
        warnings.append(
            f"Spam is only {spam:,} of the {messages:,} simulated messages, too few to trust the cost: "
            f"each delivered spam adds {about(100 / spam)} points to it, and each lost ham "
            f"{about(100 * settings.ham_cost / spam)}. It takes {_ENOUGH_SPAM} or more for a fair idea."
        )
    if schedule.scenario.messages_per_day is None and settings.reviews_per_day:
        warnings.append(
            f"Spread over {duration(schedule.days)}, the input gives {about(pace)} messages a day, so the "
            f"moderators have time for {about(100 * share)}% of them. If your service has more, "
            "these figures flatter it: give --messages-per-day."
        )
    elif schedule.scenario.messages_per_day and schedule.days < _ENOUGH_DAYS:
        warnings.append(
            f"At this pace the input lasts only {duration(schedule.days)}, and labels take hours to come, so "
            f"these figures show only the filter's start. A month takes {about(30 * pace)} messages. To "
            "spread the input over a month with the same share reviewed, give "
            f"--review-share {min(share, 1):.2g}, and no --messages-per-day or --reviews-per-day."
        )
    if schedule.was_sorted:
        warnings.append("The input is sorted by class, so the simulation mixed its spam into its ham.")
    return warnings
