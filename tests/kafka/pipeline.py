"""One set of topics under a prefix of its own, seen as another client sees it, and the replicas on it."""

import json
import os
import signal
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.errors import UnavailableError
from streamnb_consumers import KafkaSettings
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.cluster import topics
from streamnb_consumers.log.log_records import FORMAT_VERSION, REQUEST_TYPE, Request, encode
from streamnb_consumers.replica.kafka_service import KafkaService
from streamnb_consumers.wire import index
from tests.command import Forked

MEMORY = 4
"""MiB of tables: small, so that many replicas start quickly."""


def eventually(check, seconds=90, what=None):
    """Return the first true result of `check`. A costly check is made less often."""
    deadline, spent = time.monotonic() + seconds, time.thread_time()
    while not (result := check()):
        assert time.monotonic() < deadline, f"timed out: {what() if what else check}"
        time.sleep(min(0.02 + 3 * (time.thread_time() - spent), 0.5))
        spent = time.thread_time()
    return result


def split(items, parts):
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]


def metric(service, name, **labels):
    return service.registry.get_sample_value(f"streamnb_{name}", labels)


def progress(service):
    return service._follower.replica.progress


def remembered(service, *ids):
    """By id, the latest of those messages that it remembers."""
    with service.engine.query() as tables:
        return {id: seen for id in ids for seen in tables.recent.of(id)}


def has_causes(service):
    with service.engine.query() as tables:
        return bool(tables.causes.last())


def whole(service):
    status = service.status()
    with service.engine.query() as tables:
        rows = list(tables.ledger.all(reserve=True))
    return status.model, status.digest, status.parked, progress(service), rows


def agree(*replicas):
    eventually(lambda: all(one == other for one, other in pairwise(map(whole, replicas))))


class Watcher:
    """Gathers all the JSON on a topic, from its start."""

    def __init__(self, servers, topic, partitions):
        self.records = []
        self.consumer = KafkaConsumer(
            bootstrap_servers=servers,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=50,
            metrics_enabled=False,
            max_poll_records=5000,
        )
        self.consumer.assign([TopicPartition(topic, number) for number in range(partitions)])

    def poll(self):
        """All that the topic holds now."""
        ends = self.consumer.end_offsets(list(self.consumer.assignment()))
        while any(self.consumer.position(partition) < end for partition, end in ends.items()):
            self.glance()
        return self.records

    def glance(self):
        """Read once, however much more there is, and return the count so far."""
        for batch in self.consumer.poll(100).values():
            self.records += [json.loads(record.value) for record in batch]
        return len(self.records)

    def of(self, kind, **fields):
        return [r for r in self.poll() if r["type"] == kind and fields.items() <= r.items()]

    def wait(self, kind, count=1, **fields):
        """The records of this type with these fields, once there are `count` of them."""
        eventually(
            lambda: len(self.of(kind, **fields)) >= count, 90 + count / 20, what=lambda: self.records[-5:]
        )
        return self.of(kind, **fields)


class Process:
    """`streamnb serve --kafka`, which can be killed and started again on the same file."""

    def __init__(self, pipeline, name, options, program):
        self.db = pipeline.folder / f"{name}.db"
        self.log = pipeline.folder / f"{name}.log"
        self.program = program
        self._arguments = ["serve", "--db", self.db, *pipeline.options, *map(str, options)]
        self._environment = {
            **os.environ,
            "STREAMNB_KAFKA_SESSION_SECONDS": str(pipeline.settings.session_seconds),
        }
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            if self.program:
                command = [*self.program, *self._arguments]
                self.process = subprocess.Popen(command, stderr=log, env=self._environment)
            else:
                self.process = Forked(self._arguments, self.log, self._environment)

    def restart(self):
        """Start it again, and wait until it handles signals."""
        starts = self.logged('"serving"')
        self.start()
        eventually(lambda: self.logged('"serving"') > starts, 180, what=self.log.read_text)

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(60)

    def logged(self, text):
        return self.log.read_text().count(text)

    def status(self):
        """None until the file exists."""
        if self.db.exists():
            with Engine(self.db, readonly=True) as engine:
                return engine.status()
        return None


