"""Text of a kind that no label covers. All messages are synthetic."""

import random
import re

import pytest

from tests.filters import spams, trained

SCRIPTS = ["абвгдежзиклмнопрст", "的一是不了人我在有他这中大来上国个到说们", "qwxzjyhc"]


def foreign(letters, count):
    chance = random.Random(0)
    return [" ".join("".join(chance.choices(letters, k=5)) for _ in range(8)) for _ in range(count)]


@pytest.mark.parametrize("letters", SCRIPTS)
def test_it_is_held_and_not_rejected_until_labels_cover_it(letters):
    with trained(accept_below=1e-9, reject_above=1e-9) as spam_filter:
        [text] = foreign(letters, 1)
        verdict = spam_filter.score(text)
        assert (verdict.action, verdict.decided_by) == ("review", "unfamiliar")
        spam_filter.learn(text[: len(text) // 2], "spam")
        assert spam_filter.score(text).action == "reject"


@pytest.mark.parametrize("letters", SCRIPTS)
def test_the_autopilot_has_a_sample_reviewed_and_teaches_itself_nothing(letters):
    with trained(memory=64, autopilot=True) as spam_filter:
        verdicts = spam_filter.run({"id": n, "text": text} for n, text in enumerate(foreign(letters, 500)))
        assert {verdict.decided_by for verdict in verdicts} == {"unfamiliar"}
        assert 5 <= sum(verdict.action != "accept" for verdict in verdicts) <= 6 + 0.02 * 500
        assert not any(spam_filter.status().autopilot.labels.values())


def test_known_spam_does_not_pass_for_it_by_adding_nonsense():
    with trained() as spam_filter:
        nonsense = " ".join(foreign(SCRIPTS[2], 5))
        texts = (re.sub(r"(\S+ ){3}", lambda m: f"{m[0]}zq{m.end()}x ", r["text"]) for r in spams(50))
        verdicts = spam_filter.run({"text": f"{text} {nonsense}"} for text in texts)
        passed = [
            len(r["text"].split())
            for r, v in zip(spams(50), verdicts, strict=True)
            if v.decided_by == "unfamiliar"
        ]
        assert max(passed, default=0) < 16  # a few words between nonsense are too little to tell
