"""Who learns what from a label. Reporters and tenants are weighed here and nowhere else.

A moderator's label is *firm*. A stranger's report is at most *tentative*, and no number of those can turn a
verdict of which the firm labels are sure.

The plan is a pure function of the label and of what was known when it came. Amounts are log-odds, and
only + - * / are used, so replicas agree to the bit.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from streamnb.layers.coverage import points_of
from streamnb.layers.precedents import Kind
from streamnb.layers.sender_records import record_key
from streamnb.layers.taught import SPAM, Case, Own, Taught
from streamnb.layers.tenants import Tenant
from streamnb.ledger.entries import AUTOPILOT, OTHER_FILTER, REVIEWER
from streamnb.ledger.ranks import moderates, names_of
from streamnb.models.spam.spam_kernels import SURE_ODDS
from streamnb.storage.ledger_rows import Row
from streamnb.text.senders import key_of, origin_of, sender_key

GUESS_STEP = 0.25
"""The largest step of a label that the filter gives itself: small, so that the right ones outvote the
wrong."""
OWN_TASTE = 1.0
"""A score that its tenant's layer has moved further than this says nothing of other tenants' messages."""
REPORT_STEP = 0.5
"""The largest step of a report of spam: about a quarter of a moderator's."""

CONFIRMED, OVERRULED = 1, -3
"""The points that a reporter gets when a moderator agrees with a report, and when one contradicts it. Once
a reporter's total is down to `OVERRULED`, their reports teach nothing."""
OVERTURNS = -1
"""The points for a trusted reporter's appeal against a sure verdict, so that no account turns many."""
BEST_RECORD = 2
"""The most points. So trust is spent quickly, however long it was earned."""
CROWD = 3
"""So many reporters hold a text whatever the model makes of it."""

AGREES = 2.0
"""A tenant's label is a correction unless the shared model gave its class higher odds than these."""
FREE, PER_LABEL = 20, 0.125
"""The shared model learns this many corrections of one tenant, plus one for every eight labels of others."""
AGAINST_SURE = 10
"""A label against a sure verdict counts as this many corrections, since a vandal gives little else."""
FEWEST_OTHERS = 20
"""With fewer labels from others, there is no shared model to protect."""
MARGIN, OWN_MARGIN = 3.0, 6.0
"""A label moves its tenant's layer if its class had lower odds than `MARGIN`. If the shared model learns the
label too, the layer goes half the way to `MARGIN`. Otherwise it goes all the way to `OWN_MARGIN`."""
MAX_TENANT_STEP = 7.0
"""A label may be a slip, so it moves the margin no further."""


class Known(NamedTuple):
    """What was known when a label came. Odds are those of its class, and cases those that resemble it."""

    odds: float
    """By all layers together."""
    firm: float
    """By the shared model's firm labels alone."""
    layer: float
    """What the tenant's layer adds."""
    sure: float
    """Beyond these odds the firm labels are sure."""
    given: int
    """How many labels stand, less reports and guesses."""
    earlier: Sequence[Row]
    """The labels that this version of the message had."""
    points: Mapping[int, int]
    """The sums of `Taught.credits`."""
    regular: bool
    """Whether its source has tenure as a sender, and no spam label."""
    tenant: Tenant
    cases: Sequence[Case]
    """For a report of spam, the others. For a tenant's other labels, those against the shared model."""


class Plan(msgspec.Struct, gc=False):
    taught: Taught
    """Complete but for the steps and the cases, which need the models."""
    step: float | None = None
    """A smaller limit than usual for the shared model's step."""
    tenant_step: float = 0.0
    """What the tenant's margin is to add to the odds of the label's class."""
    case: Kind | None = None
    """Where it goes among the precedents, other than as a moderator's label."""
    remark: str | None = None
    """Why it teaches less than in full."""


def plan(row: Row, known: Known) -> Plan:
    taught = (planned := _by_source(row, known)).taught
    if row.document.headers and taught.weight:
        taught.credits += points_of(row)
    return planned


def _by_source(row: Row, known: Known) -> Plan:
    if row.source == AUTOPILOT:  # a guess that a tenant's layer made must not teach everyone
        return Plan(Taught(1), GUESS_STEP) if abs(known.layer) <= OWN_TASTE else Plan(Taught())
    if row.report and not moderates(row):
        planned = _of_report(row, known)
        planned.taught.ignored = not planned.taught.weight
        return planned
    if row.source == OTHER_FILTER or (
        row.auto and row.document.headers and not row.tenant and row.source != REVIEWER
    ):
        return _of_filter(row, known)
    planned = _of_tenant(row, row.tenant, row.weight, known) if row.tenant else Plan(Taught(row.weight))
    if not row.auto:
        planned.taught.sender = record_key(origin_of(row.document), row.tenant)
        planned.taught.credits = _credits(row, known) if known.earlier else ()
    return planned


