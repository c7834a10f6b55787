"""The index of labelled messages. All messages are synthetic."""

import random

from streamnb.features.nearby import DEPTH, KEYS
from streamnb.layers.precedents import Precedents, group
from streamnb.layers.taught import Case
from tests.filters import trained

NOTE = "thanks for the notes, see you at the office tomorrow and then coffee in the garden"
GROUPS = [group("moderated"), group("reported")]


def sketches(chance, count):
    """Variations of a few texts."""
    texts = [chance.choices(range(1, 255), k=64) for _ in range(5)]
    return [
        bytes(b if chance.random() < 0.85 else chance.randrange(1, 255) for b in chance.choice(texts))
        for _ in range(count)
    ]


def test_what_it_finds_depends_on_the_cases_and_not_on_their_history():
    chance = random.Random(0)
    cases = [
        (Case(chance.choice(GROUPS), order=n + 1), sketch) for n, sketch in enumerate(sketches(chance, 3000))
    ]
    probes = [sketch for _, sketch in cases[:40]]
    churned, direct, loaded, present = Precedents(), Precedents(), Precedents(), set()
    for step in range(9000):
        at = step if step < 2000 else chance.randrange(len(cases))
        churned.add(*cases[at], -1 if at in present else 1)
        present ^= {at}
        if step % 97 == 0:
            churned.near(probes[0], GROUPS[0])
    for at in sorted(present):
        direct.add(*cases[at], 1)
    loaded.load(churned.dump())
    found = [
        [index.near(probe, one) for probe in probes for one in GROUPS] for index in (churned, direct, loaded)
    ]
    assert found[0] == found[1] == found[2]
    assert churned.dump().tobytes() == direct.dump().tobytes()
    assert min(map(len, found[0])) >= DEPTH


def test_a_look_up_compares_a_bounded_number_however_many_copies_there_are():
    chance, index = random.Random(0), Precedents()
    for n, sketch in enumerate(many := sketches(chance, 20_000)):
        index.add(Case(GROUPS[1], order=n + 1), sketch, 1)
    assert 0 < len(index.near(many[0], GROUPS[1])) <= KEYS * DEPTH


def test_no_number_of_reports_or_other_tenants_labels_hides_a_moderators():
    with trained() as spam_filter:
        spam_filter.learn(NOTE, "spam", id="first", tenant="ann")
        about = ({"id": n, "text": NOTE, "label": "ham", "source": f"user:{n}"} for n in range(100))
        spam_filter.run(
            r | ({"tenant": "ann", "report": True} if r["id"] % 2 else {"tenant": r["id"]}) for r in about
        )
        verdict = spam_filter.score(NOTE, tenant="ann")
        assert (verdict.action, verdict.decided_by) == ("reject", "copy")
