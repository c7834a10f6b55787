"""Who learns what from a label, and with what step. Ranks, reporters' records and tenants' say are weighed
here and nowhere else.

It is a pure function of the label and of what was known when it came. Amounts are log-odds, and only
+ - * / are used, so replicas agree to the bit.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from streamnb.layers.precedents import case_of, group
from streamnb.layers.senders import points_for
from streamnb.layers.taught import BELIEVED, CORRECTS, LONE, SPAM, Case, Own, Taught, key_of
from streamnb.layers.tenants import Tenant
from streamnb.ledger.entries import AUTOPILOT
from streamnb.ledger.ranks import moderates
from streamnb.ledger.standing import Standing
from streamnb.models.spam.model import Step
from streamnb.storage.ledger import Row

GUESS_STEP = Step(0.1)
"""For a label that the filter gives itself: small, so that the right ones outvote the wrong."""
RUN, RUN_PER_HAM = 5, 0.1
"""Feedback is one-sided after this many spam labels in a row, and this many more for each ham label."""

VOICE, PER_POINT = 3.0, 2.0
"""What an unknown reporter is worth, and what each point of a record adds."""
BEST_RECORD, WORST_RECORD = 2, -10
"""Trust that was earned is spent quickly, and a troll needs long to earn it back."""
OVERRULED = -3
"""The points for a report that a moderator contradicts. One that anybody confirms gets 1."""
BELIEVED_OVER = -0.5
"""A report teaches once the model's odds and the reporters' voices add up to this."""
SUREST = 9.0
"""The model's doubt counts up to this, so three unknown reporters are always believed."""
PLAUSIBLE, IMPLAUSIBLE = 1.0, -1.0
"""The first report of a text earns a point if its odds are over the one, and costs one under the other."""
YOUTH = 20.0
"""Divided by the labels of the reported class: how much a model that has seen few underrates the next."""
HAM_BENEFIT = 4.0
"""Lost ham costs more than delivered spam, so a report of it is believed sooner."""
MAX_REPORT_WEIGHT = 3

CONTRARY, SURE = -1.0, -7.0
"""A tenant's label with shared odds under the first goes against the shared model. Under the second, that
learns it only once another tenant says the same."""
HABIT = 1.0
"""A tenant whose layer already adds this much to a contrary label's odds is showing its taste."""
FREE_SAY, SAY_PER_LABEL = 20, 0.25
"""What a tenant may spend on the shared model: this much, and this for each label that others have given."""
AGREES = 2.0
"""Over these shared odds a label agrees with the shared model, and hardly moves it."""
AGREEING_COST, DOUBTFUL_COST, CONTRARY_COST = 1, 4, 10
DISTRUST = -10
"""A tenant whose credit has sunk to this is heard only where it agrees or is backed."""
FEWEST_OTHERS = 20
"""With fewer labels from others, there is no shared model to protect."""
MARGIN, TARGET = 3.0, 6.0
"""A label moves its tenant's margin if that gave its class lower odds than the first: half the way there if
the shared model learns it too, and otherwise to the second."""
MAX_TENANT_STEP = 7.0
"""A label may be a slip, so it moves the margin no further."""


class Known(NamedTuple):
    """What was known when a label came. Cases are those that resemble it, the latest first."""

    odds: float
    """Those of the label's class, with the tenant's layer and the sender's record."""
    shared: float
    """Those of the shared model alone."""
    layer: float
    """What the tenant's layer adds to them."""
    standing: Standing
    earlier: Sequence[Row]
    """The labels that this version of the message had."""
    reports: Sequence[Case]
    moderated: int
    """The order of the latest moderator's case. It has settled the reports before it."""
    reporters: Mapping[int, int]
    """Each one's record."""
    tenant: Tenant
    contrary: Sequence[Case]


class Plan(msgspec.Struct, gc=False):
    taught: Taught
    """All of it but the steps, which the models take."""
    step: Step | None = None
    tenant_step: float = 0.0
    """What the tenant's margin is to add to the odds of the label's class."""
    remark: str | None = None
    """Why it teaches less than in full."""


def plan(row: Row, known: Known) -> Plan:
    if row.source == AUTOPILOT:  # a guess that a tenant's layer made must not teach everyone
        return Plan(Taught(1), GUESS_STEP) if abs(known.layer) <= 1 else Plan(Taught())
    planned, lone = Plan(taught := Taught(row.weight)), False
    if moderates(row):
        taught.credits = _settle(row, known) if known.reports or known.earlier else ()
    elif row.report:
        lone = _weigh_report(planned, row, known)
    if not taught.weight:
        return planned
    backed = taught.weight >= MAX_REPORT_WEIGHT
    taught.sender = None if lone else points_for(row)
    if row.tenant:
        taught.own = _weigh_tenant(planned, row, row.tenant, known)
        aim = 0.0 if lone else (known.odds + MARGIN) / 2 if taught.weight else TARGET
        planned.tenant_step = min(aim - known.odds, MAX_TENANT_STEP) if known.odds < MARGIN else 0.0
    if row.report and row.label == "spam" and taught.weight and not backed and _is_one_sided(known.standing):
        planned.step = Step(0.0)  # with no ham to push back, steps would only drag every score one way
    return planned


