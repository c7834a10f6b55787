"""Where kafka-python surprises, on a real broker, and what the wrapper does about it.

A test that is marked `library_bug` states what the library should do. Once it passes, a workaround can go.
"""

import random
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest
from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition, codec, errors
from kafka.record import util

from streamnb.errors import StreamnbError
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.connection import BrokerError
from streamnb_consumers.client.consumer import Reader
from streamnb_consumers.client.member import Member
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.client.producer import Producer
from tests.kafka.pipeline import eventually

library_bug = pytest.mark.xfail(reason="a bug in kafka-python", raises=AssertionError, strict=False)


def consumer(pipeline, **options):
    return pipeline.enter_context(KafkaConsumer(bootstrap_servers=pipeline.servers, **options))


@library_bug
def test_a_join_that_ends_between_two_polls_is_kept(pipeline):
    hasty = consumer(pipeline, group_id=pipeline.topic("hasty"))
    hasty.subscribe([pipeline.topic("messages")])

    def joined():
        hasty.poll(0.01)
        time.sleep(0.05)
        return hasty.assignment() or hasty.group_metadata().generation_id >= 3

    eventually(joined)
    assert hasty.assignment()


def test_four_members_settle_although_they_work_between_polls(pipeline):
    shares, done = {}, threading.Event()

    def take_part(number):
        with Member(pipeline.settings, pipeline.topic("messages"), pipeline.topic("group")) as member:
            while not done.is_set():
                member.poll(1)
                if member.stable:
                    shares[number] = member.partitions
                    time.sleep(0.05)

    threads = [threading.Thread(target=take_part, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    try:
        eventually(lambda: sorted(map(sorted, list(shares.values()))) == [[], [0], [1], [2]])
    finally:
        done.set()
        for thread in threads:
            thread.join()


SPIN = """
import sys, kafka
consumer = kafka.KafkaConsumer(
    sys.argv[2], bootstrap_servers=sys.argv[1], auto_offset_reset="earliest", value_deserializer=int
)
try:
    consumer.poll(60_000)
except ValueError:
    print("raised", flush=True)
consumer.poll(10)
"""


@library_bug
def test_after_an_error_in_decoding_the_next_poll_returns(pipeline):
    pipeline.send("feedback", [b"no number"])
    command = [sys.executable, "-c", SPIN, pipeline.servers[0], pipeline.topic("feedback")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"raised\n"
            eventually(lambda: process.poll() is not None, 2)
        finally:
            process.kill()


@library_bug
def test_a_rebalance_listener_can_commit(pipeline):
    member, seen = consumer(pipeline, group_id=pipeline.topic("group"), enable_auto_commit=False), []

    class Listener(ConsumerRebalanceListener):
        def on_partitions_revoked(self, revoked):
            pass

        def on_partitions_assigned(self, assigned):
            try:
                member.commit()
                seen.append(None)
            except RuntimeError as error:
                seen.append(error)

    member.subscribe([pipeline.topic("messages")], listener=Listener())
    eventually(lambda: member.poll(500) or seen)
    assert seen[0] is None


def test_deliver_raises_for_a_failed_delivery_although_flush_does_not(bare):
    small = bare.topic("small")
    bare.admin.create_topics({small: {"configs": {"max.message.bytes": "100"}}}, wait_for_metadata=True)
    with Producer(bare.settings) as producer, pytest.raises(StreamnbError, match="too large for"):
        producer.deliver([Outgoing(small, bytes(range(256)))])


def test_our_producer_takes_records_as_large_as_real_mail(pipeline):
    with Producer(pipeline.settings) as producer:
        producer.deliver([Outgoing(pipeline.topic("messages"), random.randbytes(2**21))])
    assert [len(record.value) for record in pipeline.records("messages")] == [2**21]


def test_no_client_of_ours_creates_a_topic(bare):
    with pytest.raises(BrokerError, match="UnknownTopic"):
        Member(bare.settings, bare.topic("absent"), bare.topic("group"))
    assert bare.topic("absent") not in bare.admin.list_topics()


@library_bug
def test_the_option_against_creating_topics_works(bare):
    careful = consumer(bare, allow_auto_create_topics=False, group_id=bare.topic("group"))
    careful.subscribe([bare.topic("absent")])
    for _ in range(10):
        careful.poll(200)
        assert bare.topic("absent") not in bare.admin.list_topics()


@library_bug
def test_after_one_refused_record_a_producer_takes_the_next(pipeline):
    with pytest.raises(errors.MessageSizeTooLargeError):
        pipeline.send("labels", [bytes(2**21)])
    with suppress(errors.KafkaError):
        pipeline.send("labels", [b"small"])
    assert pipeline.records("labels")


def test_earliest_replays_silently_where_our_reader_raises(pipeline):
    pipeline.send("labels", [b"first"])
    partition = TopicPartition(pipeline.topic("labels"), 0)
    forgiving = consumer(pipeline, auto_offset_reset="earliest")
    forgiving.assign([partition])
    forgiving.seek(partition, 5)
    assert eventually(lambda: forgiving.poll(500))[partition][0].offset == 0
    with Reader(pipeline.settings, partition.topic) as reader, pytest.raises(BrokerError, match="OutOfRange"):
        reader.start_at({0: 5})
        eventually(lambda: reader.poll(1))


def test_a_recreated_topic_has_another_id(pipeline):
    """Nothing else tells: the library's consumer reads on into the new one."""
    name = pipeline.topic("labels")
    with Admin(pipeline.settings) as admin:
        old = admin.topics([name])[name]
        pipeline.admin.delete_topics([name])
        eventually(lambda: not admin.topics([name]))
        pipeline.create()
        assert admin.topics([name])[name].id != old.id


def test_a_producer_that_cannot_deliver_still_stops_its_thread(pipeline):
    halt = threading.Event()
    halt.set()
    before = set(threading.enumerate())
    with Producer(pipeline.settings, halt) as producer:
        producer.deliver([Outgoing(pipeline.topic("labels"), b"sent")])
        pipeline.admin.delete_topics([pipeline.topic("labels")])
        eventually(lambda: pipeline.topic("labels") not in pipeline.admin.list_topics())
        with pytest.raises(BrokerError):
            producer.deliver([Outgoing(pipeline.topic("labels"), b"stuck")])
    eventually(lambda: set(threading.enumerate()) <= before, 10)


def test_a_commit_that_fails_in_the_background_is_raised_by_a_later_poll(pipeline):
    with Member(pipeline.settings, pipeline.topic("feedback"), pipeline.topic("group")) as member:
        eventually(lambda: member.poll(1) or member.partitions)
        member.commit_offsets({0: 1})
        eventually(lambda: pipeline.lag("feedback", "group") == -1)
        member.commit_offsets({7: 1})
        with pytest.raises(BrokerError, match="cannot commit"):
            eventually(lambda: member.poll(1), 20)


def test_the_fast_checksum_and_every_codec_are_installed():
    assert util.crc32c_c is not None
    assert codec.has_gzip() and codec.has_snappy() and codec.has_lz4() and codec.has_zstd()


def test_the_last_partition_of_a_backlog_does_not_wait_behind_a_fetch_for_the_idle_ones(pipeline):
    pipeline.send("messages", [b"x" * 100_000] * 30, partition=1)  # three fetches
    with Member(pipeline.settings, pipeline.topic("messages"), pipeline.topic("group")) as member:
        fetcher, read = member._kafka._fetcher, []
        send = fetcher.send_fetches

        def checked():
            assert not fetcher._next_partition_records
            return send()

        eventually(lambda: read.extend(member.poll(3)) or read)
        fetcher.send_fetches = checked
        eventually(lambda: read.extend(member.poll(3)) or len(read) == 30)
    assert [record.offset for record in read] == list(range(30))
