"""Files that released versions wrote still open whole. CI also runs this under a later Python's Unicode."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from streamnb import Filter
from streamnb.data.settings import KEEP_EVERYTHING
from streamnb.engine.engine import Engine
from streamnb.intake.accounts import hash_of
from streamnb.review.trail import events
from streamnb.storage import database_files, schema
from tests.formats.write import ACCOUNT, KINDS

HERE = Path(__file__).parent
NAMES = [*(f"{kind}.db" for kind in KINDS), "spam.snapshot"]
FIRST, SECOND, CURRENT = ([f"v{version}/{name}" for name in NAMES] for version in (1, 2, 3))
OLDER = FIRST + SECOND
CLEAR = 3
"""A ledger is learned afresh under today's features, so scores move. Log-odds beyond this keep their side."""


@pytest.fixture
def frozen(request, db):
    shutil.copy(HERE / request.param, db)
    return json.loads((HERE / request.param).with_suffix(".json").read_text())


@pytest.mark.parametrize("frozen", CURRENT, indirect=True)
def test_a_current_file_gives_the_same_bits(frozen, db):
    with Filter(db, **KEEP_EVERYTHING) as spam_filter:
        status = spam_filter.status()
        assert [status.labels, status.model, status.digest] == [
            frozen[k] for k in ("labels", "model", "digest")
        ]
        assert spam_filter.verify().ok
        assert msgspec.to_builtins(spam_filter.revisions().revisions) == frozen["revisions"]
        for verdict, expected in zip(spam_filter.run(frozen["probes"]), frozen["verdicts"], strict=True):
            assert (verdict.label, verdict.action) == (expected["label"], expected["action"])
            assert verdict.score == pytest.approx(expected["score"], abs=1e-9)
            assert (verdict.wave and verdict.wave.id) == expected.get("wave", {}).get("id")
        spam_filter.rebuild()
        assert spam_filter.status().digest == frozen["rebuilt"]


@pytest.mark.parametrize("frozen", ["v3/spam.db", "v3/spam.snapshot"], indirect=True)
def test_its_accounts_and_its_audit_trail_are_kept(frozen, db):
    with Engine(db, readonly=True) as engine:
        assert engine.accounts.by_token_hash == {hash_of("ana's token"): ACCOUNT}
        assert [event.action for event in events(engine, 9)] == ["erase", "rule", "setting", "rule"]


@pytest.mark.parametrize("frozen", OLDER, indirect=True)
def test_it_gives_the_same_clear_verdicts(frozen, db):
    with Filter(db, **KEEP_EVERYTHING) as spam_filter:
        status = spam_filter.status()
        assert (status.labels, status.model) == (frozen["labels"], frozen["model"])
        assert spam_filter.verify().ok
        for verdict, expected in zip(spam_filter.run(frozen["probes"]), frozen["verdicts"], strict=True):
            if abs(expected["score"]) > CLEAR:
                assert verdict.label == expected["label"]
            if abs(expected["score"]) > 2 * CLEAR:
                assert verdict.action == expected["action"]


@pytest.mark.parametrize("frozen", OLDER + CURRENT, indirect=True)
def test_its_reserve_parked_and_remembered_rows_still_work(frozen, db):
    with Filter(db, **KEEP_EVERYTHING) as spam_filter:
        assert spam_filter.revoke("vandal").restored == 3
        assert spam_filter.learn(label="ham", id="probe0").result == "learned"
        assert spam_filter.run([{**frozen["probes"][0], "id": "early"}])[0].feedback[0].result == "learned"
        assert spam_filter.verify().ok


@pytest.mark.parametrize("frozen", OLDER, indirect=True)
def test_opening_it_is_the_same_as_rebuilding_it(frozen, db):
    with Filter(db, **KEEP_EVERYTHING) as spam_filter:
        opened = spam_filter.status().digest
        spam_filter.rebuild()
        assert spam_filter.status().digest == opened


