"""The table of docs/verdicts.md, written again from its words."""


def over(e):
    return e.reading.spam > e.reading.reject_above


def doubts(e):
    r = e.reading
    named = (
        e.precedent.not_rejected,
        r.correspondent and "correspondent",
        e.precedent.not_accepted == "report" and r.by_tentative and "report",
        r.form and "form",
        r.own is not None and not r.own > r.reject_above and "quote",
        r.unblamed is not None and not r.unblamed > r.reject_above and "sender",
        r.common and "common",
        (r.unfamiliar or r.new_kind) and "unfamiliar",
        r.as_bulk is not None and not r.as_bulk > r.reject_above and "bulk",
    )
    return [doubt for doubt in named if doubt]


def by_threshold(e):
    action = "accept" if e.reading.spam < e.reading.accept_below else "review"
    return action, "unready" if not e.reading.ready else "unfamiliar" if e.reading.unfamiliar else "score"


def by_reviewer(e):
    if e.precedent.reviewer == "spam" and e.precedent.copy != "ham":
        return "reject", "reviewer"
    unreported = e.precedent.not_accepted != "report"
    return e.precedent.reviewer == "ham" and not e.limit and unreported and ("accept", "reviewer")


LINES = [
    lambda e: e.deleted and ("reject", "deleted"),
    lambda e: e.precedent.label and ({"spam": "reject", "ham": "accept"}[e.precedent.label], "label"),
    lambda e: e.rule == "deny" and ("reject", "rule"),
    lambda e: e.rule == "allow" and e.limit and not e.overdue and ("review", "limit"),
    lambda e: e.rule == "allow" and ("accept", "rule"),
    lambda e: e.precedent.copy == "spam" and ("reject", "copy"),
    by_reviewer,
    lambda e: over(e) and not doubts(e) and not e.reading.drawn and ("reject", "score"),
    lambda e: e.precedent.copy == "ham" and not over(e) and not e.limit and ("accept", "copy"),
    lambda e: e.overdue and ("reject" if over(e) and not doubts(e) else "accept", "timeout"),
    lambda e: over(e) and ("review", [*doubts(e), e.reading.drawn][0]),
    lambda e: e.limit and ("review", "limit"),
    lambda e: e.wave and ("review", "wave"),
    lambda e: (cause := e.precedent.not_accepted or (e.reading.contested and "report")) and ("review", cause),
    lambda e: e.reading.passage and not e.precedent.not_rejected and ("review", "passage"),
    lambda e: e.reading.drawn and ("review", e.reading.drawn),
    by_threshold,
]


def by_the_manual(evidence):
    """The index of the line that decides, its action and its cause."""
    for index, line in enumerate(LINES):
        if answer := line(evidence):
            return index, *answer
    raise AssertionError("the last line always applies")
