import pytest
from hypothesis import settings

from streamnb import Filter

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "filter.db"


@pytest.fixture
def spam_filter(db):
    """An empty filter with small tables."""
    with Filter(db, memory=4) as opened:
        yield opened
