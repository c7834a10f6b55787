"""Each tenant's own verdict. All messages are synthetic."""

import pytest

from streamnb import Filter
from tests.command import lines, streamnb
from tests.filters import actions, hams, is_sound, spams, trained

TOPICS = ["tulip bulbs and early potatoes", "pruning roses", "a pond for frogs", "winter compost heaps"]


def issue(number):
    return (
        f"Garden weekly, issue {number}. This week we look at {TOPICS[number]}. Thanks for reading with your "
        "weekend coffee; notes from our kitchen garden project are back next week."
    )


@pytest.fixture
def spam_filter(tmp_path):
    with trained(tmp_path / "db") as spam_filter:
        yield spam_filter
        assert is_sound(spam_filter)


def junk(spam_filter, tenant, **fields):
    return [spam_filter.learn(issue(n), "spam", id=f"issue{n}", tenant=tenant, **fields) for n in range(3)]


def test_a_new_tenant_gets_exactly_the_shared_verdict(spam_filter):
    junk(spam_filter, "ann")
    assert spam_filter.score(issue(3), tenant="new").score == spam_filter.score(issue(3)).score


@pytest.mark.parametrize("fields", [{}, {"report": True, "source": "user:ann"}], ids=["label", "report"])
def test_one_tenants_junk_is_anothers_newsletter(spam_filter, fields):
    spam_filter.learn(issue(0), "ham", id="issue0", tenant="bob")
    assert [receipt.result for receipt in junk(spam_filter, "ann", **fields)] == ["learned"] * 3
    verdicts = [spam_filter.score(issue(3), tenant=tenant) for tenant in ("ann", "bob", "new", None)]
    assert [verdict.action for verdict in verdicts] == ["reject", "accept", "accept", "accept"]
    assert {t.tenant: t.labels for t in spam_filter.tenants().tenants} == {"ann": 3, "bob": 1, "new": 0}


def test_what_many_tenants_agree_on_helps_all(spam_filter):
    for tenant in range(6):
        junk(spam_filter, f"tenant{tenant}")
    assert spam_filter.score(issue(3), tenant="new").action == "reject"


def test_one_tenant_cannot_turn_the_shared_model(spam_filter):
    before = actions(spam_filter, hams(100) + spams(100))
    spam_filter.run({**r, "label": "spam", "tenant": "vandal", "weight": 1000} for r in hams(500, 1, "h"))
    spam_filter.run({**r, "label": "ham", "tenant": "vandal", "weight": 1000} for r in spams(500, 2, "s"))
    after = actions(spam_filter, hams(100) + spams(100))
    assert sum(old != new for old, new in zip(before, after, strict=True)) <= 10


def test_a_label_by_id_takes_its_messages_tenant(spam_filter):
    spam_filter.score(issue(0), id="m", tenant="ann")
    assert "only its tenant" in spam_filter.learn(label="spam", id="m").reason
    assert [(t.tenant, t.labels, t.messages) for t in spam_filter.status().tenants.tenants] == [("ann", 1, 1)]


def test_an_explanation_has_a_shared_part_and_the_tenants(spam_filter):
    junk(spam_filter, "ann")
    shared, own = (spam_filter.score(issue(3), tenant=tenant, explain=True) for tenant in (None, "ann"))
    assert sum(clue.contribution for clue in own.clues) == pytest.approx(own.score)
    assert sum(clue.tenant for clue in own.clues) == pytest.approx(own.score - shared.score)
    assert not any(clue.tenant for clue in shared.clues)


@pytest.mark.parametrize("how", ["forget", "revoke", "erase"])
def test_a_layer_is_subtracted_exactly(spam_filter, how):
    digest = spam_filter.status().digest
    junk(spam_filter, "ann", source="her")
    assert spam_filter.status().digest != digest
    if how == "forget":
        for n in range(3):
            spam_filter.forget(f"issue{n}", tenant="ann")
    else:
        spam_filter.revoke("her") if how == "revoke" else spam_filter.erase(tenant="ann")
    assert spam_filter.status().digest == digest


def test_layers_and_rules_survive_a_restart_and_an_export(tmp_path):
    with trained(tmp_path / "db") as first:
        junk(first, "ann")
        first.learn(issue(0), "ham", id="issue0", tenant="bob")
        first.rule("deny", host="bad.example", tenant="bob")
        first.rebuild()
        digest = first.status().digest
    exported = streamnb("export", "--db", tmp_path / "db").records
    streamnb("learn", "-", "--db", tmp_path / "copy", "--memory", 4, input=lines(exported))
    for name in ("db", "copy"):
        with Filter(tmp_path / name) as again:
            assert again.status().digest == digest


def test_a_tenant_who_picks_its_lies_where_the_shared_model_is_in_doubt_is_heard_only_so_far(spam_filter):
    texts = (" ".join(f"w{n}x{word}" for word in range(8)) for n in range(100))
    labels = [
        spam_filter.learn(t, "spam" if spam_filter.score(t).score < 0 else "ham", tenant="vandal")
        for t in texts
    ]
    heard = [receipt.reason != "only its tenant learned it" for receipt in labels]
    assert all(heard[:5])
    assert not any(heard[20 + 400 // 8 :])
