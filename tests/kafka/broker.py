"""A real Apache Kafka on loopback, without Docker: Maven fetches the jars and Java runs them.

Tests anywhere get one with `from tests.kafka.broker import kafka_servers`, a session fixture.
`python -m tests.kafka.broker` starts the same broker for a person.
"""

import argparse
import base64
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

POM = Path(__file__).with_name("pom.xml")
# The quick compiler and the simple collector start sooner and leave the cores to the code under test.
JAVA_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]


def jars():
    """The folder of Kafka's jars, which are fetched once into the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as work:
            shutil.copy(POM, work)
            fetch = [require("mvn"), "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
            subprocess.run(fetch, cwd=work, check=True)
            if not folder.exists():
                Path(work, "jars").rename(folder)
    return folder


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


class Cluster:
    """KRaft nodes that are each broker and controller. Use it as a context manager.

    `secure` holds the properties of one more listener, SECURE, which speaks SASL over TLS.
    """

    def __init__(self, nodes=1, *, port=None, secure=None):
        self._java = [require("java"), *JAVA_OPTIONS, "-cp", f"{jars()}/*"]
        self._java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        self._secure = secure
        self._processes = {}
        ports = free_ports(3 * nodes)
        self._ports = [port] if port else ports[:nodes]
        self._controller_ports = ports[nodes : 2 * nodes]
        self._secure_ports = ports[2 * nodes :]
        self.nodes = range(nodes)
        self.servers = ",".join(f"127.0.0.1:{number}" for number in self._ports)
        self.secure_servers = ",".join(f"127.0.0.1:{number}" for number in self._secure_ports)

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-kafka-"))
        try:
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            for node in self.nodes:
                lines = [f"{name}={value}\n" for name, value in self._properties(node).items()]
                self._config(node).write_text("".join(lines))
                tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
                subprocess.run(
                    [*self._java, *tool, "-c", self._config(node)], check=True, stdout=subprocess.DEVNULL
                )
            for node in self.nodes:
                self.start(node)
            self.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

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
                time.sleep(0.3)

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
            "log.cleaner.dedupe.buffer.size": 4 * 2**20,
            **(self._secure or {}),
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
