"""Which messages of the traffic the filter labels for itself, and how many."""

from typing import NamedTuple

from streamnb.policy.line import Line

DECIDES_FROM = 3
"""The model decides once it has this many labels of each class, the autopilot's own included."""
FIRST_HAM = 30
"""Until there is this much ham, the half of the traffic that looks least like the known spam stands in."""
SURE_HAM, SURE_SPAM = -4.4, 8.0
"""Beyond these scores a label would take no step, so it is not worth its cost."""
HAM_UNDER = 3.2
"""A stranger's message is guessed to be ham this far under the line, and within the bulk of ham: over that
lies the spam that it has yet to learn."""
RATE, BURST = 0.1, {"ham": 300, "spam": 20}
"""Labels of each class for each message, and how many can be saved up. Wrong ones for spam cost more."""
PER_SPAM_LABEL = 6
"""It has at most so many spam labels of its own for each that it was given."""


class Labels(NamedTuple):
    """How many stand."""

    ham: int
    spam: int
    given_spam: int
    """Less the autopilot's own."""
    ready: bool

    @classmethod
    def of(cls, ham: int, spam: int, own_spam: int) -> "Labels":
        return cls(ham, spam, spam - own_spam, min(ham, spam) >= DECIDES_FROM)


def guess(score: float, known: bool, line: Line, cut: float, labels: Labels) -> str | None:
    """The label that a message could be given. Its sender may be `known`, and `cut` is its own line."""
    if not labels.spam:
        return None
    if labels.ham < FIRST_HAM:
        return "ham" if score <= min(line.median, cut if labels.ready else score) else None
    if known:  # this is how it learns the good messages that look like spam
        return "ham" if SURE_HAM < score < min(line.at, line.usual) else None
    if SURE_HAM < score < min(line.edge, line.at - HAM_UNDER):
        return "ham"
    return "spam" if labels.ready and max(cut, line.at) < score < SURE_SPAM else None


class Tutor:
    """It keeps the guesses of all scorers within the bounds."""

    def __init__(self) -> None:
        self._seen = 0
        self._spent = {label: -float(saved) for label, saved in BURST.items()}

    def admits(self, label: str | None, labels: Labels, waiting_spam: int) -> bool:
        """Ask it about every message. `waiting_spam` are the spam labels that are yet to be taught."""
        self._seen += 1
        own = labels.spam - labels.given_spam + waiting_spam
        if label is None or (label == "spam" and own >= PER_SPAM_LABEL * labels.given_spam):
            return False
        earned = RATE * self._seen
        spent = max(self._spent[label], earned - BURST[label]) + 1
        if spent <= earned:
            self._spent[label] = spent
        return spent <= earned
