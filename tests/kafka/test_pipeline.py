"""Records in, verdicts and receipts out."""

import base64
import json
import subprocess
from collections import Counter

import pytest
from kafka import KafkaProducer, errors

from streamnb.data.document import Document
from streamnb.data.records import MAX_FEATURE_CHARS, MAX_MESSAGE_BYTES
from streamnb_consumers import KafkaSettings
from streamnb_consumers.client import incoming
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.cluster import one_off
from tests.kafka.embedded import as_records, embedded_digest
from tests.kafka.pipeline import eventually
from tests.programs import require
from tests.synthetic import labelled, unlabelled

MAIL = b"From: a@example.com\r\nSubject: caf\xe9 prize\r\n\r\nclaim your prize now\r\n"
RAW = ("content-type", b"message/rfc822")


def test_labels_are_learned_and_messages_get_verdicts_as_in_embedded_mode(bare):
    service = bare.replica()
    verdicts = bare.watch()
    labels, messages = labelled(300), labelled(50, seed=1, prefix="q")
    bare.send("feedback", labels[:150])
    verdicts.wait("receipt", 150, result="learned")
    bare.send("messages", labels[150:], partition=1)
    verdicts.wait("receipt", 300, result="learned")
    bare.send("messages", unlabelled(messages))

    given = {verdict["id"]: verdict for verdict in verdicts.wait("verdict", 50)}
    assert given.keys() == {message["id"] for message in messages}
    assert {verdict["model"] for verdict in given.values()} == {300}
    assert sum(given[message["id"]]["label"] == message["label"] for message in messages) >= 45
    assert service.status().digest == embedded_digest(labels)
    assert service.registry.get_sample_value("streamnb_receipts_total", {"result": "learned"}) == 300
    lag = {"topic": bare.topic("messages")}
    eventually(lambda: service.registry.get_sample_value("streamnb_consumer_lag", lag) == 0)


def test_topics_that_someone_else_created_with_the_defaults_will_do(bare, caplog):
    kinds = {"messages": 2, "feedback": 3, "labels": 1, "verdicts": 1, "dead-letters": 2}
    wanted = {bare.topic(kind): {"num_partitions": count} for kind, count in kinds.items()}
    bare.admin.create_topics(wanted, wait_for_metadata=True)
    replicas = [bare.replica(name) for name in "ab"]
    bare.send("feedback", labelled(200))
    eventually(lambda: all(sum(replica.status().labels.values()) == 200 for replica in replicas))
    assert replicas[0].status().digest == replicas[1].status().digest
    assert "set retention.ms and retention.bytes to -1" in caplog.text


@pytest.mark.parametrize("topic", ["messages", "feedback"])
def test_a_bad_record_is_set_aside_with_its_place_and_blocks_nothing(pipeline, topic):
    service = pipeline.replica()
    bad = {
        b"not json": "malformed",
        b"": "empty",
        b'{"text": "caf\xe9"}': "UTF-8",
        b"[1]": "Expected `object`",
        b'{"x":' + b"[" * 400_000: "nested",
        b'{"id": "t", "text": "x", "label": "spma"}': "spma",
        b'{"id": "%s", "text": "x", "label": "spam"}' % (b"i" * 5000): "512",
        b'{"id": "n"}': "no text" if topic == "messages" else "neither a label nor forget",
    }
    pipeline.send(topic, [*bad, b'\xef\xbb\xbf{"id": "good", "text": "hi", "label": "ham"}\r\n'], partition=0)

    pipeline.watch().wait("receipt", id="good", result="learned")
    letters = pipeline.watch("dead-letters").wait("error", len(bad))
    for offset, (letter, (value, cause)) in enumerate(zip(letters, bad.items(), strict=True)):
        assert cause in letter["error"]
        assert (letter["topic"], letter["partition"], letter["offset"]) == (pipeline.topic(topic), 0, offset)
        assert letter["size"] == len(value) and len(json.dumps(letter)) < 1000
    assert [letter["id"] for letter in letters[-3:]] == ["t", None, "n"]
    eventually(lambda: service.registry.get_sample_value("streamnb_dead_letters_total") == len(bad))


