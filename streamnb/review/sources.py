"""Who has taught the model, when, and how often each of them disagrees with it and with the others."""

import heapq
from collections import Counter
from datetime import datetime

import msgspec

from streamnb.engine.engine import Engine
from streamnb.intake.clock import moment
from streamnb.ledger.entries import AUTOPILOT
from streamnb.review.contradictions import SAMPLED, conduct_of_sources
from streamnb.review.drift import interval
from streamnb.storage.label_queries import LabelQueries

_HOUR, _DAY = 3600, 86_400
_STEP_SECONDS = (1, 5, 15, 60, 300, 900, _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 30 * _DAY, 365 * _DAY)
_MAX_STEPS = 40
_ENOUGH_LABELS = 5
"""Users report only mistakes, so each has a label or two that disagree. They must not fill the list."""


class Source(msgspec.Struct):
    """Whoever gave some labels or rules."""

    source: str
    """Its name."""
    labels: int
    """Its labels in the ledger."""
    standing: int
    """Those of them that are in the model."""
    auto: int
    """Those of them that are a machine's."""
    judged: int
    """Those of them that came while the model was ready. None of the autopilot's count here."""
    disagreed: int
    """Those of `judged` to which the model gave less than even odds as they came."""
    reports: int
    """Those of its labels that are an end user's reports."""
    parked: int
    """Its labels that wait for their message."""
    rules: int
    """Its rules."""
    last: datetime
    """When it last gave a label or a rule."""
    compared: int
    """How many of its labels were compared with earlier labels on similar messages."""
    contradicted: int
    """Those of `compared` that go against the earlier labels."""
    stands_out: bool = False
    """Whether it is contradicted far more than an honest source is."""


class Sources(msgspec.Struct, tag_field="type", tag="sources"):
    """Who has taught the model."""

    sources: list[Source]
    """Those that most surely contradict the others come first."""
    total: int
    """How many match, listed or not."""


class SourceStep(msgspec.Struct):
    """What a source gave in one step of time."""

    start: datetime
    """When the step begins."""
    labels: int
    """Its labels, parked labels and rules."""
    compared: int
    """How many of them were compared with earlier labels on similar messages."""
    contradicted: int
    """Those of `compared` that go against the earlier labels."""


class SourceHistory(msgspec.Struct, tag_field="type", tag="source"):
    """A source's labels over time, from which to choose the `since` of a revocation."""

    source: str
    """Its name."""
    step_seconds: int
    """The length of a step."""
    steps: list[SourceStep]
    """Oldest first, without the empty ones."""
    suspect_since: datetime | None
    """When it began to stand out, if it does."""


def sources(engine: Engine, search: str, limit: int) -> Sources:
    """The sources whose name holds `search`, in any letter case."""
    search = search.casefold()
    with engine.query() as tables:
        queries = LabelQueries(tables.connection)
        counted = [counts for counts in queries.sources() if search in counts["source"].casefold()]
        sample = queries.sampled(SAMPLED)
    conducts, found = conduct_of_sources(sample), []
    for counts in counted:
        own, counts["last"] = conducts[counts["source"]], moment(counts["last"])
        if counts["source"] == AUTOPILOT:  # it labels what the model believes, so agreement says nothing
            counts |= {"judged": 0, "disagreed": 0}
        counts |= {"compared": len(own.compared), "contradicted": own.contradicted}
        found.append(Source(**counts, stands_out=own.suspect_since is not None))
    return Sources(heapq.nlargest(limit, found, key=_suspicion), len(found))


def _suspicion(s: Source) -> tuple[bool, float, float, int]:
    return s.stands_out, _at_least(s.contradicted, s.compared), _at_least(s.disagreed, s.judged), s.labels


def _at_least(count: int, trials: int) -> float:
    """The low end of the share's interval, so that a few labels do not head the list."""
    return interval(count / trials, trials)[0] if trials >= _ENOUGH_LABELS else 0.0


def history(engine: Engine, source: str) -> SourceHistory:
    with engine.query() as tables:
        queries = LabelQueries(tables.connection)
        times, sample = queries.times_of(source), queries.sampled(SAMPLED)
    span = (max(times, default=0) - min(times, default=0)) / 1000
    seconds = next((step for step in _STEP_SECONDS if span < step * _MAX_STEPS), _STEP_SECONDS[-1])
    step = seconds * 1000
    own = conduct_of_sources(sample)[source]
    compared = Counter(time // step for time, _ in own.compared)
    contradicted = Counter(time // step for time, against in own.compared if against)
    steps = [
        SourceStep(moment(at * step), count, compared[at], contradicted[at])
        for at, count in sorted(Counter(time // step for time in times).items())
    ]
    since = None if own.suspect_since is None else moment(own.suspect_since)
    return SourceHistory(source, seconds, steps, since)