@pytest.mark.parametrize("frozen", FIRST, indirect=True)
def test_a_file_of_an_older_feature_version_is_rebuilt_from_its_ledger(frozen, db):
    """Its checkpoint and steps mean nothing to newer features, so here they are made meaningless."""
    with Filter(db, readonly=True, **KEEP_EVERYTHING) as spam_filter:
        rebuilt = spam_filter.status().digest
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(
            "UPDATE meta SET value = json_set(value, '$.feature_version', 0) WHERE name = 'checkpoint'"
        )
        connection.execute("UPDATE checkpoint SET data = x'00'")
        connection.execute("UPDATE ledger SET steps = x'ffffff'")
    for readonly in (True, False, True):
        with Filter(db, readonly=readonly, **KEEP_EVERYTHING) as spam_filter:
            status = spam_filter.status()
            assert (status.model, status.digest) == (frozen["model"], rebuilt)
            assert spam_filter.verify().ok
    with Filter(db, **KEEP_EVERYTHING) as spam_filter:
        assert spam_filter.revoke("vandal").restored == 3
        assert spam_filter.verify().ok


@pytest.mark.parametrize("frozen", ["v2/spam.db", "v2/traffic.db"], indirect=True)
def test_the_revisions_of_format_2_are_still_in_the_feed(frozen, db):
    with Filter(db, readonly=True, **KEEP_EVERYTHING) as spam_filter:
        assert msgspec.to_builtins(spam_filter.revisions().revisions) == frozen["revisions"]


@pytest.mark.parametrize("frozen", ["v2/traffic.db"], indirect=True)
def test_what_format_2_had_held_pending_or_parked_gets_its_answer(frozen, db):
    with Filter(db, hold_waves=True, **KEEP_EVERYTHING) as spam_filter:
        status = spam_filter.status()
        assert [status.labels, status.model, status.remembered] == [
            frozen[k] for k in ("labels", "model", "remembered")
        ]
        pending = spam_filter.revisions(frozen["cursor"])
        assert {r.id: r.action for r in pending.revisions if r.action == "reject"}.keys() >= {
            "ruled",
            "pulled0",
        }
        assert {r.id for r in pending.revisions} == {"ruled", *(f"pulled{n}" for n in range(6))}
        spam_filter.learn(label="ham", id="held7", tenant="room")
        released = spam_filter.revisions(pending.cursor).revisions
        assert {r.id: r.action for r in released} == {f"held{n}": "accept" for n in range(8)}
        assert spam_filter.score("hello", sender="Mallory").decided_by == "rule"
        assert spam_filter.score("hello", sender="MALLORY").decided_by == "rule"
        assert spam_filter.rule("remove", sender="Mallory").result == "forgotten"
        assert spam_filter.learn(label="ham", id="250", tenant="chess").result == "learned"
        assert spam_filter.score("sing", id="early", tenant="choir").feedback[0].result == "learned"
        assert spam_filter.revoke("vandal").restored == 1
        assert spam_filter.verify().ok


@pytest.mark.parametrize("frozen", ["v2/traffic.db"], indirect=True)
def test_a_hold_of_format_2_begins_with_the_upgrade_and_ends(frozen, db):
    def timed_out(hours):
        with Filter(db, **KEEP_EVERYTHING | {"hold_hours": hours}, hold_waves=True) as spam_filter:
            return {r.id for r in spam_filter.revisions().revisions if r.decided_by == "timeout"}

    assert timed_out(1) == set()
    assert timed_out(1e-7) >= {f"held{n}" for n in range(8)}


def test_a_later_migration_runs_once_and_one_that_fails_changes_nothing(db, monkeypatch):
    shutil.copy(HERE / "v1/spam.db", db)
    monkeypatch.setattr(schema.migrations, "_migrations", list(schema.migrations._migrations))
    monkeypatch.setattr(database_files, "FORMAT_VERSION", 4)
    attempts = []

    @schema.migrations()
    def version_4(database):
        database.execute("CREATE TABLE added (name)")
        database.execute("PRAGMA user_version = 4")
        attempts.append("begun")
        if len(attempts) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Filter(db)
    for _ in range(2):
        with Filter(db, **KEEP_EVERYTHING) as spam_filter:
            assert spam_filter.verify().ok
    assert len(attempts) == 2


@pytest.mark.parametrize("frozen", ["v2/traffic.db"], indirect=True)
def test_an_undo_returns_a_message_of_format_2_to_its_hold(frozen, db):
    with Filter(db, **KEEP_EVERYTHING) as spam_filter:
        cursor = spam_filter.revisions().cursor
        spam_filter.learn(label="spam", id="held7", tenant="room")
        cursor = spam_filter.revisions(cursor).cursor
        spam_filter.forget("held7", tenant="room")
        undone = {r.id: (r.was, r.action) for r in spam_filter.revisions(cursor).revisions}
        assert undone == {f"held{n}": ("reject", "review") for n in range(8)}
