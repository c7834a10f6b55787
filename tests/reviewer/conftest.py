import pytest

from tests.reviewer.endpoint import Endpoint


@pytest.fixture
def endpoint():
    with Endpoint() as running:
        yield running
