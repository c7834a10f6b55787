"""Whether a mail host can switch over: its verdicts, checked against where its mail has ended up."""

from collections.abc import Sequence
from typing import NamedTuple

from streamnb.data.status import Readiness
from streamnb.ledger.entries import AUTOPILOT
from streamnb.storage.tables import Tables

FEWEST_SPAM, FEWEST_HAM = 100, 1000
LEAST_CAUGHT, MOST_LOST = 0.9, 0.003
SUREST = 0.8
"""Among this part of the rejected spam, from the highest score down, good mail is taken to be absent."""
MOST_MISSED = 0.15
"""No more than this is put down to the other filter's misses, for each spam that it found."""
_LABELS_READ, _FEWEST_LIVE = 20_000, 200
_TRIAL = "a trial with --spam-header, or a comparison of the mailboxes with streamnb trial"


class Check(NamedTuple):
    spam: bool
    """By a person, or else by the other filter."""
    rejected: bool
    score: float
    """On any scale."""


def readiness(checks: Sequence[Check]) -> Readiness:
    """The checks come oldest first. Only the later half counts, since the filter has been learning.

    What only streamnb rejects is partly spam that the other filter missed. How often that happens shows where
    streamnb is surest, and so many are not counted as good mail.
    """
    checks = checks[len(checks) // 2 :]
    spam = sum(check.spam for check in checks)
    caught = sorted((check.score for check in checks if check.spam and check.rejected), reverse=True)
    disputed = [check.score for check in checks if check.rejected and not check.spam]
    surest = caught[: int(SUREST * len(caught))]
    missed = min(sum(score >= surest[-1] for score in disputed) / len(surest), MOST_MISSED) if surest else 0
    found = Readiness(False, [], spam, ham := len(checks) - spam, len(disputed))
    for name, count, fewest in (("spams", spam, FEWEST_SPAM), ("good mails", ham, FEWEST_HAM)):
        if count < fewest:
            found.missing.append(f"about {2 * (fewest - count):,} more {name} to check its verdicts on")
    if spam and ham:
        found.spam_caught = round(len(caught) / spam, 4)
        found.ham_lost = round(max(len(disputed) - missed * len(caught), 0) / ham, 4)
        if found.spam_caught < LEAST_CAUGHT:
            found.missing.append(f"labels on more spam, since it catches under {LEAST_CAUGHT:.0%}")
        if found.ham_lost > MOST_LOST:
            found.missing.append(
                f"labels on the mail that only streamnb calls spam, since over {MOST_LOST:.1%} seems lost"
            )
    found.ready = not found.missing
    return found


def readiness_of(tables: Tables, reject_above: float) -> Readiness | None:
    """From a file's labels. None unless it is in a trial, or has learned mail and has not been served since.

    An imported mail has had no verdict, so the score that it had before it was learned stands in. That says
    nothing of the mail that the imported mailboxes lacked, so it is never enough.
    """
    service, last = tables.meta.mail_service(), [one.position for one in tables.ledger.latest(AUTOPILOT, 1)]
    if not (service.trial if service else any(r.document.headers for r in tables.ledger.at(last).values())):
        return None
    labels = tables.ledger.latest(AUTOPILOT, _LABELS_READ)
    live = [
        Check(one.label == "spam", one.action == "reject", one.score or 0) for one in labels if one.action
    ]
    if len(live) >= _FEWEST_LIVE:
        return readiness(live)
    beliefs = [(one.label == "spam", one.belief) for one in labels if one.belief is not None]
    scores = [(spam, belief if spam else 1 - belief) for spam, belief in beliefs]
    found = readiness([Check(spam, score > reject_above, score) for spam, score in scores])
    found.ready, found.missing = False, [f"verdicts on the mail that arrives now, from {_TRIAL}"]
    return found