def kcat(pipeline, lines, *options):
    command = [require("kcat"), "-P", "-b", pipeline.settings.servers, "-t", pipeline.topic("messages")]
    subprocess.run([*command, "-p", "0", *options], input=lines, check=True, timeout=60)


def test_every_codec_is_read_from_kcat_and_from_kafka_python(pipeline):
    pipeline.replica(role="scorer")
    codecs = ("gzip", "snappy", "lz4", "zstd")
    for codec in codecs:
        # A client sends a batch as it is, unless compressing it saves space.
        record = {"id": f"kcat-{codec}", "text": "hello " * 500}
        kcat(pipeline, json.dumps(record).encode() + b"\n", "-z", codec)
        with KafkaProducer(bootstrap_servers=pipeline.servers, compression_type=codec) as producer:
            producer.send(pipeline.topic("messages"), json.dumps(record | {"id": codec}).encode()).get(60)
    ids = {verdict["id"] for verdict in pipeline.watch().wait("verdict", 8)}
    assert ids == {*codecs, *(f"kcat-{codec}" for codec in codecs)}


def test_a_header_name_that_is_not_utf8_costs_no_record(pipeline):
    pipeline.replica(role="scorer")
    kcat(pipeline, b'{"id": "one", "text": "x"}\n{"id": "two", "text": "x"}\n', "-H", b"caf\xe9=1")
    assert {verdict["id"] for verdict in pipeline.watch().wait("verdict", 2)} == {"one", "two"}


def test_a_record_that_the_client_library_cannot_decode_blocks_nothing(pipeline, monkeypatch):
    read, poll, polls = incoming.decoded, Reader.poll, Counter()

    def poll_a_slow_broker(reader, limit):
        polls[reader] += 1
        return poll(reader, limit) if polls[reader] % 2 == 0 else []

    def read_or_find_damage(*batch):
        for record in read(*batch):
            if record.headers == [("damaged", b"1")]:
                raise errors.CorruptRecordError("it is damaged")
            yield record

    monkeypatch.setattr(incoming, "decoded", read_or_find_damage)
    monkeypatch.setattr(Reader, "poll", poll_a_slow_broker)
    service = pipeline.replica()
    service.label(as_records(labelled(200)))
    text = b"win prize cash claim " * 100  # the labeler must fetch it, on both sides of the bad ones
    kcat(pipeline, b'{"id": "before", "text": "%s"}\n' % text)
    kcat(pipeline, b'{"id": "one", "text": "x"}\n{"id": "two", "text": "x"}\n', "-H", "damaged=1")
    kcat(pipeline, b'{"id": "after", "text": "%s"}\n' % text)
    assert {verdict["id"] for verdict in pipeline.watch().wait("verdict", 2)} == {"before", "after"}
    receipts = service.label(as_records([{"id": id, "label": "spam"} for id in ("before", "after")]))
    assert [receipt.result for receipt in receipts] == ["learned", "learned"]
    kcat(pipeline, b'{"id": "last", "text": "x"}\n', "-H", "damaged=1")  # with nothing to read after it
    assert [letter["offset"] for letter in pipeline.watch("dead-letters").wait("error", 3)] == [1, 2, 4]


def test_an_aborted_transaction_is_not_scored(pipeline):
    pipeline.replica(role="scorer")
    with KafkaProducer(bootstrap_servers=pipeline.servers, transactional_id=pipeline.topic("t")) as producer:
        producer.init_transactions()
        for id, end in (("aborted", producer.abort_transaction), ("kept", producer.commit_transaction)):
            producer.begin_transaction()
            producer.send(
                pipeline.topic("messages"), b'{"id": "%s", "text": "x"}' % id.encode(), partition=0
            ).get(60)
            end()
    verdicts = pipeline.watch()
    verdicts.wait("verdict", id="kept")
    assert not verdicts.of("verdict", id="aborted")


