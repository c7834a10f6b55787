"""A route keeps what its input would have kept."""

import time

import pytest

from streamnb_consumers.client.admin import Admin
from tests.command import streamnb
from tests.kafka.foreign import ROUTES, Foreign, comment
from tests.kafka.pipeline import eventually

DAY = 86_400_000
COMPACT = {"cleanup_policy": "compact"}


def configs(bare, kind):
    with Admin(bare.settings) as admin:
        return admin.configs(bare.topic(kind))


def test_month_old_records_of_a_compacted_input_are_still_routed_after_retention_has_run(bare):
    foreign, then = Foreign(bare, **COMPACT), int(time.time() * 1000) - 30 * DAY
    records = [{"value": comment(n, "hello"), "key": str(n), "timestamp": then} for n in range(20)]
    foreign.send(records)
    bare.replica(kafka=foreign.describe(), role="scorer")
    foreign.drained()
    foreign.create("plain")
    for _ in range(2):  # the second deletion is by a run that began after the routing
        foreign.send(records, "plain")
        eventually(lambda: not bare.records("plain"))
    assert sorted(r.value for r in bare.records("held")) == sorted(r["value"] for r in records)
    assert {record.timestamp for record in bare.records("held")} == {then}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"retention_ms": 30 * DAY, "retention_bytes": 10**9}, ("delete", 30 * DAY)),
        ({"retention_ms": -1}, ("delete", -1)),
        ({"retention_ms": 1000, **COMPACT}, ("compact", -1)),
        ({"retention_ms": 9 * DAY, "cleanup_policy": "compact,delete"}, ("compact,delete", 9 * DAY)),
    ],
)
def test_a_new_route_lasts_as_long_as_its_input_and_is_accepted_at_the_next_start(bare, given, expected):
    foreign = Foreign(bare, **given)
    with bare.running(kafka=foreign.describe(), role="scorer"):
        pass
    for found in (configs(bare, kind) for kind in ROUTES.values()):
        assert (found["cleanup.policy"], int(found["retention.ms"])) == expected
        assert found["retention.bytes"] == "-1"
    bare.replica(kafka=foreign.describe(), role="scorer")


@pytest.mark.parametrize(
    ("given", "route", "remedy"),
    [
        (COMPACT, {}, "Set cleanup.policy=compact and retention.ms=-1 on"),
        (COMPACT, {"cleanup_policy": "compact,delete"}, "and retention.ms=-1 on"),
        ({}, {"retention_ms": DAY}, f"Set retention.ms={7 * DAY} on"),
        ({}, {"retention_bytes": 10**6}, "Set retention.bytes=-1 on"),
        ({}, COMPACT, "Set cleanup.policy=delete on"),
    ],
)
def test_a_route_that_would_drop_records_is_refused_before_any_is_read(bare, given, route, remedy):
    foreign = Foreign(bare, **given)
    foreign.create("spam", **route)
    foreign.send({"value": comment(id, "hi"), "key": "ann"} for id in "ab")
    assert f"{remedy} {bare.topic('spam')}" in bare.refusal(kafka=foreign.describe())
    assert bare.lag("comments", "scorers") == 2 and bare.topic("clean") not in bare.admin.list_topics()


def test_check_refuses_such_a_route_too(bare):
    foreign = Foreign(bare, **COMPACT)
    foreign.create("clean")
    foreign.describe()
    done = streamnb("check", *bare.options, "--pipeline", foreign.file, status=2)
    assert b"retention.ms=-1" in done.stderr


def test_a_route_may_be_shorter_if_it_renews_timestamps_and_compacted_if_keys_name_messages(bare):
    foreign = Foreign(bare)
    foreign.create("spam", retention_ms=DAY, message_timestamp_type="LogAppendTime")
    foreign.create("held", **COMPACT)
    foreign.send({"value": comment(id, text), "key": id} for id in "ab" for text in ("hi", "edited"))
    bare.replica(kafka=foreign.describe(), role="scorer")
    foreign.drained()
    assert len(bare.records("held")) == 4


def test_a_hold_that_the_input_cannot_cover_is_refused_only_where_records_are_routed(bare):
    foreign = Foreign(bare, retention_ms=DAY)
    refusal = bare.refusal(kafka=foreign.describe())
    assert "for 24 hours" in refusal and "--hold-hours" in refusal and "retention.ms" in refusal
    bare.replica("short", "scorer", kafka=foreign.describe(), hold_hours=20)
    bare.replica("unrouted", "scorer", kafka=foreign.describe(routes=False))
