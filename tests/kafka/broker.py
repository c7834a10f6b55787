"""A real Apache Kafka on loopback, without Docker: Maven fetches the jars and Java runs them.

Tests anywhere get one from the session fixture `kafka_servers`.
`python -m tests.kafka.broker` starts the same broker for a person.
"""

import argparse
import base64
import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from tests.programs import require

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"
POM = Path(__file__).with_name("pom.xml")
# With the quick compiler, the simple collector and no verifier, it starts sooner and leaves the cores free.
JAVA_OPTIONS = [
    *("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
]


def cached(name, make):
    """A folder in the user's cache. One process has `make` fill it, while any others wait."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / name).exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                make(made := Path(work, name))
                made.rename(CACHE / name)
    return CACHE / name


def jars(pom=POM):
    def fetch(folder):
        shutil.copy(pom, folder.with_name("pom.xml"))
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
        subprocess.run([require("mvn"), "-q", "-B", *goal], cwd=folder.parent, check=True)

    return cached(f"kafka-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}", fetch)


def reserved_port():
    """A free port, left in TIME_WAIT. For a minute the system gives it to nobody who asks for any port,
    such as a test in another process, while a server that names it can still have it."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        server.accept()[0].close()
        return server.getsockname()[1]


class Cluster:
    """KRaft nodes that are each broker and controller. Use it as a context manager.

    `secure` holds the properties of one more listener, SECURE, which speaks SASL over TLS.
    """

    pom = POM

    def __init__(self, nodes=1, *, port=None, secure=None):
        self._java = [require("java"), *JAVA_OPTIONS, "-cp", f"{jars(self.pom)}/*"]
        self._java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        self._secure = secure
        self._processes = {}
        ports = [reserved_port() for _ in range(3 * nodes)]
        self._ports = [port] if port else ports[:nodes]
        self._controller_ports = ports[nodes : 2 * nodes]
        self._secure_ports = ports[2 * nodes :]
        self.nodes = range(nodes)
        self.servers = ",".join(f"127.0.0.1:{number}" for number in self._ports)
        self.secure_servers = ",".join(f"127.0.0.1:{number}" for number in self._secure_ports)

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-kafka-"))
        try:
            for node in self.nodes:
                lines = [f"{name}={value}\n" for name, value in self._properties(node).items()]
                self._config(node).write_text("".join(lines))
            self._prepare()
            for node in self.nodes:
                self.start(node)
            self.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _prepare(self):
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = [*self._java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "-c"]
        runs = [
            subprocess.Popen([*tool, self._config(node)], stdout=subprocess.DEVNULL) for node in self.nodes
        ]
        assert {run.wait() for run in runs} == {0}

    def __exit__(self, *_):
        for node in list(self._processes):
            self.stop(node)
        shutil.rmtree(self._folder)

    def start(self, node=0):
        with (self._folder / f"{node}.log").open("ab") as log:
            command = [*self._java, "kafka.Kafka", self._config(node)]
            self._processes[node] = subprocess.Popen(command, stdout=log, stderr=log)

    def stop(self, node=0, how=signal.SIGKILL):
        process = self._processes.pop(node)
        process.send_signal(how)
        process.wait()

    def wait(self, seconds=180):
        """Return once every running node serves clients."""
        deadline = time.monotonic() + seconds
        for node, process in self._processes.items():
            while not self._serves(node):
                if process.poll() is not None or time.monotonic() > deadline:
                    log = (self._folder / f"{node}.log").read_text()
                    raise RuntimeError(f"Kafka node {node} did not start:\n{log[-4000:]}")
                time.sleep(0.1)

    def _serves(self, node):
        try:
            socket.create_connection(("127.0.0.1", self._ports[node])).close()
            with KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{self._ports[node]}") as admin:
                brokers = admin.describe_cluster()["brokers"]
        except (OSError, KafkaError):
            return False
        return any(broker["broker_id"] == node and not broker.get("is_fenced") for broker in brokers)

    def _config(self, node):
        return self._folder / f"{node}.properties"

    def _properties(self, node):
        listeners = f"PLAINTEXT://127.0.0.1:{self._ports[node]}"
        if self._secure:
            listeners += f",SECURE://127.0.0.1:{self._secure_ports[node]}"
        copies = len(self.nodes)
        return {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(
                f"{voter}@127.0.0.1:{port}" for voter, port in enumerate(self._controller_ports)
            ),
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{self._controller_ports[node]}",
            "advertised.listeners": listeners,
            "controller.listener.names": "CONTROLLER",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL",
            "log.dirs": self._folder / f"data-{node}",
            "offsets.topic.replication.factor": copies,
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "controller.quorum.append.linger.ms": 0,
            # A killed broker keeps its partitions, and cannot come back, until its session has ended.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            # Retention runs every second from the start, and not every five minutes.
            "log.initial.task.delay.ms": 0,
            "log.retention.check.interval.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 4 * 2**20,
            **(self._secure or {}),
        }


class OldCluster(Cluster):
    """One broker of the oldest release that streamnb supports, with the ZooKeeper that it needs."""

    pom = POM.with_name("oldest-pom.xml")

    def _prepare(self):
        server = ["-Dzookeeper.admin.enableServer=false", "org.apache.zookeeper.server.ZooKeeperServerMain"]
        (config := self._folder / "zookeeper.cfg").write_text(
            f"dataDir={self._folder}\nclientPortAddress=127.0.0.1\nclientPort={self._controller_ports[0]}\n"
        )
        self._zookeeper = subprocess.Popen([*self._java, *server, config], stderr=subprocess.DEVNULL)

    def __exit__(self, *_):
        if zookeeper := getattr(self, "_zookeeper", None):
            zookeeper.kill()
            zookeeper.wait()
        super().__exit__()

    def _properties(self, node):
        properties = super()._properties(node)
        return properties | {
            "broker.id": node,
            "listeners": properties["advertised.listeners"],
            "zookeeper.connect": f"127.0.0.1:{self._controller_ports[0]}",
            "zookeeper.connection.timeout.ms": 60_000,
        }


@contextmanager
def some_broker():
    """The address of a broker: the one in STREAMNB_TEST_KAFKA, or else one that is started for this."""
    if given := os.environ.get("STREAMNB_TEST_KAFKA"):
        yield given
    else:
        with Cluster() as cluster:
            yield cluster.servers


@pytest.fixture(scope="session")
def kafka_servers():
    with some_broker() as servers:
        yield servers


def main():
    parser = argparse.ArgumentParser(description="Run a throw-away Kafka broker until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    stops = {signal.SIGINT, signal.SIGTERM}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket.create_server(("127.0.0.1", port)).close()
        with Cluster(port=port) as cluster:
            print(f"Kafka is listening on {cluster.servers}. Ctrl-C stops it and erases it.", flush=True)
            signal.pthread_sigmask(signal.SIG_BLOCK, stops)
            signal.sigwait(stops)
    except KeyboardInterrupt:
        pass
    except (OSError, pytest.skip.Exception, pytest.fail.Exception) as error:
        sys.exit(f"Cannot start Kafka: {error}")


if __name__ == "__main__":
    main()