def _weigh_report(planned: Plan, row: Row, known: Known) -> bool:
    """Returns whether it calls a text spam against the model, on one unproven reporter's word."""
    voice, spam, records = key_of(row.source), row.label == "spam", known.reporters

    def worth(voice: int) -> float:
        return VOICE + PER_POINT * _bounded(records.get(voice, 0))

    near = [case for case in known.reports if case.flags & SPAM == spam]
    own = [case.flags for case in near if case.voice == voice]
    others = sorted({case.voice for case in near if case.voice != voice and worth(case.voice) > 0})
    youth = YOUTH / (1 + len(known.standing.classes[row.label]))
    belief = max(known.odds, -SUREST) + youth + HAM_BENEFIT * (not spam)
    believed = belief + worth(voice) + sum(map(worth, others)) > BELIEVED_OVER
    against = known.odds < 0 or any(flags & LONE for flags in own)
    lone = believed and spam and against and not others and records.get(voice, 0) < BEST_RECORD

    points = []
    if not near:
        points = [(voice, 1 if known.odds > PLAUSIBLE else -1 if belief < IMPLAUSIBLE else 0)]
    elif not own and worth(voice) > 0 and near[0].order > known.moderated:
        points = [(near[0].voice, 1)]  # each new reporter confirms the one before
    taught = planned.taught
    taught.weight, taught.credits = (
        min(1 + len(others), MAX_REPORT_WEIGHT) * believed,
        _credits(points, records),
    )
    if believed or not own:  # or one reporter's repeats could push the others out of sight
        flags = CORRECTS * against + BELIEVED * believed + LONE * lone
        taught.cases = (case_of(row, "reported", flags, voice=voice),)

    reporters = f"{1 + len(others)} reporters" if others else "one reporter"
    if not believed:
        planned.remark = (
            f"the report is kept but teaches nothing: the word of {reporters} is too little for this text"
        )
    elif lone:
        planned.remark = "the report was learned, but this text is not rejected until somebody else agrees"
    else:
        planned.remark = f"the report was learned, on the word of {reporters}"
    return lone


def _settle(row: Row, known: Known) -> tuple[tuple[int, int], ...]:
    """A moderator's label settles the reports of its own message, and the last of a text like it."""
    said = {case.voice: bool(case.flags & SPAM) for case in known.reports[:1] if case.order > known.moderated}
    said |= {key_of(report.source): report.label == "spam" for report in known.earlier if report.report}
    points = [
        (voice, 1 if spam == (row.label == "spam") else OVERRULED) for voice, spam in sorted(said.items())
    ]
    return _credits(points, known.reporters)


def _credits(points: Sequence[tuple[int, int]], records: Mapping[int, int]) -> tuple[tuple[int, int], ...]:
    """As much of each reporter's points as keeps the record within its bounds."""
    gains = (
        (voice, _bounded(records.get(voice, 0) + gain) - records.get(voice, 0)) for voice, gain in points
    )
    return tuple(pair for pair in gains if pair[1])


def _bounded(record: int) -> int:
    return max(WORST_RECORD, min(record, BEST_RECORD))


def _weigh_tenant(planned: Plan, row: Row, name: str, known: Known) -> Own:
    """Contrary labels teach a model most, and are also how tenants differ. So the shared model learns one
    if another tenant backs it, or if it is news: a first word on that text, from a tenant that otherwise
    agrees. Then the text itself still scores as before for the others.
    """
    tenant, shared, taught = known.tenant, known.shared, planned.taught
    others = known.standing.given() - tenant.labels
    if others < FEWEST_OTHERS:
        return Own(name, credit=1)
    voice, spam = key_of(name), row.label == "spam"
    near = [case for case in known.contrary if case.flags & SPAM == spam]
    backed = any(case.voice != voice for case in near)
    agrees = shared > AGREES or (shared >= CONTRARY and tenant.credit > DISTRUST)
    news = not agrees and not near and tenant.credit > 0 and shared > SURE and known.odds - shared < HABIT
    credit = 1 if agrees or backed else -(tenant.credit > 2 * DISTRUST)
    cost = AGREEING_COST if shared > AGREES else DOUBTFUL_COST if shared >= CONTRARY else CONTRARY_COST
    left = FREE_SAY + SAY_PER_LABEL * others - tenant.spent
    heard = (agrees or backed or news) and cost <= left
    if all(case.voice != voice for case in near) and (not agrees or any(c.flags & LONE for c in near[:1])):
        flags = SPAM * spam + LONE * (spam and news and heard)
        case = Case(
            group("contrary"), order=2 * row.position - 1, voice=voice, flags=flags, odds=math.floor(shared)
        )
        taught.cases += (case,)
    taught.weight = int(heard)
    if heard:
        return Own(name, cost, credit)
    # The shared model only counts the label as noise, which makes its later steps smaller.
    noted = tenant.credit > DISTRUST and left >= DOUBTFUL_COST
    planned.step = Step(0.0, noise=True) if noted else None
    planned.remark = "; ".join(filter(None, (planned.remark, "only its tenant learned it")))
    return Own(name, DOUBTFUL_COST * noted, min(credit, 0))


def _is_one_sided(standing: Standing) -> bool:
    ham, spam = standing.classes["ham"], standing.classes["spam"]
    run = int(RUN + RUN_PER_HAM * len(ham)) + 1
    return len(spam) >= run and (not ham or spam[-run] > ham[-1])
