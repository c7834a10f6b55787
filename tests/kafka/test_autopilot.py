"""Scorers set their own thresholds, and the active labeler learns from the verdicts of them all."""

import time

from streamnb.engine.replica import Replica
from streamnb.ledger.entries import AUTOPILOT, Revoke
from streamnb.policy.budget import HEAD_START
from streamnb.policy.pseudo_labels import BURST, RATE
from streamnb_consumers.cluster import replica_status
from streamnb_consumers.labeler import labeler as labeling
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import agree, eventually, remembered
from tests.synthetic import labelled, unlabelled

FEW = labelled(80, prefix="first", source="mod")


def own(service):
    return [label for label in service.engine.labels() if label.source == AUTOPILOT]


def started(pipeline, role="all", **settings):
    service = pipeline.replica(role, role, autopilot=True, **settings)
    service.label(as_records(FEW))
    return service


def indexed(service, records):
    eventually(lambda: len(remembered(service, *(r["id"] for r in records))) == len(records))


def settle(service):
    """The labeler looks after its own labels between one batch of feedback and the next."""
    for _ in range(2):
        service.label(as_records([{"id": "nothing", "forget": True}]))


def test_it_keeps_the_review_share_and_learns_from_the_traffic_of_a_scorer(pipeline):
    labeler = started(pipeline, "labeler", review_share=0.1)
    scorer = pipeline.replica("scorer", "scorer", autopilot=True, review_share=0.1)
    unmoved, verdicts, traffic = labeler.status().autopilot, pipeline.watch(), labelled(1000, seed=1)
    padding = {"unread": "x" * 2000}  # so that the labeler must fetch the text
    pipeline.send("messages", [m | {"tenant": "acme"} | padding for m in unlabelled(traffic)])
    given = verdicts.wait("verdict", len(traffic))
    assert 10 <= sum(verdict["action"] == "review" for verdict in given) <= 110
    indexed(labeler, traffic)
    settle(labeler)
    standby = pipeline.replica("standby", "labeler", autopilot=True)
    agree(labeler, scorer, standby)

    audited = {id for id, seen in remembered(labeler, *(v["id"] for v in given)).items() if seen.audit}
    assert audited and audited == {verdict["id"] for verdict in given if verdict.get("audit")}
    truth, learned = {r["id"]: r for r in traffic}, own(scorer)
    assert 100 <= len(learned) <= sum(BURST.values()) + 2 * RATE * len(traffic)
    assert all(x.document.text == truth[x.id]["text"] for x in learned)
    assert sum(x.label == truth[x.id]["label"] and x.tenant == "acme" for x in learned) >= 0.95 * len(learned)
    assert not any(receipt["id"] in truth for receipt in verdicts.of("receipt"))
    assert labeler.status().autopilot.reject_above != unmoved.reject_above

    def reported():
        return [
            sum(r["autopilot"].labels.values())
            for r in replica_status.replicas(pipeline.settings)["replicas"]
        ]

    eventually(lambda: reported() == [len(learned)] * 3, what=reported)
    [replaced] = scorer.label(as_records([{"id": learned[0].id, "label": "spam"}]))
    assert replaced.result == "relabelled"


def test_its_labels_keep_to_their_rate_whatever_the_traffic(pipeline, monkeypatch):
    monkeypatch.setattr(labeling, "_PSEUDO_LABEL_BURST", 7)
    monkeypatch.setattr(labeling, "_PSEUDO_LABELS_PER_SECOND", 0)
    service, traffic = started(pipeline), unlabelled(labelled(500, seed=1))
    service.score(as_records(traffic))
    indexed(service, traffic)
    settle(service)
    assert len(own(service)) == 7


def test_a_labeler_that_takes_over_does_not_label_the_traffic_of_the_past(pipeline):
    traffic = unlabelled(labelled(500, seed=1))
    with pipeline.running("first") as first:
        first.label(as_records(FEW))
        first.score(as_records(traffic))
        indexed(first, traffic)
    second = pipeline.replica("second", autopilot=True)
    settle(second)
    indexed(second, traffic)
    assert not own(second)


def test_verdicts_from_before_a_revocation_teach_nothing_after_it(pipeline, monkeypatch):
    service, held = started(pipeline), []
    service.label(as_records(labelled(5, seed=2, prefix="poison", source="mallory")))
    traffic = unlabelled(labelled(1000, seed=1))
    with monkeypatch.context() as patch:
        patch.setattr(Replica, "observe", lambda replica, messages, mirror: held.extend(messages))
        service.score(as_records(traffic[:500]))
        eventually(lambda: len(held) == 500)
        service.order(Revoke(source="mallory"))
    service._follower.replica.observe(held, mirror=False)
    service.score(as_records(traffic[500:]))
    indexed(service, traffic)
    settle(service)
    assert own(service) and {x.id for x in own(service)} <= {m["id"] for m in traffic[500:]}


def test_their_text_leaves_the_ledgers_and_the_log_once_the_messages_are_forgotten(pipeline, monkeypatch):
    monkeypatch.setattr(labeling, "_EXPIRY_SECONDS", 0.2)
    soon = pipeline.changed(erase_hours=1 / 3600)
    service, scorer = started(pipeline, remember=500, kafka=soon), pipeline.replica("scorer", "scorer")
    service.score(as_records(unlabelled(labelled(500, seed=1, prefix="traffic"))))
    eventually(lambda: own(scorer))
    assert any(b'"traffic' in record.value for record in pipeline.records("labels"))
    service.label(as_records([{"rule": {"action": "deny", "sender": "eve"}}]))
    time.sleep(0.01)  # times are in milliseconds
    service.score(as_records([{"id": f"e{n}", "text": "hello", "sender": "eve"} for n in range(500)]))
    eventually(lambda: not own(scorer))
    eventually(lambda: not any(b'"traffic' in record.value for record in pipeline.records("labels")))


def test_the_reviews_a_day_are_those_of_the_whole_service(pipeline):
    settings = {"autopilot": True, "reviews_per_day": 40}
    started(pipeline, "labeler", reviews_per_day=40)
    scorers = [pipeline.replica(name, "scorer", **settings) for name in ("one", "two")]
    verdicts, sent = pipeline.watch(), []

    def shared():
        sent.extend(more := unlabelled(labelled(20, seed=len(sent), prefix=f"warm{len(sent)}-")))
        pipeline.send("messages", [m | {"time": "2030-01-01T00:00:00Z"} for m in more])
        return all(scorer.engine._autopilot.adaptive.part < 1 for scorer in scorers)

    eventually(shared)
    traffic = unlabelled(labelled(2400, seed=1))
    for hour in range(24):
        some = [m | {"time": f"2030-01-01T{hour:02}:59:00Z"} for m in traffic[100 * hour : 100 * hour + 100]]
        pipeline.send("messages", some)
        eventually(lambda some=some: {m["id"] for m in some} <= {v["id"] for v in verdicts.of("verdict")})
    ids = {m["id"] for m in traffic}
    held = {v["id"] for v in verdicts.of("verdict") if v["action"] == "review"} & ids
    assert 20 <= len(held) <= 40 + 2 * HEAD_START
