"""Self-training: which messages the autopilot labels for itself, and how many. Such a label is a *guess*."""

from typing import NamedTuple

from streamnb.data.message import Reading
from streamnb.policy.line import Line

DECIDES_FROM = 3
"""The model decides once it has this many labels of each class, the autopilot's own included."""
FIRST_HAM = 30
"""Until there is this much ham, the half of the traffic that looks least like spam is guessed to be ham."""
SURE_HAM, SURE_SPAM = -4.4, 8.0
"""Beyond these scores a label would take no step, so it is not worth its cost."""
HAM_UNDER = 3.2
"""A stranger's message is guessed to be ham this far under the line, and within the bulk of ham: over that
lies the spam that it has yet to learn."""
RATE, BURST = 0.1, {"ham": 300, "spam": 20}
"""How many guesses of each class one message earns, and how many are saved up. A wrong "spam" costs more."""
OF_HAM = 0.9
"""Where the share of spam is known, the part of the rest that is guessed to be ham, from the lowest up."""
MAILBOX_HAM = 2000
"""Mailboxes' owners label no good mail. So until there are this many ham labels, sure ham is guessed too,
and `RATE` does not apply."""
PER_SPAM_LABEL, IN_MAILBOXES = 6, 3
"""The most spam guesses for each spam label that was given: in general, and in mailboxes, where no review
would catch a wrong one."""


class Labels(NamedTuple):
    """How many labels stand."""

    ham: int
    spam: int
    given_spam: int
    """The spam labels that are no guesses."""
    ready: bool

    @classmethod
    def of(cls, ham: int, spam: int, own_spam: int) -> "Labels":
        return cls(ham, spam, spam - own_spam, min(ham, spam) >= DECIDES_FROM)


def lacks_ham(labels: Labels, spam_share: float | None) -> bool:
    return spam_share is not None and labels.ham < MAILBOX_HAM


def guess(
    score: float,
    reading: Reading,
    returning: bool,
    watched: bool,
    line: Line,
    labels: Labels,
    spam_share: float | None,
) -> str | None:
    """The label that a message could be given. Its sender may be `returning`, with a good record, and
    `Mailboxes` gives `watched` and `spam_share`."""
    if not labels.spam:
        return None
    over = reading.spam > reading.reject_above
    if labels.ham < FIRST_HAM:
        return "ham" if score <= line.quantile(0.5) and not over else None
    if score <= SURE_HAM:
        return "ham" if lacks_ham(labels, spam_share) else None
    # These two are how it learns the good messages that look like spam.
    if (returning or watched) and score < min(line.at, line.usual):
        return "ham"
    if watched and score < SURE_SPAM and (reading.new_kind or reading.spared_as_bulk()):
        return "ham"
    if score < min(line.edge, line.at - HAM_UNDER):
        # Where much of the traffic is spam, the upper part of what scores as ham is spam too.
        return None if spam_share and score > line.quantile(OF_HAM * (1 - spam_share)) else "ham"
    # Nobody looks in Junk, so one wrong guess would lose all further mail of a list or a newsletter.
    if returning or watched or reading.new_kind or reading.as_bulk is not None:
        return None
    return "spam" if over and line.at < score < SURE_SPAM else None


class PseudoLabeler:
    """Keeps the guesses of all scorers within the bounds."""

    def __init__(self) -> None:
        self._seen = 0
        self._spent = {label: -float(saved) for label, saved in BURST.items()}

    def admits(self, label: str | None, labels: Labels, waiting_spam: int, spam_share: float | None) -> bool:
        """Ask it about every message. `waiting_spam` are the spam labels that are yet to be taught."""
        self._seen += 1
        own = labels.spam - labels.given_spam + waiting_spam
        most = (PER_SPAM_LABEL if spam_share is None else IN_MAILBOXES) * labels.given_spam
        if label is None or (label == "spam" and own >= most):
            return False
        if label == "ham" and lacks_ham(labels, spam_share):
            return True
        earned = RATE * self._seen
        spent = max(self._spent[label], earned - BURST[label]) + 1
        if spent <= earned:
            self._spent[label] = spent
        return spent <= earned
