"""serve --pipeline and check, on topics and a schema that are not streamnb's."""

import json
import random
import signal
import time

import pytest
from kafka.partitioner.default import murmur2

from streamnb_consumers.workers import worker
from tests.command import lines, streamnb
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.foreign import Foreign, as_sent, comment
from tests.kafka.pipeline import MEMORY, eventually, metric, progress
from tests.kafka.standins import SchemaRegistry
from tests.kafka.test_mapping import schema
from tests.synthetic import labelled

TRACE = ("traceparent", b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")


@pytest.fixture
def foreign(bare):
    return Foreign(bare)


def test_records_reach_their_routes_unchanged_and_in_order_and_verdicts_name_them(bare, foreign):
    foreign.create("held", 5)
    service = bare.replica(kafka=foreign.describe(source=f'group = "{bare.topic("mine")}"'))
    service.label(as_records(labelled(60, seed=1, prefix="taught")))
    headers, now = [TRACE, ("empty", None), ("twice", b"1"), ("twice", b"\xff")], int(time.time() * 1000)
    foreign.send(
        {"value": comment(r["id"], r["text"], label=1), "key": f"user{n % 7}", "timestamp": now - n}
        | {"headers": headers}
        for n, r in enumerate(labelled(300))
    )
    foreign.drained("mine")

    sent = {(record.partition, record.offset): record for record in bare.records("comments")}
    written = {r.value: r for r in bare.records("verdicts") if json.loads(r.value)["type"] == "verdict"}
    routed = foreign.routed()
    assert all(routed.values()) and sum(map(len, routed.values())) == len(written) == 300
    for action, records in routed.items():
        last = {}
        for record in records:
            added = dict(record.headers[-2:])
            verdict = json.loads(added["streamnb-verdict"])
            original = sent.pop((verdict["partition"], verdict["offset"]))
            assert as_sent(record, 2) == as_sent(original) and original.headers == headers
            assert added["streamnb-action"].decode() == verdict["action"] == action
            assert (verdict["topic"], verdict["id"]) == (original.topic, json.loads(original.value)["event"])
            assert TRACE in written[added["streamnb-verdict"]].headers
            by_key = (murmur2(record.key) & 0x7FFFFFFF) % 5
            assert record.partition == (by_key if action == "review" else original.partition)
            assert original.offset > last.get(record.key, -1)
            last[record.key] = original.offset
    assert service.status().model == 60
    assert bare.topic("messages") not in bare.admin.list_topics()


def test_what_cannot_be_scored_is_routed_too_and_gets_a_dead_letter(bare, foreign):
    values = [b"<xml/>", b"", b'{"body": "elsewhere"}', comment("good", "hi"), comment("x" * 600, "hi")]
    foreign.send({"value": value, "partition": 0} for value in values)
    settings = foreign.describe(more=f'unscored = "{bare.topic("odd")}"')
    bare.replica(kafka=settings, role="scorer")
    foreign.drained()
    odd = bare.records("odd")
    assert [record.value for record in odd] == [*values[:3], values[4]]
    errors = [letter["error"] for letter in bare.watch("dead-letters").poll()]
    assert [dict(record.headers)["streamnb-error"].decode() for record in odd] == errors
    assert "XML" in errors[0] and "empty" in errors[1] and "The value has body" in errors[2]
    assert [record.value for record in bare.records("held")] == [values[3]]


def test_a_record_too_large_for_its_route_is_compressed_or_else_reported_and_stops_nothing(bare, foreign):
    foreign.create("held", 3, max_message_bytes=20_000)
    chance = random.Random(1)
    texts = [chance.randbytes(3000).hex() for _ in range(8)]
    texts[2], texts[5] = "la " * 30_000, chance.randbytes(40_000).hex()
    values = [comment(n, text) for n, text in enumerate(texts)]
    foreign.send({"value": value, "partition": 0} for value in values)
    service = bare.replica(kafka=foreign.describe(), role="scorer")
    foreign.drained()
    assert [record.value for record in bare.records("held")] == values[:5] + values[6:]
    [letter] = bare.watch("dead-letters").poll()
    assert (letter["offset"], letter["id"]) == (5, "5") and "not routed" in letter["error"]
    assert metric(service, "unrouted_records_total") == 1


def test_a_route_that_refuses_a_record_for_good_ends_the_process_and_loses_nothing(bare, foreign):
    foreign.create("held", cleanup_policy="compact")
    with bare.running(kafka=foreign.describe(), role="scorer", ready=False) as service:
        eventually(lambda: not service.problem())
        foreign.send(
            [{"value": comment("a", "hi"), "key": "k", "partition": 0}, {"value": b"{}", "partition": 0}]
        )
        refusal = str(eventually(lambda: service.error))
    assert bare.topic("held") in refusal and "needs a key" in refusal
    assert bare.lag("comments", "scorers") > 0


@pytest.mark.parametrize(("start", "expected"), [("latest", ["new"]), ("time", ["recent", "new"])])
def test_a_new_group_starts_where_the_file_says_and_a_restart_does_not_move_that(
    bare, foreign, start, expected
):
    now = time.time()
    ages = {"old": 7200, "recent": 60}
    foreign.send({"value": comment(id, "hi"), "timestamp": int((now - ages[id]) * 1000)} for id in ages)
    written = '"latest"' if start == "latest" else time.strftime("%FT%TZ", time.gmtime(now - 3600))
    settings = foreign.describe(source=f"start = {written}", routes=False)
    with bare.running(kafka=settings, role="scorer"):
        pass
    foreign.send([comment("new", "hi")])
    bare.replica(kafka=settings, role="scorer")
    foreign.drained()
    assert sorted(verdict["id"] for verdict in bare.watch().poll()) == sorted(expected)


def test_a_mapped_feedback_topic_labels_messages_that_are_fetched_from_the_foreign_topic(bare, foreign):
    foreign.create("decisions", 2)
    feedback = f"""
        [feedback]
        topic = "{bare.topic("decisions")}"
        fields = {{ id = "$key", label = "did", source = "by.name" }}
        labels = {{ removed = "spam", kept = "ham", escalated = false }}
    """
    settings = foreign.describe('text = "payload.body"\nsender = "$key"', more=feedback)
    records = [r | {"text": r["text"] * 40, "sender": "ann", "source": "mod"} for r in labelled(20)]
    for offset, record in enumerate(records):
        record["id"] = f"{bare.topic('comments')}:1:{offset}"
    # With equal thresholds nothing is held for review, once it is ready, so no text travels with a verdict.
    service = bare.replica(kafka=settings, accept_below=0.5, reject_above=0.5)
    service.label(as_records(taught := labelled(60, seed=1, prefix="taught")))
    foreign.send({"value": comment(None, r["text"]), "key": "ann", "partition": 1} for r in records)
    foreign.drained()
    assert sum(seen.document is None for seen in bare.indexed()) > 15

    did = {"spam": "Removed", "ham": "kept"}
    decisions = [(r["id"], did[r["label"]]) for r in records] + [("x", "escalated"), ("y", "shrugged")]
    values = ({"key": id, "value": json.dumps({"did": it, "by": {"name": "mod"}})} for id, it in decisions)
    foreign.send((value | {"partition": 1} for value in values), "decisions")
    eventually(lambda: service.status().model == 80)
    assert service.status().digest == embedded_digest(taught + records)
    [letter] = bare.watch("dead-letters").wait("error")
    assert (letter["topic"], letter["id"]) == (bare.topic("decisions"), "y")
    assert metric(service, "ignored_feedback_total") == 1
    origins = progress(service).origins
    [topic] = bare.admin.describe_topics([bare.topic("decisions")])
    assert origins[f"{topic['topic_id']}/1"] == 19


def test_avro_waits_for_a_registry_that_is_down_and_the_process_says_so(bare, foreign, monkeypatch):
    monkeypatch.setattr(worker, "STALLED_SECONDS", 0.5)
    with SchemaRegistry() as registry:
        value, _ = registry.writer(schema())({"event": "e1", "payload": {"body": "hello"}})
        service = bare.replica(kafka=foreign.describe(more=f'[registry]\nurl = "{registry.url}"'))
        registry.status = 503
        foreign.send([value])
        assert "status 503" in eventually(service.problem) and metric(service, "kafka_stalled") == 1
        registry.status = None
        foreign.drained()
    assert [record.value for record in bare.records("held")] == [value]
    assert [answer["id"] for answer in bare.watch().poll()] == ["e1"]
    assert bare.watch("dead-letters").poll() == []


def test_check_shows_the_mapping_and_writes_nothing_and_serve_then_runs_the_file(bare, foreign):
    foreign.describe('id = "event"\ntext = "payload.body"\nsender = "autor"')
    foreign.send({"value": value, "partition": 0} for value in (b"old", comment("a", "hi " * 500), b"<a/>"))
    options = [*bare.options, "--pipeline", foreign.file]
    good, bad, summary = streamnb("check", *options, "--count", 2, status=1).records
    assert (good["offset"], good["fields"]["id"], good["missing"]) == (1, "a", ["sender"])
    assert good["fields"]["text"].startswith("hi hi") and "XML" in bad["error"]
    assert (summary["records"], summary["errors"], summary["warnings"][0]) == (
        2,
        1,
        "no record has the sender",
    )
    names = [*bare.admin.list_topics(), *(group["group_id"] for group in bare.admin.list_groups())]
    assert [name for name in names if name.startswith(bare.topic(""))] == [bare.topic("comments")]

    served = bare.serve("a", "--pipeline", foreign.file, "--memory", MEMORY)
    foreign.drained()
    assert served.stop(signal.SIGTERM) == 0 and len(bare.records("held")) == 3


def test_send_gives_a_pipeline_labels_and_refuses_messages_that_nobody_would_score(bare, foreign):
    service = bare.replica(kafka=foreign.describe())
    stream = lines([*labelled(1), {"text": "hello"}])
    error, sent = streamnb("send", "-", *bare.options, input=stream, status=1).records
    assert "messages go to your own topic" in error["error"] and (sent["labels"], sent["messages"]) == (1, 0)
    eventually(lambda: service.status().model == 1)
    assert bare.topic("messages") not in bare.admin.list_topics()


def test_a_mistyped_input_ends_the_process_and_creates_nothing(bare, foreign, monkeypatch):
    monkeypatch.setattr("streamnb_consumers.cluster.topics.SPREAD_SECONDS", 0.2)
    foreign.describe()
    foreign.file.write_text(foreign.file.read_text().replace(".comments", ".coments"))
    refusal = bare.refusal(kafka=bare.settings.with_pipeline(foreign.file))
    assert f"there is no topic {bare.topic('coments')}" in refusal
    assert bare.topic("labels") not in bare.admin.list_topics()


def test_a_mistake_in_the_file_leaves_no_database(tmp_path):
    (tmp_path / "p.toml").write_text("[imput]")
    done = streamnb("serve", "--kafka", "127.0.0.1:1", "--pipeline", "p.toml", cwd=tmp_path, status=2)
    assert b"Did you mean input" in done.stderr and not (tmp_path / "streamnb.db").exists()