class Pipeline(ExitStack):
    def __init__(self, servers, folder, **settings):
        super().__init__()
        self.folder, self._services, self._admin = Path(folder), [], None
        self.servers = servers.split(",")
        settings = {"partitions": 3, "session_seconds": 4, "label_seconds": 60, **settings}
        self.settings = KafkaSettings(servers=servers, prefix=f"test-{uuid.uuid4().hex[:8]}", **settings)
        self.options = ["--kafka", servers, "--prefix", self.settings.prefix]
        self.admin = self.enter_context(KafkaAdminClient(bootstrap_servers=self.servers))
        self.callback(self._delete_topics)

    @cached_property
    def producer(self):
        options = {"max_request_size": 2**27, "batch_size": 2**16, "linger_ms": 5, "metrics_enabled": False}
        producer = KafkaProducer(bootstrap_servers=self.servers, **options)
        self.callback(producer.close, 30)
        return producer

    def __exit__(self, *failure):
        """Each replica takes a while to notice a stop, so all are told at once."""
        for service in self._services:
            for worker in (*service._workers, service._follower):
                worker.stop()
        return super().__exit__(*failure)

    def _delete_topics(self):
        with suppress(KafkaError):  # a broker that a test has broken is thrown away with its topics
            if own := [name for name in self.admin.list_topics() if name.startswith(self.topic(""))]:
                self.admin.delete_topics(own)

    def changed(self, **settings):
        """Its Kafka settings, with some others."""
        return self.settings.model_copy(update=settings)

    def topic(self, kind):
        return f"{self.settings.prefix}.{kind}"

    def create(self):
        with Admin(self.settings) as admin:
            topics.prepare(admin, self.settings)
        return self

    def send(self, kind, records, **options):
        """Dictionaries go as JSON, and bytes as they are."""
        values = (record if isinstance(record, bytes) else json.dumps(record).encode() for record in records)
        for future in [self.producer.send(self.topic(kind), value, **options) for value in values]:
            future.get(150)

    def request(self, items):
        """As a scorer or a command asks things of the labeler."""
        request = encode(Request(FORMAT_VERSION, items))
        self.send("feedback", [request], headers=[("content-type", REQUEST_TYPE)])

    def watch(self, kind="verdicts"):
        [described] = self.admin.describe_topics([self.topic(kind)])
        watcher = Watcher(self.servers, self.topic(kind), len(described["partitions"]))
        self.callback(watcher.consumer.close)
        return watcher

    def records(self, kind):
        """All that a topic holds now, as the library gives it."""
        with KafkaConsumer(
            bootstrap_servers=self.servers, auto_offset_reset="earliest", fetch_max_wait_ms=50
        ) as consumer:
            [described] = self.admin.describe_topics([self.topic(kind)])
            consumer.assign(
                [TopicPartition(self.topic(kind), n) for n in range(len(described["partitions"]))]
            )
            records, ends = [], consumer.end_offsets(list(consumer.assignment()))
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                records += [record for batch in consumer.poll(100, 5000).values() for record in batch]
        return records

    def members(self, group):
        """How many a group has, or None during a rebalance."""
        [found] = self.admin.describe_groups([self.topic(group)]).values()
        return len(found["members"]) if found["group_state"] == "Stable" else None

    def indexed(self):
        """What scorers have told the labelers of their messages."""
        return [seen for record in self.records("index") for seen, _ in index.read(record).scored]

    def lag(self, kind, group):
        """How many records of a topic its group has yet to commit; None while Kafka cannot tell."""
        try:
            admin = self._admin = self._admin or self.enter_context(Admin(self.settings))
            topic = admin.topics([self.topic(kind)])[self.topic(kind)]
            committed = admin.committed(self.topic(group), topic.name)
            return sum(admin.ends(topic)) - sum(offset for offset, _ in committed.values())
        except UnavailableError:
            self._admin = None
            return None

    @contextmanager
    def running(self, name="a", role="all", *, model=None, ready=True, kafka=None, **settings):
        """A replica in this process."""
        with (
            Engine(
                self.folder / f"{name}.db", Settings(**settings), model={"memory": MEMORY, **(model or {})}
            ) as engine,
            KafkaService(engine, kafka or self.settings, role) as service,
        ):
            if ready:
                eventually(lambda: service.error or not service.problem(), what=service.problem)
                assert service.error is None
            yield service
            assert not ready or service.error is None, service.error

    def replica(self, *arguments, **options):
        self._services.append(service := self.enter_context(self.running(*arguments, **options)))
        return service

    def refusal(self, *arguments, **options):
        """The message with which a replica ends."""
        with self.running(*arguments, ready=False, **options) as service:
            return str(eventually(lambda: service.error, what=service.problem))

    def serve(self, name, *options, program=None):
        """Without a `program` it is forked from a process that has loaded streamnb, which is quicker."""
        process = Process(self, name, options, program)
        self.callback(process.stop)
        return process
