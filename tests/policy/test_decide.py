"""`decide` against the table in the manual, for every kind of evidence."""

import random
import re
from itertools import combinations, product
from pathlib import Path
from typing import get_args

import pytest

from streamnb.data.answers import DecidedBy
from streamnb.data.message import Reading
from streamnb.policy.decide import Evidence, Precedent, decide
from tests.filters import trained
from tests.policy.manual import LINES, by_the_manual
from tests.synthetic import labelled, text

PAGE = (Path(__file__).parents[2] / "docs/verdicts.md").read_text()
NO_YES = (False, True)


def all_evidence():
    over = [{name: p} for name in ("own", "unblamed", "as_bulk") for p in (0.99, 0.999)]
    flags = [
        {name: True} for name in ("correspondent", "new_kind", "form", "by_tentative", "common", "unfamiliar")
    ]
    findings = [{}, *over, *flags, *(one | other for one, other in combinations(over[::2] + flags, 2))]
    readings = [
        Reading(spam, 0.2, 0.99, ready, 0, passage, drawn=drawn, **found)
        for spam, ready, passage in product((0.1, 0.2, 0.99, 0.999), NO_YES, NO_YES)
        for drawn in (None, "score", "audit", "unfamiliar")
        for found in (
            findings if spam > 0.99 and ready and not passage else [{}, flags[-1], {"contested": True}]
        )
    ]
    classes, bounds = (None, "ham", "spam"), (None, "resemblance", "copy")
    precedents = [Precedent(*fields) for fields in product(classes, classes, (*bounds, "report"), bounds)]
    precedents += [
        Precedent(None, copy, held, None, said)
        for copy, held, said in product(classes, (None, "report"), classes[1:])
    ]
    others = list(product((None, "allow", "deny"), NO_YES, NO_YES, NO_YES, NO_YES))
    return (
        Evidence(reading, precedent, *rest)
        for reading in readings
        for precedent in precedents
        for rest in others
    )


def test_it_matches_the_manual_line_by_line():
    rows = [row.split(" | ") for row in re.findall(r"^\| \d+ \| (.*) \|$", PAGE, re.M)]
    given = [(set(), set()) for _ in LINES]
    for evidence in all_evidence():
        line, action, cause = by_the_manual(evidence)
        assert decide(evidence) == (action, cause), (line + 1, evidence)
        given[line][0].add(action), given[line][1].add(cause)
    assert given == [tuple(set(re.findall("`(.+?)`", cell)) for cell in row[1:]) for row in rows]
    assert {cause for _, causes in given for cause in causes} == set(get_args(DecidedBy))


SETTINGS = [{}, {"base_rate": 0.001}, {"accept_below": 0.9, "reject_above": 0.9}, {"autopilot": True}]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_guard_holds_under_any_settings(settings):
    spam = max((record["text"] for record in labelled(50, spam_share=1)), key=len)
    missed = "thanks for the coffee today the project notes and agenda for the meeting are in the kitchen"
    wronged = (
        "urgent winner claim your free cash prize bonus voucher now exclusive lottery jackpot reward offer"
    )
    with trained(count=2000, **settings) as spam_filter:
        padded = spam_filter.score(f"{text(random.Random(0), 'ham', 500)} {spam}")
        assert (padded.label, padded.action, padded.decided_by) == ("ham", "review", "passage")
        spam_filter.learn(missed, "spam")
        spam_filter.learn(wronged, "ham")
        copy, like = (
            spam_filter.score(f"{missed} {more}") for more in ("x", "sorry mum, see you at home for dinner")
        )
        assert (copy.action, copy.decided_by) == ("reject", "copy")
        assert like.action != "accept"
        assert spam_filter.score(f"{wronged} casino pills loan crypto profit deal").action != "reject"


def test_a_label_outranks_the_senders_record_and_a_rule_on_its_own_message_only():
    with trained() as spam_filter:
        spam_filter.run(labelled(5, spam_share=1, sender="shop"))
        spam_filter.learn(offer := "claim your free bonus voucher today", "ham", id="m", sender="shop")
        assert spam_filter.score(offer, id="next", sender="shop").action != "reject"
        spam_filter.rule("deny", sender="shop")
        again, other = (spam_filter.score(offer, id=id, sender="shop") for id in ("m", "next"))
        assert [(v.action, v.decided_by) for v in (again, other)] == [("accept", "label"), ("reject", "rule")]


def test_a_text_that_is_labelled_ham_is_no_cover_for_a_passage_of_spam():
    spam = max((record["text"] for record in labelled(50, spam_share=1)), key=len)
    with trained(count=2000) as spam_filter:
        spam_filter.learn(good := text(random.Random(0), "ham", 500), "ham")
        assert [spam_filter.score(t).decided_by for t in (f"{good} ", f"{good} {spam}")] == [
            "copy",
            "passage",
        ]
