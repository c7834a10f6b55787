"""Which messages of the traffic the filter labels for itself, and whether people contradict those."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping

import msgspec

from streamnb.models.base import SPAM_CLASSES
from streamnb.policy.line import Line, shift
from streamnb.policy.pilot import DECIDES_FROM
from streamnb.records import Action

SURE_HAM, SURE_SPAM = -5.0, 8.0
"""Beyond these scores a label would take no step, so it is not worth its cost."""
HAM_UNDER, HAM_FOLLOWS = -2.2, 0.6
"""Ham is guessed under this score, plus this share of the line."""
SPAM_OVER = 0.9
"""Spam is guessed this far over the line."""
RATE, BURST = 0.1, {"ham": 50, "spam": 20}
"""Labels of each class for each message, and how many can be saved up. Wrong ones for spam cost more."""
FIRST_HAM, FIRST_QUANTILE = 30, 0.5
"""Until there is this much ham, the half of the traffic that looks least like the known spam stands in."""
GUESSES = 10_000
"""How many of the latest guesses are kept, to compare with what people say later."""
TOLERATED = {"reports": (0.08, 10), "audits": (0.25, 3)}
"""For each check, the share of wrong guesses that is tolerated, and how many more raise the alarm."""


class Excess(msgspec.Struct):
    """Errors beyond a tolerated share (a CUSUM). Its alarm lasts until right guesses have worked them off."""

    errors: float = 0.0
    alarm: bool = False

    def add(self, check: str, guesses: int, wrong: int) -> None:
        tolerated, limit = TOLERATED[check]
        self.errors = min(max(self.errors + wrong - tolerated * guesses, 0.0), limit)
        self.alarm = self.errors >= limit or (self.alarm and self.errors > 0)


Checks = dict[str, dict[str, Excess]]
"""By class and check."""


class Tutor:
    def __init__(self, ham_cost: float, scores: Iterable[float] = (), checks: Checks | None = None) -> None:
        self._line, self._spam_over = Line(scores), SPAM_OVER + max(0.0, shift(ham_cost))
        self.checks = checks or {label: {check: Excess() for check in TOLERATED} for label in SPAM_CLASSES}
        self._seen = 0
        self._spent = {label: -float(saved) for label, saved in BURST.items()}
        self._guesses: OrderedDict[Hashable, tuple[str, bool]] = OrderedDict()

    def alarms(self) -> list[str]:
        return [
            f"{check} show that too many of its own {label} labels are wrong"
            for label, checks in self.checks.items()
            for check, excess in checks.items()
            if excess.alarm
        ]

    def label(
        self, id: Hashable, score: float, action: Action, audit: bool, labels: Mapping[str, int]
    ) -> str | None:
        """The label to give a scored message, if any. `labels` counts those that stand."""
        if "spam" not in labels:
            return None
        self._line.see(score)
        self._seen += 1
        if labels.get("ham", 0) < FIRST_HAM:
            lower = sum(other < score for other in self._line.scores)
            usual = action != "reject" and lower < FIRST_QUANTILE * len(self._line.scores)
            return "ham" if usual and self._spend("ham") else None
        if SURE_HAM < score < HAM_UNDER + HAM_FOLLOWS * self._line.at:
            guess = "ham"
        elif labels["spam"] >= DECIDES_FROM and self._line.at + self._spam_over < score < SURE_SPAM:
            guess = "spam"
        else:
            return None
        self._guesses[id] = guess, audit
        if len(self._guesses) > GUESSES:
            self._guesses.popitem(last=False)
        self.checks[guess]["reports"].add("reports", 1, 0)
        return guess if self._spend(guess) else None

    def _spend(self, label: str) -> bool:
        earned = RATE * self._seen
        spent = max(self._spent[label], earned - BURST[label]) + 1
        if spent <= earned:
            self._spent[label] = spent
        return spent <= earned

    def told(self, id: Hashable, label: str) -> None:
        """A person has labelled the message, and was believed."""
        if id in self._guesses:
            guess, audited = self._guesses.pop(id)
            self.checks[guess]["reports"].add("reports", 0, label != guess)
            if audited:
                self.checks[guess]["audits"].add("audits", 1, label != guess)
