"""What `Filter` does with its arguments, as its docstrings say."""

import time
from datetime import UTC, datetime

import pytest

from streamnb import InputError


@pytest.fixture
def in_tokyo(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def test_a_time_without_a_zone_is_local_in_an_argument_and_utc_in_a_record(spam_filter, in_tokyo):
    noon = datetime(2026, 3, 1, 12)
    spam_filter.score("hello", id="argument", time=noon)
    spam_filter.run([{"text": "hello", "id": "record", "time": noon}])
    assert {match.id: match.time for match in spam_filter.search("hello")} == {
        "argument": datetime(2026, 3, 1, 3, tzinfo=UTC),
        "record": datetime(2026, 3, 1, 12, tzinfo=UTC),
    }
    assert [match.id for match in spam_filter.search(since=datetime(2026, 3, 1, 13))] == ["record"]


@pytest.mark.parametrize("bad", ["2h", 7, datetime.min])
def test_a_bad_time_is_an_input_error(spam_filter, bad):
    with pytest.raises(InputError, match="time must"):
        spam_filter.score("hello", time=bad)
    with pytest.raises(InputError, match="since must be a datetime"):
        spam_filter.revoke("default", since=bad)
    with pytest.raises(InputError, match="until must be a datetime"):
        spam_filter.search(until=bad)


@pytest.mark.parametrize("cursor", [-1, 1])
def test_a_cursor_outside_the_feed_is_an_input_error(spam_filter, cursor):
    with pytest.raises(
        InputError, match=f"the cursor {cursor} is not one of this file, whose feed ends at 0"
    ):
        spam_filter.revisions(cursor)