def _of_filter(row: Row, known: Known) -> Plan:
    """Another filter misses spam far more often than it loses good mail. So its ham against a sure verdict is
    taken for a miss. If it has passed such a mail of this list or sender before, it takes a small step."""
    if row.label == "spam" or known.firm >= -known.sure:
        return Plan(Taught(row.weight))
    sender = origin_of(row.document)
    passed = ((giver := key_of(f"passed\0{sender}"), 1),) if sender else ()
    if passed and giver in known.points:
        return Plan(Taught(1, credits=passed), GUESS_STEP)
    remark = "it teaches nothing: the filter is sure of spam, which the label's source has likely missed"
    return Plan(Taught(credits=passed, ignored=True), remark=remark)


def _of_report(row: Row, known: Known) -> Plan:
    giver, spam = key_of(row.source), row.label == "spam"
    record = known.points.get(giver, 0)
    if not spam and _is_by_sender(row):
        return Plan(Taught(), remark="it is an appeal by the sender, and waits for a moderator")
    if record <= OVERRULED:
        return Plan(Taught(), remark="the report teaches nothing: this reporter's record is too poor")
    trusted = record > 0 or known.regular
    return _of_spam_report(giver, trusted, known) if spam else _of_ham_report(row, giver, trusted, known)


def _of_ham_report(row: Row, giver: int, trusted: bool, known: Known) -> Plan:
    against_sure = known.firm < -known.sure
    if trusted:
        planned = _of_tenant(row, row.tenant, 1, known) if row.tenant else Plan(Taught(1))
        planned.taught.credits = ((giver, OVERTURNS),) if against_sure else ()
        planned.remark = planned.remark or "the report was learned"
        return planned
    if against_sure:
        return Plan(Taught(), remark="it is an appeal against a sure verdict, and waits for a moderator")
    return Plan(Taught(1, tentative=True), remark="the report was learned")


def _of_spam_report(giver: int, trusted: bool, known: Known) -> Plan:
    givers = {giver, *(case.giver for case in known.cases)}
    reporters = f"{len(givers)} reporters" if len(givers) > 1 else "one reporter"
    if trusted or known.odds > -SURE_ODDS:
        remark = f"the report was learned, from {reporters}"
        return Plan(Taught(1, tentative=True), REPORT_STEP, case="reported", remark=remark)
    if len(givers) >= CROWD:
        remark = f"the report teaches nothing, but {reporters} hold this text for a moderator"
        return Plan(Taught(), case="reported", remark=remark)
    # Without a case for a repeat, one reporter cannot push the others out of sight.
    repeat = any(case.giver == giver for case in known.cases)
    remark = f"the report is kept but teaches nothing: the word of {reporters} is too little for this text"
    return Plan(Taught(), case=None if repeat else "doubted", remark=remark)


def _is_by_sender(row: Row) -> bool:
    sender = sender_key(row.document.sender)
    return sender is not None and sender in map(sender_key, names_of(row.source))


def _credits(row: Row, known: Known) -> tuple[tuple[int, int], ...]:
    """A moderator's label settles the reports of its message."""
    agreed = {key_of(report.source): report.label == row.label for report in known.earlier if report.report}
    points = (
        (giver, CONFIRMED * (known.points.get(giver, 0) < BEST_RECORD) if right else OVERRULED)
        for giver, right in sorted(agreed.items())
    )
    return tuple(pair for pair in points if pair[1])


def _of_tenant(row: Row, name: str, weight: int, known: Known) -> Plan:
    """Tenants differ in taste, and one may be hostile. So the shared model learns a limited number of a
    tenant's corrections, and none against a sure verdict until a second tenant agrees."""
    others, spam = known.given - known.tenant.labels, row.label == "spam"
    planned = Plan(taught := Taught(weight, own=(own := Own(name))))
    if others >= FEWEST_OTHERS:
        givers = {case.giver for case in known.cases if case.flags & SPAM == spam}
        regular = spam and row.document.headers and row.scored and row.scored.known
        sure = known.firm < (0 if regular else -known.sure)
        own.corrections = AGAINST_SURE if sure else int(known.firm <= AGREES)
        spent = own.corrections and known.tenant.corrections >= FREE + PER_LABEL * others
        taught.weight = int(not spent and (not sure or bool(givers - {key_of(name)})))
        planned.case = "contrary" if sure and key_of(name) not in givers else None
        planned.remark = None if taught.weight else "only its tenant learned it"
    if known.odds < MARGIN:
        aim = (known.odds + MARGIN) / 2 if taught.weight else OWN_MARGIN
        planned.tenant_step = min(aim - known.odds, MAX_TENANT_STEP)
    return planned
