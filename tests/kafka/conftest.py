import pytest

from streamnb.engine.engine import Engine
from streamnb_consumers.client import consumer, member
from streamnb_consumers.workers import heartbeat
from tests.kafka.pipeline import MEMORY, Pipeline


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """A first compile can take longer than a label waits for its receipt."""
    with Engine(None, model={"memory": MEMORY}) as engine:
        engine.warm_up()


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    """For the replicas in this process, so that no test waits long for a heartbeat, a rebalance or a stop."""
    monkeypatch.setattr(consumer, "POLL_SECONDS", 0.15)
    monkeypatch.setattr(member, "_HEARTBEAT_MS", 200)
    monkeypatch.setattr(heartbeat, "_TICK_SECONDS", 0.2)
    monkeypatch.setattr(heartbeat, "_CHECK_SECONDS", 1)


@pytest.fixture
def bare(kafka_servers, tmp_path):
    """A prefix that has no topics yet."""
    with Pipeline(kafka_servers, tmp_path) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(bare):
    return bare.create()
