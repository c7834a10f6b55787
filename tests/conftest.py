import pytest
from hypothesis import settings

from streamnb import Filter
from tests.kafka.broker import kafka_servers  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Kafka's tests are the longest, and spend much time waiting. Begun first, they overlap with others."""
    items.sort(key=lambda item: item.path.parent.name != "kafka")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "filter.db"


@pytest.fixture
def spam_filter(db):
    """An empty filter with small tables."""
    with Filter(db, memory=4) as opened:
        yield opened
