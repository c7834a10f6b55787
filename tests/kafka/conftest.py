import pytest

from tests.kafka.broker import kafka_servers  # noqa: F401
from tests.kafka.pipeline import Pipeline


@pytest.fixture
def bare(kafka_servers, tmp_path):  # noqa: F811
    """A prefix that has no topics yet."""
    with Pipeline(kafka_servers, tmp_path) as pipeline:
        yield pipeline


@pytest.fixture
def pipeline(bare):
    return bare.create()
