"""The database file: who may open it, what is refused, and what a failed write leaves behind."""

import json
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from streamnb import DatabaseError, Filter, InputError, UnavailableError
from streamnb.data.document import Document
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine import store
from streamnb.engine.engine import Engine
from streamnb.layers import checkpoints as checkpointer
from streamnb.ledger.entries import Label, Origin
from streamnb.ledger.ledger import Ledger
from streamnb.storage.checkpoint_rows import Checkpoints
from streamnb.storage.tables import Meta, Tables
from tests import synthetic
from tests.engines import process


@pytest.fixture
def trained(db):
    with Filter(db, memory=2) as spam_filter:
        spam_filter.run(synthetic.labelled(300))
    return db


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def records(count, **options):
    return [Record(**record) for record in synthetic.labelled(count, **options)]


def test_the_file_and_its_companions_are_private(spam_filter, db):
    spam_filter.learn("hello", "ham")
    spam_filter.snapshot(db.with_name("copy.db"))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in db.parent.iterdir()}
    assert {"filter.db", "filter.db-wal", "copy.db"} <= modes.keys()
    assert set(modes.values()) == {0o600}


def test_a_second_writer_is_refused_and_a_reader_sees_every_receipt(spam_filter, db):
    spam_filter.run(synthetic.labelled(50))
    (link := db.with_name("link.db")).symlink_to(db)
    for name in (db, link):
        with pytest.raises(DatabaseError, match="locked by another writer"):
            Filter(name)
    with Filter(db, readonly=True) as reader:
        assert reader.score("win cash").score == spam_filter.score("win cash").score
        spam_filter.learn("more", "ham")
        assert reader.status().digest == spam_filter.status().digest
        with pytest.raises(DatabaseError, match="read-only"):
            reader.learn("more", "spam")


def foreign_text(path):
    path.write_text("name,amount\n" * 100)


def foreign_database(path):
    path.unlink()
    sql(path, "PRAGMA journal_mode = WAL")
    sql(path, "CREATE TABLE customers (name)")


def newer_format(path):
    sql(path, "PRAGMA user_version = 99")


def newer_features(path):
    sql(path, "UPDATE meta SET value = json_set(value, '$.feature_version', 99) WHERE name = 'checkpoint'")


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def overwritten_pages(path):
    data = bytearray(path.read_bytes())
    data[40_960:81_920] = b"\xa5" * 40_960
    path.write_bytes(data)


def flipped_checkpoint_bit(path):
    data = bytearray(sql(path, "SELECT data FROM checkpoint WHERE piece = 0")[0][0])
    data[len(data) // 2] ^= 1
    sql(path, "UPDATE checkpoint SET data = ? WHERE piece = 0", data)


def missing_checkpoint_piece(path):
    sql(path, "DELETE FROM checkpoint WHERE piece = 1")


def missing_settings(path):
    sql(path, "DELETE FROM meta WHERE name = 'settings'")


@pytest.mark.parametrize("readonly", [False, True])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (foreign_text, "not a streamnb database"),
        (foreign_database, "not a streamnb database"),
        (newer_format, "newer streamnb"),
        (newer_features, "newer streamnb"),
        (cut_short, "damaged"),
        (overwritten_pages, "damaged"),
        (flipped_checkpoint_bit, "damaged"),
        (missing_checkpoint_piece, "damaged"),
        (missing_settings, "damaged"),
    ],
)
def test_a_bad_file_is_refused_and_left_untouched(trained, spoil, cause, readonly):
    spoil(trained)
    before = trained.read_bytes()
    with pytest.raises(DatabaseError, match=cause):
        Filter(trained, readonly=readonly)
    assert trained.read_bytes() == before
    assert list(trained.parent.iterdir()) == [trained]


