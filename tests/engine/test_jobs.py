"""Long jobs leave others room, need little space, and end the same after a crash."""

import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb import Filter, UnavailableError
from streamnb.data.records import Record
from streamnb.engine import store
from streamnb.engine.engine import Engine
from streamnb.layers.relearning import Relearning
from streamnb.ledger.entries import Erase, Origin, Rebuild, Revoke
from streamnb.models.multiclass import multiclass_model as multiclass
from streamnb.storage.database import Database
from tests import synthetic


@pytest.fixture
def poisoned(spam_filter):
    honest = synthetic.labelled(700, source="team")
    flipped = [
        {**r, "label": synthetic.OTHER[r["label"]], "source": "vandal", "sender": "eve"} for r in honest
    ]
    spam_filter.run(honest[:600] + flipped[450:600] + honest[600:])
    return spam_filter


def meanwhile(monkeypatch, work):
    """Do the work on another thread in the middle of each relearning, and collect its results."""
    results, learn = [], Relearning.learn

    def interrupted(self, *arguments):
        with ThreadPoolExecutor() as pool:
            results.append(pool.submit(work).result(60))
        return learn(self, *arguments)

    monkeypatch.setattr(Relearning, "learn", interrupted)
    return results


def test_a_dry_run_blocks_neither_labels_nor_status(poisoned, monkeypatch):
    found = meanwhile(monkeypatch, lambda: (poisoned.learn("hello", "ham").label, poisoned.status().ready))
    assert poisoned.revoke("vandal", dry_run=True).removed == 150
    assert set(found) == {("ham", True)}


def test_status_scoring_and_readers_get_the_old_model_until_a_job_ends(poisoned, db, monkeypatch, caplog):
    def look():
        with Filter(db, readonly=True) as reader:
            return {(f.status().model, f.status().digest, f.score("win").score) for f in (poisoned, reader)}

    [before] = look()
    found = meanwhile(monkeypatch, look)
    with caplog.at_level(logging.INFO):
        poisoned.revoke("vandal")
    assert found == [{before}] * 2
    assert look() != {before}
    assert caplog.messages == ["revocation started", "revocation finished"]


@pytest.mark.parametrize("job", [Revoke(source="vandal"), Rebuild(), Erase(sender="eve", time=0)], ids=repr)
def test_a_crash_after_any_transaction_of_a_job_ends_in_the_same_model(poisoned, db, monkeypatch, job):
    """The label that came with the job must follow it, as on a replica that read both in one batch."""
    engine, crashes, transaction = poisoned._engine, [], Database.transaction
    [label] = engine.parser.labels(
        [Record(id="after", text="win", label="ham", source="vandal", sender="eve")]
    )
    job.origin = Origin("feedback", 7)

    def crashing(self, **options):
        if engine._store.backlog.entries and threading.current_thread() is threading.main_thread():
            self.copy_to(crash := db.with_name(f"crash-{len(crashes)}.db"))
            crashes.append(crash)
        return transaction(self, **options)

    with monkeypatch.context() as patched:
        patched.setattr(Database, "transaction", crashing)
        engine.apply([job, label], {"labels": 1})
    expected = poisoned.status()
    assert len(crashes) > 8
    for crash in crashes:
        with Filter(crash, readonly=True) as reader:
            assert reader.verify().ok
        with Engine(crash) as recovered:
            assert recovered.apply([job]) == [None]
            status = recovered.status()
            assert (status.model, status.digest, status.labels) == (
                expected.model,
                expected.digest,
                expected.labels,
            )
            assert (recovered.verify().ok, recovered._store.cursor("labels")) == (True, 1)


def test_a_job_that_a_full_disk_interrupts_ends_before_the_next_label(poisoned, monkeypatch):
    def refuse(*_):
        raise UnavailableError("the disk is full")

    monkeypatch.setattr(store, "_PAUSE_SECONDS", 0)
    poisoned._engine._store.checkpoint()
    before = poisoned.score("win cash")
    with monkeypatch.context() as full, pytest.raises(UnavailableError):
        full.setattr(store, "store_checkpoint", refuse)
        poisoned.revoke("vandal")
    assert poisoned.score("win cash") == before
    assert poisoned.learn("hello", "ham").model == before.model + 2
    with Filter(None, memory=4) as clean:
        clean.run([*synthetic.labelled(700), {"text": "hello", "label": "ham"}])
        assert poisoned.status().digest == clean.status().digest


def test_a_job_is_refused_while_there_is_no_room_for_it_and_labels_go_on(poisoned, monkeypatch):
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path, usage=shutil.disk_usage: usage(path)._replace(free=2**16)
    )
    with pytest.raises(UnavailableError, match="MiB of free space"):
        poisoned.revoke("vandal")
    assert poisoned.learn("hello", "ham").model == 851


def test_revoking_one_early_label_does_not_write_a_log_as_large_as_the_file(db, monkeypatch):
    records = [{**r, "text": f"{r['text']} {'.' * 7900}"} for r in synthetic.labelled(6000)]
    with Filter(db, memory=1) as spam_filter:
        spam_filter.run([{"text": "early", "label": "ham", "source": "vandal"}, *records])
    with Filter(db) as spam_filter:
        size, logs = (
            db.stat().st_size,
            meanwhile(monkeypatch, lambda: db.with_name("filter.db-wal").stat().st_size),
        )
        spam_filter.revoke("vandal")
    assert size > 45 * 2**20
    assert max(logs) < 20 * 2**20
    assert db.stat().st_size < size + 2 * 2**20


def test_a_rebuild_that_fills_the_multiclass_table_goes_on(monkeypatch, caplog):
    with Filter(None, multiclass=True, memory=1) as topics:
        topics.run({**r, "label": f"topic-{n // 20}"} for n, r in enumerate(synthetic.labelled(60)))
        monkeypatch.setattr(multiclass, "CELLS_PER_MIB", 1)
        topics.rebuild()
        assert "teaches nothing" in caplog.text
        assert (sum(topics.status().labels.values()), topics.verify().ok) == (60, True)
        assert [topics.forget(id).result for id in ("m0", "m59")] == ["forgotten"] * 2
        assert topics.verify().ok
