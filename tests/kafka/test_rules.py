"""Rules and tenants' layers: the same on every replica, in a base, and after publish."""

import pytest

from streamnb.data.records import Rule
from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError
from streamnb.ledger.entries import AUTOPILOT, Rebuild, Revoke
from streamnb_consumers.cluster import one_off
from streamnb_consumers.log import publishing
from tests.command import lines, streamnb
from tests.engines import process
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import MEMORY, agree, eventually, progress, remembered
from tests.synthetic import OTHER, labelled

MAIL = b"From: news@shop.example\nSubject: offers\n\nwin a cash prize\n"
PASSED = b"Authentication-Results: mx.example.org; dmarc=pass header.from=shop.example\n"


def deny(host, **fields):
    return {"rule": {"action": "deny", "host": host, **fields}}


def of_every_kind():
    """With rules and labels in reserve, which revoking mallory brings back."""
    good = labelled(200)
    disputed = [
        record | {"label": label, "tenant": tenant}
        for record in labelled(20, seed=1, prefix="disputed")
        for tenant, label in (("ann", "spam"), ("bob", "ham"))
    ]
    reports = [
        record | {"report": True, "source": f"user:{user}"}
        for record in labelled(20, seed=2, prefix="reported")
        for user in range(3)
    ]
    return [
        *good[:100],
        deny("bad.example", source="mod"),
        {"rule": {"action": "thresholds", "tenant": "ann", "ham_cost": 99}},
        *labelled(30, seed=3, prefix="own", source=AUTOPILOT, auto=True),
        *disputed,
        *reports,
        *good[100:],
        deny("bad.example", action="allow", source="mallory"),
        good[0] | {"label": OTHER[good[0]["label"]], "source": "mallory"},
    ]


def test_a_rule_takes_effect_on_every_replica_by_every_way(pipeline):
    labeler, scorer = pipeline.replica("labeler", "labeler"), pipeline.replica("scorer", "scorer")
    verdicts = pipeline.watch()
    [commanded] = streamnb("rule", "deny", "--host", "A.example", *pipeline.options).records
    assert (commanded["id"], commanded["result"], commanded["model"]) == ("host a.example", "learned", 1)
    assert scorer.label(as_records([deny("b.example")]))[0].result == "learned"
    pipeline.send("feedback", [deny("c.example"), deny("no host")])
    pipeline.send("messages", [deny("d.example")])
    streamnb("send", "-", *pipeline.options, input=lines([deny("e.example", tenant="ann")]))
    assert {r["id"] for r in verdicts.wait("receipt", 5)} == {f"host {x}.example" for x in "abcde"}
    assert "not a name" in pipeline.watch("dead-letters").wait("error")[0]["error"]
    agree(labeler, scorer)

    messages = [{"id": t, "text": "see http://e.example/x", "tenant": t} for t in ("ann", "bob")]
    pipeline.send("messages", messages)
    assert verdicts.wait("verdict", id="ann", action="reject")[0]["rule"]["host"] == "e.example"
    assert "rule" not in verdicts.wait("verdict", id="bob")[0]


def test_a_command_hears_why_its_rule_was_refused(pipeline):
    pipeline.replica(model={"multiclass": True})
    with pytest.raises(StreamnbError, match="multiclass"):
        one_off.rule(pipeline.settings, Rule("thresholds", tenant="ann", ham_cost=99))


def test_the_labeler_knows_which_mail_a_trusted_server_vouched_for(pipeline):
    labeler = pipeline.replica("labeler", "labeler")
    scorer = pipeline.replica("scorer", "scorer", trust=("mx.example.org",))
    scorer.label(as_records([{"rule": {"action": "allow", "domain": "shop.example"}}]))
    for id, mail in ((b"real", PASSED + MAIL), (b"forged", MAIL)):
        pipeline.send("messages", [mail], headers=[("content-type", b"message/rfc822"), ("streamnb-id", id)])
    seen = eventually(lambda: len(found := remembered(labeler, "real", "forged")) == 2 and found)
    assert {id: (s.vouched, s.by_model) for id, s in seen.items()} == {
        "real": (True, False),
        "forged": (False, True),
    }


def test_a_base_carries_rules_seats_reports_and_the_autopilots_labels(pipeline):
    service = pipeline.replica()
    service.label(as_records(of_every_kind()))
    one_off.shorten(pipeline.settings)
    agree(service, new := pipeline.replica("new", "scorer"))
    assert new.status().rules == 2 and sum(progress(new).own.values()) == 30
    service.order(Revoke(source="mallory"))
    service.label(as_records(labelled(20, seed=4, prefix="after", tenant="ann", report=True)))
    agree(service, new)
    assert new.engine.rules()[0].rule.action == "deny" and new.engine.verify().ok


@pytest.mark.parametrize("end", [None, -2], ids=["with a reserve", "without"])
def test_publish_carries_them_too(bare, end):
    with Engine(None, model={"memory": MEMORY}) as engine:
        process(engine, as_records(of_every_kind()[:end]))
        assert publishing.publish(engine, bare.settings)["rules"] == 2
        service = bare.replica()
        for order in (Rebuild(), Revoke(source="mallory")):
            engine.order(order)
            if isinstance(order, Revoke):
                service.order(order)
            assert service.status().digest == engine.status().digest
            assert progress(service).own == engine._store.state.committed.own
            assert service.engine.rules(reserve=True) == engine.rules(reserve=True)