def test_paths_that_cannot_be_used(tmp_path):
    with pytest.raises(DatabaseError, match="does not exist"):
        Filter(tmp_path / "absent.db", readonly=True)
    with pytest.raises(DatabaseError, match="No such file or directory"):
        Filter(tmp_path / "no" / "folder.db")
    with pytest.raises(DatabaseError, match="not a file"):
        Filter(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_an_empty_file_and_an_odd_name_will_do(tmp_path):
    (path := tmp_path / "50% off?#.db").touch()
    with Filter(path, memory=1) as spam_filter:
        assert spam_filter.learn("hello", "ham").result == "learned"
    assert list(tmp_path.iterdir()) == [path]


def test_settings_other_than_the_files_are_refused(trained):
    with pytest.raises(DatabaseError, match="created with multiclass = False, not True"):
        Filter(trained, multiclass=True)
    with Filter(trained, memory=2) as spam_filter:
        assert spam_filter.status().model == 300


@pytest.mark.parametrize(
    "setting", [{"window": 1e5}, {"multiclass": 1}, {"alpha": "1"}, {"remember_days": 1e12}]
)
def test_a_setting_of_the_wrong_kind_creates_no_file(db, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Filter(db, **setting)
    assert not db.exists()


def test_an_interrupted_batch_leaves_no_trace_in_scores(spam_filter, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Ledger, "forget", interrupt)
        spam_filter.run([*synthetic.labelled(50), {"id": "m1", "forget": True}])
    verdict = spam_filter.score("win cash")
    assert (verdict.model, verdict.score) == (0, 0)


def test_verify_notices_a_ledger_that_was_tampered_with_and_rebuild_mends_it(trained):
    sql(trained, "DELETE FROM ledger WHERE id = 'm7'")
    with Filter(trained) as spam_filter:
        assert len(spam_filter.verify().problems) == 2
        spam_filter.rebuild()
        assert spam_filter.verify().ok


def test_a_snapshot_never_replaces_a_file(spam_filter, db):
    (other := db.with_name("notes.txt")).write_text("keep me")
    with pytest.raises(DatabaseError, match="already exists"):
        spam_filter.snapshot(other)
    assert other.read_text() == "keep me"


def test_a_full_disk_stops_learning_but_not_scoring_and_leaves_no_half_label(trained, monkeypatch):
    monkeypatch.setattr(store, "_PAUSE_SECONDS", 0)
    with Engine(trained) as engine:
        before = engine.status().digest
        message = engine.parser.message(Record(text="win cash"))
        [verdict] = engine.score([message])
        with engine._store.database.transaction() as tables:
            tables.connection.execute("PRAGMA max_page_count = 1")  # SQLite reads this as: grow no more
        with pytest.raises(UnavailableError, match="disk is full"):
            process(engine, records(2000, seed=1, prefix="new"))
        assert "disk is full" in engine.failure
        assert engine.answer([message]) == [verdict]
        assert engine.verify().digest == before
        with engine._store.database.transaction() as tables:
            tables.connection.execute("PRAGMA max_page_count = 1000000")
        assert process(engine, records(1, prefix="later"))[0].model == 301
        assert engine.failure is None
        assert engine.verify().ok


@pytest.mark.parametrize("pieces_written", [0, 1, 2])
def test_a_crash_during_a_checkpoint_leaves_the_last_one_in_force(trained, monkeypatch, pieces_written):
    """Labels come and go between the pieces, too."""
    copy = trained.with_name("crashed.db")
    expected = []

    def interleaved(pieces):
        for number, piece in enumerate(pieces):
            process(engine, [Record(id=f"{old}{number}", forget=True) for old in ("m", "new")])
            if number == pieces_written:
                engine.snapshot(copy)
                expected.append(store.digest(engine._store.state.stack.dump(), {}))
            yield piece

    with Engine(trained) as engine:
        process(engine, records(20, seed=1, prefix="new"))
        with monkeypatch.context() as patched:
            taken = checkpointer.compressed(engine._store.state)
            patched.setattr(
                store, "compressed", lambda state: taken._replace(pieces=interleaved(taken.pieces))
            )
            engine._store.checkpoint()
        with Engine(trained, readonly=True) as after:
            assert (after.status().checkpoint, after.status().digest) == (320, engine.status().digest)
    with Engine(copy) as recovered:
        assert (recovered.status().checkpoint, recovered.verify().ok) == (300, True)
        assert [recovered.status().digest] == expected


@pytest.mark.parametrize("settings", [Settings(checkpoint_labels=10), Settings(checkpoint_seconds=0.1)])
def test_checkpoints_come_by_count_and_by_time(db, settings):
    with Engine(db, settings, model={"memory": 1}) as engine:
        process(engine, records(10))
        for _ in range(600):
            if engine.status().checkpoint == 10:
                break
            threading.Event().wait(0.05)
        assert json.loads(sql(db, "SELECT value FROM meta WHERE name = 'checkpoint'")[0][0])["position"] == 10


def test_scoring_waits_neither_for_a_transaction_nor_for_a_checkpoint(trained, monkeypatch):
    put = Checkpoints.put
    scored = []

    def score_from_another_thread(*arguments):
        thread = threading.Thread(target=lambda: scored.append(spam_filter.score("win cash").label))
        thread.start()
        thread.join(30)
        assert not thread.is_alive()
        put(*arguments)

    monkeypatch.setattr(Checkpoints, "put", score_from_another_thread)
    with Filter(trained) as spam_filter:
        spam_filter.rebuild()
    assert set(scored) == {"spam"}


def test_a_redelivered_entry_is_ignored_even_after_a_restart(db):
    def label(offset, name):
        return Label(
            id="x", label=name, source="s", time=0, document=Document("hi"), origin=Origin("in", offset)
        )

    with Engine(db, model={"memory": 1}) as engine:
        engine.apply([label(0, "spam"), label(1, "ham")], {"input": 2})
    with Engine(db) as engine:
        assert engine.apply([label(0, "spam")]) == [None]
        assert (engine.status().labels, engine.cursor("input")) == ({"ham": 1, "spam": 0}, 2)


def test_a_file_that_has_learned_nothing_takes_new_settings(db):
    with Filter(db, memory=1) as first:
        assert "--multiclass" in first.run([{"text": "goal", "label": "sport"}])[0].error
    with Filter(db, multiclass=True, model="multinomial") as second:
        assert second.learn("goal", "sport").result == "learned"


def test_no_verdict_sees_labels_that_are_not_committed(spam_filter, monkeypatch):
    spam_filter.run(synthetic.labelled(50))
    before, seen = spam_filter.score("win cash"), []

    def score_then_fail(*_, **__):
        with ThreadPoolExecutor() as pool:
            seen.append(pool.submit(spam_filter.score, "win cash").result(60))
        raise UnavailableError("the disk is full")

    monkeypatch.setattr(Meta, "write", score_then_fail)
    with pytest.raises(UnavailableError):
        spam_filter.run(synthetic.labelled(300, seed=1, prefix="new"))
    assert [*seen, spam_filter.score("win cash")] == [before] * 2


def test_a_failed_commit_loses_no_remembered_message(spam_filter, monkeypatch):
    def refuse(*_):
        raise UnavailableError("the disk is full")

    monkeypatch.setattr(store, "_PAUSE_SECONDS", 0)
    with monkeypatch.context() as full:
        full.setattr(Tables, "flush", refuse)
        spam_filter.score("win cash", id="x")
        with pytest.raises(UnavailableError):
            spam_filter.learn("hello", "ham")
    assert spam_filter.learn(label="spam", id="x").result == "learned"


def test_a_run_that_only_scores_neither_waits_for_the_writer_nor_fails_with_it(spam_filter, monkeypatch):
    def refuse(*_):
        raise UnavailableError("the disk is full")

    messages = synthetic.unlabelled(synthetic.labelled(7000))
    with ThreadPoolExecutor() as pool, spam_filter._engine._store.database.write_lock:
        assert len(pool.submit(spam_filter.run, messages).result(60)) == 7000
    with monkeypatch.context() as full:
        full.setattr(Tables, "flush", refuse)
        assert len(spam_filter.run(messages)) == 7000


def test_a_filter_that_is_used_after_a_fork_raises_and_leaves_its_parent_alone():
    program = """if True:
        import os, sys
        from streamnb import Filter, StreamnbError
        with Filter(None, memory=1) as spam_filter:
            spam_filter.learn("hello", "ham")
            if not os.fork():
                for call in (lambda: spam_filter.score("hi"), spam_filter.rebuild, spam_filter.status):
                    try:
                        call()
                    except StreamnbError as error:
                        print(error)
                sys.exit()
            os.wait()
            print(spam_filter.learn("win", "spam").result, spam_filter.verify().ok)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    *refusals, last = done.stdout.splitlines()
    assert (["after a fork" in line for line in refusals], last) == ([True] * 3, "learned True")
