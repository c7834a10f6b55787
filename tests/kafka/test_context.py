"""`time`, `tenant` and `report` on their way through the topics."""

from streamnb.engine.engine import Engine
from streamnb_consumers.log import publishing
from tests.command import lines, streamnb
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import Pipeline, eventually
from tests.synthetic import labelled

CONTEXT = {"tenant": "acme", "time": "2026-03-01T14:00:00Z"}
SENT = 1772373600000


def contexts(service):
    return {x.id: (x.tenant, x.sent, x.report) for x in service.engine.labels() if x.source != "import"}


def test_they_reach_every_ledger_by_every_way_and_survive_publish(pipeline, tmp_path):
    labeler, scorer = pipeline.replica("labeler", "labeler"), pipeline.replica("scorer", "scorer")
    verdicts = pipeline.watch()
    scorer.label(as_records(labelled(200, source="import")))
    report = {"label": "spam", "report": True}
    stream = [
        {"id": "short", "text": "win a prize", **CONTEXT},
        {"id": "fetched", "text": "win prize cash claim " * 100, **CONTEXT},
        {"id": "whole", "text": "claim it", **CONTEXT, **report},
        {"id": "parked", **report},
    ]
    streamnb("send", "-", *pipeline.options, input=lines(stream))
    verdicts.wait("verdict", 2)
    verdicts.wait("receipt", id="parked")
    scorer.score(as_records([{"id": "direct", "text": "free cash", **CONTEXT}]))
    scorer.label(as_records([{"id": id, **report} for id in ("short", "fetched", "direct")]))
    forwarded = {"id": "forwarded", "text": "bonus", **CONTEXT, **report}
    pipeline.send("messages", [{"id": "parked", "text": "jackpot", **CONTEXT}, forwarded])
    given = {"id": "mail", "label": "spam", "report": "true", **CONTEXT}
    headers = [
        ("content-type", b"message/rfc822"),
        *((f"streamnb-{k}", v.encode()) for k, v in given.items()),
    ]
    pipeline.send("feedback", [b"Subject: prize\n\nwin\n"], headers=headers)

    ids = ("short", "fetched", "whole", "parked", "direct", "forwarded", "mail")
    expected = dict.fromkeys(ids, ("acme", SENT, True))
    eventually(lambda: contexts(labeler) == contexts(scorer) == expected, what=lambda: contexts(scorer))

    with (
        Pipeline(pipeline.settings.servers, tmp_path) as fresh,
        Engine(tmp_path / "scorer.db", readonly=True) as engine,
    ):
        publishing.publish(engine, fresh.settings)
        assert contexts(fresh.replica("published")) == expected


def test_a_header_of_the_wrong_type_is_a_dead_letter_and_no_moderators_label(pipeline):
    service = pipeline.replica()
    for kind in ("messages", "feedback"):
        given = {"streamnb-id": kind, "streamnb-label": "spam", "streamnb-report": "yes please"}
        headers = [("content-type", b"message/rfc822"), *((k, v.encode()) for k, v in given.items())]
        pipeline.send(kind, [b"Subject: prize\n\nwin\n"], headers=headers)
    letters = pipeline.watch("dead-letters").wait("error", 2)
    assert {letter["id"] for letter in letters} == {"messages", "feedback"}
    assert all("report must be true or false" in letter["error"] for letter in letters)
    assert service.status().model == 0
