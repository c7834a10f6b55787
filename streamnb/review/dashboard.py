"""How the filter is doing: its verdicts over time, and two views of how many were wrong."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import msgspec

from streamnb.data.durations import DAY, MINUTE
from streamnb.data.status import AutopilotStatus, Losses, Status
from streamnb.engine.engine import Engine
from streamnb.intake.clock import moment, now
from streamnb.ledger.entries import REVIEWER
from streamnb.review import checks
from streamnb.review.alarms import WATCHED_MESSAGES, Alarm, Signal, Watch, watch_sources, watch_verdicts
from streamnb.review.checks import Estimate
from streamnb.review.moderation import agreements
from streamnb.review.scope import EVERYTHING, Scope
from streamnb.storage.activity import ACTIVITY_DAYS, AUDITED
from streamnb.storage.dashboard_queries import DashboardQueries
from streamnb.storage.label_queries import LabelQueries

MAX_HOURS = ACTIVITY_DAYS * 24
_STEP_MINUTES = (1, 5, 10, 30, 60, 180, 360, 720)
_MAX_STEPS = 60
_PERIODS = 8
"""Errors are rare, so they are counted over a few long periods."""


class Volume(msgspec.Struct):
    """The verdicts of one step of time."""

    start: datetime
    """When the step begins."""
    accept: int
    """How many messages were accepted."""
    review: int
    """How many were sent to review."""
    reject: int
    """How many were rejected."""


class Errors(msgspec.Struct):
    """The wrong verdicts among the messages that were scored in a period."""

    start: datetime
    """When the period begins."""
    end: datetime
    """When it ends."""
    audit: Estimate | None
    """Null until audit messages of the period are labelled in the queue."""
    complaints: int | None
    """Wrong verdicts that someone corrected unasked. Null if no messages are remembered."""
    complaint_rate: float | None
    """Their share of the verdicts. Null if either is unknown."""


class Agreement(msgspec.Struct):
    """How often moderators agree with the machine reviewer."""

    labels: int
    """How many messages it labelled in this time."""
    checked: int
    """Those of them that a moderator has labelled too."""
    agreed: int
    """Those of `checked` that got the same label."""


class Dashboard(msgspec.Struct, tag_field="type", tag="dashboard"):
    """Volume, verdict mix, errors and alarms over the last hours."""

    step_minutes: int
    """The length of a step of `volume`."""
    volume: list[Volume]
    """Oldest first."""
    errors: list[Errors]
    """Up to eight periods, oldest first."""
    overall: Errors
    """The same for the whole time."""
    alarms: list[Alarm]
    """Rates that have changed for the worse, and sources that stand out."""
    watched: list[Signal]
    """The signals that have enough data to raise an alarm. Of the others, nothing is known."""
    caveats: list[str]
    """Why some of the figures are unknown or too low, in sentences."""
    reports: dict[str, int]
    """End users' reports in this time, by label."""
    autopilot: AutopilotStatus | None
    """What the autopilot is doing, if it is on and the account has all tenants."""
    reviewer: Agreement | None
    """Null if the machine reviewer gave no label in this time."""
    losses: Losses | None
    """Estimates of the spam delivered and the good messages lost, for the default spam model."""


def dashboard(engine: Engine, hours: int, scope: Scope = EVERYTHING) -> Dashboard:
    step = next(minutes for minutes in _STEP_MINUTES if hours * 60 <= minutes * _MAX_STEPS)
    steps = -(-hours * 60 // step)
    first_minute = (now() // MINUTE // step + 1 - steps) * step
    edges = [(first_minute + i * step) * MINUTE for i in range(steps + 1)]
    start, status, settings = edges[0], engine.status(digest=False), engine.settings
    with engine.query(current=True) as tables:
        queries = DashboardQueries(tables.connection, scope.tenants)
        labels = LabelQueries(tables.connection, scope.tenants)
        counts = Counter({(i, action): n for i, action, n in queries.activity(first_minute, step)})
        checked = checks.checked(queries.checks(status.settings.multiclass), tables.ledger)
        revoked = tables.meta.read("revoked", int, 0)
        first_spam = queries.oldest_standing("spam") if settings.autopilot else None
        of_verdicts = watch_verdicts(queries.latest(WATCHED_MESSAGES), checked, start, revoked, first_spam)
        of_sources = Watch([], []) if scope.limited else watch_sources(labels, start)
        horizon = max(tables.recent.horizon(), now() - round(settings.remember_days * DAY))
        caveats = list(_caveats(engine, queries, status, start, horizon))
        reports, answers = queries.count_reports(start), labels.last_labels(REVIEWER, start, reports=False)
        agreed = agreements(tables.ledger, answers, REVIEWER)
    if revoked >= start and "reject" not in of_verdicts.watched:
        caveats.append("Alarms go by the verdicts since the last revocation, and those are still too few.")
    volume = [
        Volume(moment(edges[i]), counts[i, "accept"], counts[i, "review"], counts[i, "reject"])
        for i in range(steps)
    ]

    def errors(first: int, last: int) -> Errors:
        own = [c for c in checked if edges[first] <= c.time < edges[last]]
        # A tenant's verdicts are counted only while they are remembered, and so must its rates be.
        counted = own if scope.tenants is None else [c for c in own if c.time >= horizon]
        sampled = sum(counts[i, AUDITED] for i in range(first, last))
        verdicts = sum(v.accept + v.review + v.reject for v in volume[first:last])
        known = settings.remember > 0
        return Errors(
            moment(edges[first]),
            moment(edges[last]),
            checks.estimate([c for c in counted if c.audit], sampled),
            sum(c.complaint for c in own) if known else None,
            min(sum(c.complaint for c in counted) / verdicts, 1.0) if known and verdicts else None,
        )

    length = -(-steps // _PERIODS)
    return Dashboard(
        step_minutes=step,
        volume=volume,
        errors=[errors(max(last - length, 0), last) for last in reversed(range(steps, 0, -length))],
        overall=errors(0, steps),
        alarms=of_sources.alarms + of_verdicts.alarms,
        watched=of_sources.watched + of_verdicts.watched,
        caveats=caveats,
        reports=reports,
        autopilot=None if scope.limited else status.autopilot,
        reviewer=Agreement(len(answers), len(agreed), sum(agreed)) if answers else None,
        losses=engine.losses(start if scope.tenants is None else max(start, horizon), scope.tenants),
    )


def _caveats(
    engine: Engine, queries: DashboardQueries, status: Status, start: int, horizon: int
) -> Iterator[str]:
    """`horizon` is the time before which messages are no longer remembered."""
    if not engine.settings.remember:
        yield "No messages are remembered (--remember 0), so complaints and errors cannot be counted."
    elif horizon > start:
        if queries.tenants is not None:
            yield "A tenant's verdicts are counted only as far back as messages are remembered."
        if unmatched := queries.count_unmatched(start):
            yield (
                f"There may be up to {unmatched:,} more complaints: labels that are parked or go against "
                "the model, on messages that were not remembered. Raise --remember or --remember-days."
            )
    full = (label for label, count in status.labels.items() if count >= status.settings.window)
    if any(queries.oldest_standing(label) > start for label in full):
        yield "Labels of this period have left the ledger's --window, and their complaints with them."
