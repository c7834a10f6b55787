"""After any history, what a client has been told of each message is what `decide` gave. All is synthetic."""

import random
import threading
from collections import defaultdict

import pytest

from streamnb import Verdict
from streamnb.engine.upkeep import Upkeep
from streamnb.policy import policy
from streamnb.policy.policy import Policy
from tests.filters import trained
from tests.policy.manual import by_the_manual
from tests.synthetic import labelled
from tests.traffic.clocks import Clocks
from tests.traffic.copies import ADVERT

TEXTS = [ADVERT, *(record["text"] for record in labelled(9, seed=4))]
TENANTS, SENDERS = [None, "chess", "choir"], [f"user{n}" for n in range(12)]
SETTINGS = [
    {"hold_waves": True},
    {"autopilot": True, "review_share": 0.2},
    {"remember": 25, "hold_waves": True},
]


class Client:
    """It applies verdicts and revisions as the manual says, and spies on the evidence behind them."""

    def __init__(self, spam_filter, monkeypatch):
        self.filter, self.cursor, self.told, self.evidence = spam_filter, 0, {}, defaultdict(list)
        decide, verdicts, asked = policy.decide, Policy.verdicts, []

        def spying(self_, messages, *more):
            asked.clear()
            given = verdicts(self_, messages, *more)
            for message, evidence in zip(messages, asked, strict=True):
                self.evidence[message.id, message.tenant, message.version].append(evidence)
            return given

        monkeypatch.setattr(policy, "decide", lambda evidence: asked.append(evidence) or decide(evidence))
        monkeypatch.setattr(Policy, "verdicts", spying)
        # The Engine's own thread revises too, and the spy can follow only one thread at a time.
        self.turn, work = threading.Lock(), Upkeep._work

        def in_turn(upkeep):
            with self.turn:
                work(upkeep)

        monkeypatch.setattr(Upkeep, "_work", in_turn)

    def send(self, *records, poll=True):
        with self.turn:
            if poll:
                self.poll()
            answers = self.filter.run(records)
        for verdict in (answer for answer in answers if isinstance(answer, Verdict)):
            self.hear(verdict)

    def hear(self, answer):
        """It must be the answer to evidence that was gathered since the last answer on that message."""
        asked = self.evidence[answer.id, answer.tenant, answer.version]
        while by_the_manual(asked.pop(0))[1:] != (answer.action, answer.decided_by):
            assert asked, answer
        self.told[answer.id, answer.tenant] = answer

    def poll(self):
        page = self.filter.revisions(self.cursor)
        assert not page.missed
        for revision in page.revisions:
            before = self.told[revision.id, revision.tenant]
            if revision.version == before.version:  # otherwise an edit has overtaken it
                assert revision.was == before.action
                self.hear(revision)
        self.cursor = page.cursor
        return {name: told.action for name, told in self.told.items()}


def message(chance):
    text = f"{chance.choice(TEXTS)} {chance.choice(['', '', 'now', 'see you at the office garden party'])}"
    return {
        "id": f"m{chance.randrange(30)}",
        "tenant": chance.choice(TENANTS),
        "sender": chance.choice(SENDERS),
        "text": text,
    }


def feedback(chance, client):
    (id, tenant), told = chance.choice(list(client.told.items()))
    about = {"id": id, "tenant": tenant, "source": chance.choice(["ann", "bob"])}
    label = {**about, "label": chance.choice(["ham", "spam"]), "version": chance.choice([None, told.version])}
    rule = {
        "action": chance.choice(["allow", "deny", "remove", "remove"]),
        "sender": chance.choice(SENDERS[:3]),
    }
    others = [
        {**label, "report": True},
        {**about, "forget": True},
        {**about, "deleted": True},
        {"rule": rule},
    ]
    return chance.choice([label, label, label, *others])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_last_word_on_a_message_is_that_of_decide_and_no_hold_stays_open(settings, seed, monkeypatch):
    chance, clocks = random.Random(seed), Clocks(monkeypatch)
    with trained(count=60, **settings) as spam_filter:
        client = Client(spam_filter, monkeypatch)
        client.send(message(chance))
        for _ in range(120):
            event = chance.random()
            if event < 0.4:
                client.send(*(message(chance) for _ in range(chance.choice([1, 8]))))
            elif event < 0.94:
                client.send(feedback(chance, client))
            elif event < 0.96:
                spam_filter.revoke("ann")
            else:
                client.poll()
                clocks.wait(20)
        client.poll()
        clocks.wait(73)
        assert "review" not in client.poll().values()
    assert len({told.decided_by for told in client.told.values() if not isinstance(told, Verdict)}) >= 3


def test_a_revision_that_an_edit_has_overtaken_names_the_earlier_version(monkeypatch):
    with trained(count=60) as spam_filter:
        client, good = Client(spam_filter, monkeypatch), "thanks for the notes, see you at lunch"
        client.send({"id": "m", "text": good})
        first = client.told["m", None]
        client.send({"id": "m", "label": "spam"})
        [revision] = spam_filter.revisions(0).revisions
        client.send({"id": "m", "text": "sorry, late for the meeting tomorrow"}, poll=False)
        assert (revision.action, revision.version) == ("reject", first.version)
        edit = client.told["m", None]
        assert edit.action != "reject" and client.poll() == {("m", None): edit.action}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("settings", SETTINGS[:2], ids=str)
def test_a_moderator_or_a_rule_has_the_last_word_and_an_undo_restores_every_action(
    settings, seed, monkeypatch
):
    chance, changed = random.Random(seed), 0
    with trained(count=60, **settings) as spam_filter:
        client = Client(spam_filter, monkeypatch)
        for round in range(25):
            client.send(*(message(chance) for _ in range(8)))
            client.send(*labelled(5, seed=round, prefix=f"later{round}-"))  # the model moves on meanwhile
            before, ((id, tenant), told) = client.poll(), chance.choice(list(client.told.items()))
            label = "ham" if told.action == "reject" else "spam"
            client.send(
                {"id": id, "tenant": tenant, "version": told.version, "label": label, "source": "mod"}
            )
            after = client.poll()
            assert after[id, tenant] == {"ham": "accept", "spam": "reject"}[label]
            changed += sum(after[name] != before[name] for name in before)
            spam_filter.revoke("mod", id=id)
            assert client.poll() == before
            client.send({"rule": {"action": "deny", "host": "view-up.example"}})
            assert client.poll() != before or round < 5
            client.send({"rule": {"action": "remove", "host": "view-up.example"}})
            assert client.poll() == before
    assert changed > 40


@pytest.mark.parametrize("seed", range(4))
def test_labels_and_rules_that_are_taken_back_in_any_order_leave_every_action_as_it_was(seed, monkeypatch):
    chance = random.Random(seed)
    with trained(count=60) as spam_filter:
        client = Client(spam_filter, monkeypatch)
        client.send(*({**message(chance), "id": f"m{n}", "tenant": None} for n in range(40)))
        before = client.poll()
        for _ in range(5):
            ids, senders = chance.sample(sorted(id for id, _ in before), 4), chance.sample(SENDERS, 6)
            given = [{"id": id, "label": "spam"} for id in ids]
            given += [{"rule": {"action": "deny", "sender": sender}} for sender in senders]
            undone = [{"id": id, "forget": True} for id in ids]
            undone += [{"rule": {"action": "remove", "sender": sender}} for sender in senders]
            for records in (given, undone):
                assert (client.poll() == before) == (records is given)
                for record in chance.sample(records, len(records)):
                    client.send(record)
        assert client.poll() == before
