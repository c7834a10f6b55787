"""The machine reviewer: a thread that asks about held messages within a budget, and labels them."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Sequence

import prometheus_client as prometheus

from streamnb.data.durations import DAY
from streamnb.engine.engine import Engine
from streamnb.errors import InputError, StreamnbError
from streamnb.intake import clock
from streamnb.ledger.entries import REVIEWER, Label
from streamnb.review.chat import Chat, prompt
from streamnb.review.queue import for_reviewer
from streamnb.storage.label_queries import LabelQueries
from streamnb.storage.queue_queries import QueueQueries
from streamnb.storage.remembered import Remembered

_log = logging.getLogger("streamnb")
_PAUSE_SECONDS = 2.0
"""Between looks at a queue that has nothing to ask about, and after a first failure."""
_LONGEST_PAUSE_SECONDS = 600
_HOUR_SECONDS = 3600
_WAVE_SHARE = 0.1
"""The most of a day's calls that one wave gets."""


class Reviewer:
    def __init__(
        self,
        engine: Engine,
        chat: Chat,
        budget: int,
        learn: Callable[[Sequence[Label]], object],
        registry: prometheus.CollectorRegistry,
    ) -> None:
        if not engine.model_settings.layered or not engine.settings.remember:
            raise InputError("the reviewer needs the default model with spam and ham, and --remember over 0")
        self._engine, self._chat, self._budget, self._learn = engine, chat, budget, learn
        self._day, self._calls = 0, 0
        """The day in UTC, counted from the epoch, and the calls that have been made on it."""
        self._wave_calls: Counter[str | None] = Counter()
        self._not_before: dict[int, float] = {}
        """By a message's number, when it may be asked about again: never, once it has had an answer."""
        self._results = prometheus.Counter(
            "streamnb_reviewer_calls", "Calls of the machine reviewer", ["result"], registry=registry
        )
        left = prometheus.Gauge("streamnb_reviewer_calls_left", "Calls left today", registry=registry)
        left.set_function(lambda: max(budget - self._calls, 0) if self._day else math.nan)

    def run(self, in_charge: Callable[[], bool], stopping: threading.Event) -> None:
        groups: list[list[Remembered]] = []
        pause, backoff, trouble = 0.0, _PAUSE_SECONDS, None
        while not stopping.wait(pause):
            try:
                if not in_charge():
                    self._day = 0  # another process spends the budget meanwhile
                groups = (groups or self._round()) if in_charge() and self._has_calls_left() else []
                pause = 0 if groups else _PAUSE_SECONDS
                if groups and self._review(groups.pop(0), stopping):
                    if trouble:
                        _log.info("the reviewer has resumed")
                    backoff, trouble = _PAUSE_SECONDS, None
            except Exception as error:  # no fault of the reviewer's may stop the verdicts
                if str(error) != trouble and not stopping.is_set():
                    unexpected = not isinstance(error, StreamnbError)
                    _log.warning("the reviewer leaves messages in the queue: %s", error, exc_info=unexpected)
                trouble, pause = str(error), _PAUSE_SECONDS
                if not isinstance(error, InputError):  # else crafted messages could stall the reviewer
                    pause = max(backoff, min(getattr(error, "seconds", None) or 0, _HOUR_SECONDS))
                    backoff = min(2 * backoff, _LONGEST_PAUSE_SECONDS)

    def _has_calls_left(self) -> bool:
        """On a new day, or after taking over from another process, first read what was spent."""
        if (today := clock.now() // DAY) != self._day:
            with self._engine.query() as tables:
                holds = QueueQueries(tables.connection).holds(REVIEWER)
                by_others = LabelQueries(tables.connection).last_numbered(REVIEWER, f"{today}/")
            own = self._engine.cursor("reviewer:calls") if self._engine.cursor("reviewer:day") == today else 0
            self._day, self._calls, self._wave_calls = today, max(own or 0, by_others), Counter()
            self._not_before = {
                number: math.inf if answered else self._not_before[number]
                for number, answered in holds.items()
                if answered or number in self._not_before
            }
        return self._calls < self._budget

    def _round(self) -> list[list[Remembered]]:
        now, most = clock.now(), _WAVE_SHARE * self._budget
        waiting = [number for number, time in self._not_before.items() if time > now]
        return for_reviewer(self._engine, waiting, {w for w, n in self._wave_calls.items() if n >= most})

    def _review(self, group: list[Remembered], stopping: threading.Event) -> bool:
        """Ask about one message of a group, and label all with the same prompt. False if none is held."""
        with self._engine.query(current=True) as tables:  # they may have been decided or erased by now
            same = tables.recent.at([seen.number for seen in group if seen.version == group[0].version])
        held = [(seen, prompt(seen.document)) for seen in same if seen.action == "review" and seen.document]
        if not held:
            return False
        first, question = held[-1]
        asked = [seen for seen, own in held if own == question]
        call, now = self._spend(first.wave), clock.now()
        # After a failure they wait as long as they have been held, so a message that always fails is cheap.
        self._defer(asked, now + min(now - (first.held or 0), 1000 * _HOUR_SECONDS))
        result = "failed"
        try:
            result = self._chat.ask(question)
        except InputError:
            result = "refused"
            self._defer(asked, math.inf)
            raise
        finally:
            self._results.labels(result).inc()
        if result != "unsure" and not stopping.is_set():
            self._learn([_label(seen, result, call) for seen in asked])
        self._defer(asked, math.inf)
        return True

    def _spend(self, wave: str | None) -> str:
        """Count a call before it is made, so that no crash gives it back. Returns the call's name."""
        self._engine.apply([], {"reviewer:day": self._day, "reviewer:calls": self._calls + 1})
        self._calls += 1
        self._wave_calls[wave] += 1
        if self._calls == self._budget:
            _log.warning("the reviewer makes the last of today's %d calls", self._budget)
        return f"{self._day}/{self._calls}"

    def _defer(self, messages: Sequence[Remembered], until: float) -> None:
        self._not_before.update((seen.number, until) for seen in messages)


def _label(seen: Remembered, answer: str, call: str) -> Label:
    """The label has no text, so it cannot bring back a message that was erased during the call. Its undo key
    names the call, and so tells a labeler that takes over how many calls have been made."""
    label = Label(id=seen.id, label=answer, source=REVIEWER, time=clock.now(), auto=True)
    label.tenant, label.version, label.undo_key = seen.tenant, seen.version, call
    return label
