"""The table of docs/verdicts.md, written again from its words."""


def over(e):
    return e.reading.spam > e.reading.reject_above


def doubts(e):
    quote = e.reading.own is not None and not e.reading.own > e.reading.reject_above
    named = (e.precedent.not_rejected, e.reading.form and "form", quote and "quote", e.reading.drawn)
    return [doubt for doubt in named if doubt]


def by_threshold(e):
    action = "accept" if e.reading.spam < e.reading.accept_below else "review"
    return action, "score" if e.reading.ready else "unready"


LINES = [
    lambda e: e.deleted and ("reject", "deleted"),
    lambda e: e.precedent.label and ({"spam": "reject", "ham": "accept"}[e.precedent.label], "label"),
    lambda e: e.rule == "deny" and ("reject", "rule"),
    lambda e: e.rule == "allow" and e.limit and not e.overdue and ("review", "limit"),
    lambda e: e.rule == "allow" and ("accept", "rule"),
    lambda e: e.precedent.copy == "spam" and ("reject", "copy"),
    lambda e: over(e) and not doubts(e) and ("reject", "score"),
    lambda e: e.precedent.copy == "ham" and not over(e) and not e.limit and ("accept", "copy"),
    lambda e: e.overdue and ("reject" if over(e) and doubts(e) == [e.reading.drawn] else "accept", "timeout"),
    lambda e: over(e) and ("review", doubts(e)[0]),
    lambda e: e.limit and ("review", "limit"),
    lambda e: e.wave and ("review", "wave"),
    lambda e: e.precedent.not_accepted and ("review", e.precedent.not_accepted),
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