def test_raw_mail_is_marked_by_a_header_and_equals_its_json_form(pipeline):
    service = pipeline.replica()
    verdicts = pipeline.watch()
    pipeline.send("messages", [MAIL], headers=[("Content-Type", b"Message/RFC822; charset=x")])
    pipeline.send("messages", [{"raw_b64": base64.b64encode(MAIL).decode()}])
    raw, encoded = verdicts.wait("verdict", 2)
    assert raw | {"partition": 0, "offset": 0} == encoded | {"partition": 0, "offset": 0}
    given = [("streamnb-id", b"m1"), ("streamnb-label", b"spam"), ("streamnb-source", b"trap")]
    pipeline.send("feedback", [MAIL], headers=[RAW, *given])
    verdicts.wait("receipt", id="m1", result="learned")
    [label] = service.engine.labels()
    assert label.source == "trap" and "claim your prize" in label.document.text


def test_mail_passes_up_to_the_size_limit_and_can_be_labelled_by_id(pipeline):
    largest = (MAIL + b"padding padding\r\n" * (MAX_MESSAGE_BYTES // 17))[:MAX_MESSAGE_BYTES]
    pipeline.send("messages", [largest + b"x"], headers=[RAW], partition=0)
    pipeline.send("messages", [largest], headers=[RAW, ("streamnb-id", b"big")], partition=0)
    # Each copy of such a record holds the interpreter, and so the replica's heartbeats. It starts once
    # this test has made its copies, and with the default session in place of the other tests' short one.
    default = KafkaSettings.model_fields["session_seconds"].default
    service = pipeline.replica(kafka=pipeline.changed(session_seconds=default))
    verdicts = pipeline.watch()
    verdicts.wait("verdict", id="big")
    [letter] = pipeline.watch("dead-letters").wait("error")
    assert "64 MiB" in letter["error"]
    pipeline.send("feedback", [{"id": "big", "label": "spam"}])
    verdicts.wait("receipt", id="big", result="learned")
    assert service.status().labels["spam"] == 1


def test_a_forward_that_the_model_cannot_read_stops_no_replica(pipeline):
    service = pipeline.replica(model={"model": "mixed"})
    record = {"parsed_mail": {"features": {"age": 1.0}, "forwarded": {"text": "win"}}, "label": "spam"}
    assert service.label(as_records([record]))[0].result == "learned"


def test_the_largest_labels_fit_the_default_limit_of_the_log(pipeline):
    pipeline.replica()
    escaped = "\x01"  # six bytes in JSON
    texts = {name: escaped * 10000 for name, kind in Document.__annotations__.items() if kind is str}
    document = {**texts, "wrapped": texts, "forwarded": texts}
    document["features"] = {f"{number:03}": escaped * 497 for number in range(MAX_FEATURE_CHARS // 500)}
    pipeline.send(
        "messages", [{"id": id, "parsed_mail": document, "label": "spam"} for id in "abc"], partition=0
    )
    pipeline.watch().wait("receipt", 3, result="learned")
    assert one_off.shorten(pipeline.settings)["deleted"] == 4


def test_messages_are_scored_in_the_middle_of_a_flood_of_labels(pipeline):
    with pipeline.running("writer", "labeler"):
        scorer = pipeline.replica("scorer", "scorer")
        verdicts = pipeline.watch()
        pipeline.send("messages", [{"id": "first", "text": "hello"}])
        verdicts.wait("verdict")
        pipeline.send("feedback", labelled(6000))
        eventually(lambda: scorer.engine.position)
        pipeline.send("messages", [{"id": "during", "text": "hello"}])
        eventually(lambda: scorer.engine.position == 6000)
    assert verdicts.wait("verdict", id="during")[0]["model"] < 6000
