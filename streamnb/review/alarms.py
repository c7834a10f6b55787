"""Alarms. They are worked out afresh from the file, so each ends when its cause does."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from statistics import fmean
from typing import Literal, NamedTuple

import msgspec

from streamnb.intake.clock import moment
from streamnb.review.checks import Checked
from streamnb.review.contradictions import MIN_COMPARED, SAMPLED, conduct_of_sources
from streamnb.review.drift import MIN_VALUES, Stretch, stretches
from streamnb.storage.dashboard_queries import FirstVerdict
from streamnb.storage.label_queries import LabelQueries

WATCHED_MESSAGES = 50_000
_FACTOR = 1.5
"""The least change that is an alarm. In a long series ADWIN also finds changes too small to matter."""
_LEARNING_MESSAGES = 1000
"""A new autopilot rejects more and more for about this many messages after its first spam label."""

Signal = Literal["audit", "complaints", "review", "reject", "unfamiliar", "source"]
Latest = Sequence[FirstVerdict]


class Alarm(msgspec.Struct):
    """A rate that has changed for the worse."""

    signal: Signal
    """Which rate: errors in the audit sample, complaints, the share sent to review, the share rejected, the
    share of text that no label covers, or a source's contradicted labels."""
    since: datetime
    """About when it changed."""
    before: float
    """The rate before. For a source, that of all labels that are not suspect."""
    after: float
    """The rate since."""
    source: str | None
    """The source that stands out, if the signal is `source`."""


class Watch(NamedTuple):
    alarms: list[Alarm]
    watched: list[Signal]
    """The signals that have enough values to raise one."""


def watch_verdicts(
    latest: Latest, checked: Sequence[Checked], start: int, revoked: int, first_spam: int | None
) -> Watch:
    """The alarms of a period that begins at `start`.

    Verdicts from before the last revocation, at the time `revoked`, came from another model. They show what
    is usual, but raise no alarm. `first_spam` is when spam was first labelled, if the autopilot is on.
    """
    found = Watch([], [])
    untaught = 0 if first_spam is None else sum(v.time <= first_spam for v in latest)
    young = untaught and untaught + _LEARNING_MESSAGES
    for signal, series in _series(latest, checked).items():
        outdated = sum(time < revoked for time, _ in series)
        if len(series) - outdated < MIN_VALUES or series[-1][0] < start:
            continue
        found.watched.append(signal)
        change = last_change([value for _, value in series], outdated, falls=signal == "reject")
        if change is None:
            continue
        if signal == "reject" and _has_learned(latest, young, *change):
            continue
        if (since := series[change[1].start][0]) >= start:
            found.alarms.append(Alarm(signal, moment(since), change[0].rate, change[1].rate, None))
    return found


def watch_sources(queries: LabelQueries, start: int) -> Watch:
    """The sources that stand out, and have given a label since `start`. They are judged over all tenants."""
    conducts = conduct_of_sources(queries.sampled(SAMPLED))
    usual: list[bool] = []
    suspect: defaultdict[str, list[bool]] = defaultdict(list)
    for source, own in conducts.items():
        for time, contradicted in own.compared:
            is_suspect = own.suspect_since is not None and time >= own.suspect_since
            (suspect[source] if is_suspect else usual).append(contradicted)
    alarms = []
    for source, own in conducts.items():
        in_view = queries.tenants is None or any(x.tenant in (None, *queries.tenants) for x in own.labels)
        if own.suspect_since is not None and own.labels[-1].time >= start and in_view:
            rates = fmean(usual or [0]), fmean(suspect[source] or [0])
            alarms.append(Alarm("source", moment(own.suspect_since), *rates, source))
    return Watch(alarms, ["source"] if alarms or len(usual) >= MIN_COMPARED else [])


def _series(latest: Latest, checked: Sequence[Checked]) -> dict[Signal, list[tuple[int, bool]]]:
    """Each series that is watched, as times and values."""
    complainers: dict[tuple[str, int], list[Checked]] = {}
    for c in checked:
        if c.complaint:
            complainers.setdefault((c.id, c.time), []).append(c)

    def complained_of(v: FirstVerdict) -> bool:
        about = (c for c in complainers[v.id, v.time] if v.version in ("", c.version))
        return any(c.tenant == v.tenant or None in (c.tenant, v.tenant) for c in about)

    return {
        "audit": [(c.time, c.wrong) for c in checked if c.audit and c.from_queue],
        "complaints": [(v.time, (v.id, v.time) in complainers and complained_of(v)) for v in latest],
        "review": [(v.time, v.action == "review") for v in latest],
        "reject": [(v.time, v.action == "reject") for v in latest],
        # Until it is ready, a model knows too little for any text to be news.
        "unfamiliar": [(v.time, v.reading.unfamiliar) for v in latest if v.reading and v.reading.ready],
    }


def _has_learned(latest: Latest, young: int, usual: Stretch, present: Stretch) -> bool:
    """Whether the filter rejects more than usual only because it has learned.

    That is so if the usual rate is from the first `young` messages, which a new autopilot scored, or if the
    rise comes mostly out of the share that is sent to review.
    """
    if usual.start + usual.length <= young:
        return present.rate > usual.rate
    before, after = (
        sum(v.action == "review" for v in latest[start : start + length]) / length
        for start, length, _ in (usual, present)
    )
    return 0 < present.rate - usual.rate < 2 * (before - after)


def last_change(
    values: Sequence[int], outdated: int = 0, *, falls: bool = False
) -> tuple[Stretch, Stretch] | None:
    """The usual stretch and the present one, if the rate has risen from the one to the other.

    With `falls`, a fall counts too. The usual stretch is the longest before the present one, so the
    return to normal after an attack is no change. The first `outdated` values are no part of the present.
    """
    *earlier, present = stretches(values)
    if present.length < MIN_VALUES // 2 and earlier:  # a handful of copies is no drift yet
        present = earlier.pop()
    if present.start < outdated:
        present = Stretch(outdated, len(rest := values[outdated:]), sum(rest) / len(rest))
    if falls and earlier and not earlier[0].rate:  # a new autopilot accepts everything until it has learned
        del earlier[0]
    if not earlier:
        return None
    usual = max(earlier, key=lambda stretch: stretch.length)
    low, high = (present, usual) if falls and present.rate < usual.rate else (usual, present)
    return (usual, present) if high.low > low.high and high.rate > _FACTOR * low.rate else None
