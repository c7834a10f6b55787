"""One set of topics under a prefix of its own, seen as another client sees it, and the replicas on it."""

import json
import os
import signal
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from streamnb.engine.engine import Engine
from streamnb.errors import UnavailableError
from streamnb.settings import Settings
from streamnb_consumers import KafkaService, KafkaSettings, topics
from streamnb_consumers.client.admin import Admin
from tests.command import STREAMNB

MEMORY = 4
"""MiB of tables: small, so that many replicas start quickly."""


def eventually(check, seconds=90, what=None):
    """Return the first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"timed out: {what() if what else check}"
        time.sleep(0.05)
    return result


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

    def __init__(self, pipeline, name, options):
        self.db = pipeline.folder / f"{name}.db"
        self.log = pipeline.folder / f"{name}.log"
        self._command = [*STREAMNB, "serve", "--db", self.db, *pipeline.options, *map(str, options)]
        self._environment = {
            **os.environ,
            "STREAMNB_KAFKA_SESSION_SECONDS": str(pipeline.settings.session_seconds),
        }
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stderr=log, env=self._environment)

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
        self.folder = Path(folder)
        self.servers = servers.split(",")
        settings = {"partitions": 3, "session_seconds": 4, "label_seconds": 60, **settings}
        self.settings = KafkaSettings(servers=servers, prefix=f"test-{uuid.uuid4().hex[:8]}", **settings)
        self.options = ["--kafka", servers, "--prefix", self.settings.prefix]
        self.admin = self.enter_context(KafkaAdminClient(bootstrap_servers=self.servers))
        self.callback(self._delete_topics)
        self.producer = KafkaProducer(
            bootstrap_servers=self.servers,
            max_request_size=2**27,
            batch_size=2**16,
            linger_ms=5,
            metrics_enabled=False,
        )
        self.callback(self.producer.close, 30)

    def _delete_topics(self):
        with suppress(KafkaError):  # a broker that a test has broken is thrown away with its topics
            if own := [name for name in self.admin.list_topics() if name.startswith(self.topic(""))]:
                self.admin.delete_topics(own)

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

    def watch(self, kind="verdicts"):
        [described] = self.admin.describe_topics([self.topic(kind)])
        watcher = Watcher(self.servers, self.topic(kind), len(described["partitions"]))
        self.callback(watcher.consumer.close)
        return watcher

    def lag(self, kind, group):
        """How many records of a topic its group has yet to commit; None while Kafka cannot tell."""
        with suppress(UnavailableError), Admin(self.settings) as admin:
            topic = admin.topics([self.topic(kind)])[self.topic(kind)]
            committed = admin.committed(self.topic(group), topic.name)
            return sum(admin.ends(topic)) - sum(offset for offset, _ in committed.values())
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
            assert not ready or service.error is None

    def replica(self, *arguments, **options):
        return self.enter_context(self.running(*arguments, **options))

    def refusal(self, *arguments, **options):
        """The message with which a replica ends."""
        with self.running(*arguments, ready=False, **options) as service:
            return str(eventually(lambda: service.error, what=service.problem))

    def serve(self, name, *options):
        process = Process(self, name, options)
        self.callback(process.stop)
        return process
