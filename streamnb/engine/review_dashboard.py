"""How the filter is doing: its verdicts over time, and two views of how many were wrong."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec

from streamnb.engine.engine import Engine
from streamnb.engine.parsing import now
from streamnb.engine.review import from_queue, moment, reading
from streamnb.engine.review_drift import Alarm, alarms
from streamnb.engine.review_sources import interval
from streamnb.storage.recent import ACTIVITY_DAYS
from streamnb.storage.review import Checked, ReviewQueries

MAX_HOURS = ACTIVITY_DAYS * 24
_MINUTE = 60_000
_STEP_MINUTES = (1, 5, 10, 30, 60, 180, 360, 720)
_MAX_STEPS = 60
_PERIODS = 8
"""Errors are rare, so they are counted over a few long periods."""


class Volume(msgspec.Struct):
    """The verdicts of one step of time."""

    start: datetime
    accept: int
    review: int
    reject: int


class Estimate(msgspec.Struct):
    """The share of all verdicts that were wrong, with its 95% interval, from `labelled` audit messages."""

    rate: float
    low: float
    high: float
    labelled: int


class Errors(msgspec.Struct):
    """The wrong verdicts of a period. `complaints` is null where its messages are no longer remembered."""

    start: datetime
    end: datetime
    audit: Estimate | None
    complaints: int | None
    complaint_rate: float | None


class Dashboard(msgspec.Struct, tag_field="type", tag="dashboard"):
    """Volume, verdict mix, errors and drift over the last hours."""

    step_minutes: int
    volume: list[Volume]
    errors: list[Errors]
    overall: Errors
    alarms: list[Alarm]


def dashboard(engine: Engine, hours: int) -> Dashboard:
    step = next(minutes for minutes in _STEP_MINUTES if hours * 60 <= minutes * _MAX_STEPS)
    steps = -(-hours * 60 // step)
    first_minute = (now() // _MINUTE // step + 1 - steps) * step
    edges = [(first_minute + i * step) * _MINUTE for i in range(steps + 1)]
    with reading(engine) as tables:
        queries = ReviewQueries(tables.connection)
        counts = Counter({(i, action): n for i, action, n in queries.activity(first_minute, step)})
        checked, audit_times, numbers = queries.checked(), queries.audit_times(edges[0]), queries.numbers()
        remembered_from = queries.time_at(numbers.start) if numbers else edges[-1]
        raised = [alarm for alarm in alarms(queries, checked) if alarm.since >= moment(edges[0])]
    volume = [
        Volume(moment(edges[i]), counts[i, "accept"], counts[i, "review"], counts[i, "reject"])
        for i in range(steps)
    ]
    audited = [c for c in checked if c.audit]
    complaint_times = [c.time for c in checked if c.wrong and not from_queue(c.source)]

    def errors(first: int, last: int) -> Errors:
        start, end = edges[first], edges[last]
        audit = _estimate(
            [c for c in audited if start <= c.time < end], sum(start <= time < end for time in audit_times)
        )
        known = [volume[i] for i in range(first, last) if edges[i + 1] > remembered_from]
        verdicts = sum(v.accept + v.review + v.reject for v in known)
        complaints = sum(start <= time < end for time in complaint_times) if known else None
        rate = complaints / verdicts if verdicts and complaints is not None else None
        return Errors(moment(start), moment(end), audit, complaints, rate)

    length = -(-steps // _PERIODS)
    periods = [errors(max(last - length, 0), last) for last in reversed(range(steps, 0, -length))]
    return Dashboard(step, volume, periods, errors(0, steps), raised)


def _estimate(labelled: Sequence[Checked], sampled: int) -> Estimate | None:
    """Estimate the error rate from an audit sample of which only some messages are labelled.

    People report wrong verdicts and not right ones, so a label that came unasked counts for its own
    message alone. Those given in the queue were drawn blindly, and stand for all the rest.
    """
    drawn = [c.wrong for c in labelled if from_queue(c.source)]
    reported = [c.wrong for c in labelled if not from_queue(c.source)]
    rest = sampled - len(reported)
    if not sampled or (rest and not drawn):
        return None
    stands_for = rest / len(drawn) if drawn else 1
    rate = min((sum(reported) + sum(drawn) * stands_for) / sampled, 1.0)
    return Estimate(rate, *interval(rate, sampled / stands_for), len(labelled))
