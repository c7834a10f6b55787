"""`time`, `tenant` and `report` reach the ledger, and survive every way of copying it."""

from datetime import UTC, datetime

import pytest

from streamnb import Filter
from tests.command import lines, streamnb

SENT = "2026-03-01T14:00:00Z"
CONTEXT = {"time": SENT, "tenant": "chess"}


@pytest.fixture(scope="module")
def shared():
    with Filter(None, memory=1) as spam_filter:
        yield spam_filter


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
    spam_filter.run(
        [{"id": "x", "text": "another tenant's", **CONTEXT}, {"id": "x", "text": "win", "time": SENT}]
    )
    [label] = spam_filter._engine.labels()
    assert (label.document.text, label.tenant, label.sent, label.report) == (
        "win",
        "go",
        1_772_373_600_000,
        True,
    )


@pytest.mark.parametrize("field", ["time", "tenant", "report", "undo_key", "version", "deleted"])
@pytest.mark.parametrize("value", [[], {"a": 1}, 1.5, "", "x" * 600])
def test_a_value_of_the_wrong_type_is_an_error_that_names_its_field(shared, field, value):
    [failure] = shared.run([{"id": "x", "text": "win", "label": "spam", field: value}])
    assert (failure.id, field in failure.error, shared.status().model) == ("x", True, 0)


@pytest.mark.parametrize(
    "fields",
    [{"report": "true"}, {"report": 1}, {"tenant": True}, {"time": 1772373600}, {"version": 1}],
    ids=str,
)
def test_so_is_one_that_only_looks_right(shared, fields):
    assert min(fields) in shared.run([{"text": "win", "label": "spam", **fields}])[0].error


@pytest.mark.parametrize("fields", [{"tenant": 7.5}, {"time": "yesterday"}], ids=str)
def test_a_message_with_one_is_not_scored(shared, fields):
    assert min(fields) in shared.run([{"text": "win", **fields}])[0].error


def test_an_integer_tenant_is_its_digits(spam_filter):
    spam_filter.run([{"id": 1, "text": "win", "tenant": 7}, {"id": "1", "label": "spam", "tenant": "7"}])
    assert [(t.tenant, t.labels, t.messages) for t in spam_filter.tenants().tenants] == [("7", 1, 1)]


@pytest.mark.parametrize("command", ["run", "learn"])
def test_a_label_by_id_means_the_text_that_came_last_in_every_command(db, command):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.score("text A", id="x")
    labels = [{"id": "x", "text": "text B", "label": "ham"}, {"id": "x", "label": "spam"}]
    streamnb(command, "--db", db, "-", input=lines(labels))
    assert exported(db)["text"] == "text B"
