"""`time`, `tenant` and `report` reach the ledger, and survive every way of copying it."""

from datetime import UTC, datetime

import pytest

from streamnb import Filter
from tests.command import lines, streamnb

SENT = "2026-03-01T14:00:00Z"
CONTEXT = {"time": SENT, "tenant": "chess"}


def exported(db):
    [record] = streamnb("export", "--db", db).records
    return {name: record.get(name) for name in ("text", "time", "tenant", "report")}


def test_a_label_by_id_takes_its_messages_context_through_export_and_snapshot(db, tmp_path):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.score("win", id="x", tenant="chess", time=datetime(2026, 3, 1, 14, tzinfo=UTC))
        spam_filter.learn(label="spam", id="x", report=True)
        spam_filter.snapshot(snapshot := tmp_path / "snapshot")
    streamnb("learn", "--db", copy := tmp_path / "copy", "-", input=streamnb("export", "--db", db).stdout)
    assert [exported(path) for path in (db, snapshot, copy)] == [
        {"text": "win", **CONTEXT, "report": True}
    ] * 3


def test_a_parked_label_keeps_its_own_tenant_and_takes_the_time_of_its_message(spam_filter):
    spam_filter.run([{"id": "x", "label": "spam", "tenant": "go", "report": True}])
    spam_filter.run([{"id": "x", "text": "win", **CONTEXT}])
    [label] = spam_filter._engine.labels()
    assert (label.tenant, label.sent, label.report) == ("go", 1_772_373_600_000, True)


@pytest.mark.parametrize("value", [[], {"a": 1}, 1.5, "", "x" * 600, False])
def test_a_value_that_cannot_be_used_is_ignored_as_it_always_was(spam_filter, value):
    record = {"text": "win", "label": "spam"} | dict.fromkeys(("time", "tenant", "report"), value)
    assert spam_filter.run([record])[0].result == "learned"
    [label] = spam_filter._engine.labels()
    assert (label.tenant, label.sent, label.report) == (None, None, False)


@pytest.mark.parametrize("command", ["run", "learn"])
def test_a_label_by_id_means_the_text_that_came_last_in_every_command(db, command):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.score("text A", id="x")
    labels = [{"id": "x", "text": "text B", "label": "ham"}, {"id": "x", "label": "spam"}]
    streamnb(command, "--db", db, "-", input=lines(labels))
    assert exported(db)["text"] == "text B"
