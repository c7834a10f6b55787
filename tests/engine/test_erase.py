"""Erasure: afterwards the text is in no row and no byte of the file, and what it taught is gone."""

import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from streamnb import Filter, InputError, UnavailableError
from streamnb.data.answers import Verdict
from streamnb.data.records import Record
from streamnb.engine import jobs
from streamnb.engine.engine import Engine
from streamnb.intake.parsing import erasure
from streamnb.storage.database import Database
from streamnb.storage.remembered import Remembered
from tests import synthetic
from tests.command import streamnb
from tests.engines import process

SECRET = "my diagnosis is quarklepox"
ABOUT = {"id": "x", "sender": "Ann Lee <Ann@Example.org>", "tenant": "clinic"}


def on_disk(db):
    return b"".join(path.read_bytes() for path in db.parent.iterdir() if path.name.startswith(db.name))


@pytest.mark.parametrize("model", ["default", "multinomial"])
@pytest.mark.parametrize("by", [{"id": "x"}, {"sender": "ann@example.ORG"}, {"tenant": "clinic"}])
def test_the_text_and_what_it_taught_are_gone_while_the_file_is_still_open(db, model, by):
    with Filter(db, memory=1, model=model) as spam_filter:
        spam_filter.run(synthetic.labelled(100, sender="bob@example.org", tenant="shop"))
        spam_filter.score("another message", id="other", sender="bob@example.org")
        before = spam_filter.status().digest
        spam_filter.score(SECRET, **ABOUT)
        spam_filter.run({"id": "x", "label": label, "source": label} for label in ("spam", "ham"))
        spam_filter._engine._store.checkpoint()
        assert b"quarklepox" in on_disk(db)

        done = spam_filter.erase(**by)
        assert (done.labels, done.messages) == (2, 1)
        assert [word for word in (b"quarklepox", b"ann@example", b"clinic") if word in on_disk(db)] == []
        assert (spam_filter.status().digest, spam_filter.verify().ok) == (before, True)
        assert [spam_filter.learn(label="ham", id=id).result for id in ("x", "other")] == [
            "parked",
            "learned",
        ]


def test_no_copy_survives_in_pages_that_were_split_and_merged(db):
    """SQLite leaves stale copies of the rows that it moves between pages, even with secure_delete."""
    chance = random.Random(0)
    with Filter(db, memory=1, window=1500, remember=3000) as spam_filter:
        for round in range(12):
            for record in (records := synthetic.labelled(500, round)):
                who = f"user{chance.randrange(12)}x"
                text = f"{record['text']} {f'by-{who} ' * chance.choice([1, 5, 100])}"
                record |= {"id": f"{who}-{chance.randrange(500)}", "sender": who, "tenant": who, "text": text}
            spam_filter.run([{**record, "label": None} for record in records] + records)
            spam_filter.run({"id": record["id"], "forget": True} for record in chance.sample(records, 200))
        for number in range(12):
            who = f"user{number}x"
            assert spam_filter.erase(sender=who).labels
            assert on_disk(db).count(who.encode()) == 0


def test_it_reaches_parked_labels_and_messages_that_are_not_saved_yet(spam_filter):
    spam_filter.learn(label="spam", id="later", tenant="clinic")
    spam_filter.score(SECRET, **ABOUT)
    done = spam_filter.erase(tenant="clinic")
    assert (done.labels, done.messages, spam_filter.status().parked) == (1, 1, 0)
    assert spam_filter.learn(label="ham", id="x").result == "parked"


def test_another_tenants_label_on_the_same_message_returns(spam_filter):
    spam_filter.learn(SECRET, "ham", id="x", tenant="shop")
    before = spam_filter.status().digest
    spam_filter.learn(SECRET, "spam", id="x", tenant="clinic")
    assert spam_filter.erase(tenant="clinic").labels == 1
    assert spam_filter.status().digest == before


def test_it_subtracts_the_replays_of_a_message_and_those_that_it_caused(spam_filter):
    spam_filter.run(
        synthetic.labelled(100, 1, 0, "h", sender="ann") + synthetic.labelled(100, 2, 1, "s", sender="bob")
    )
    spam_filter.erase(sender="ann")
    assert spam_filter.verify().ok
    spam_filter.erase(sender="bob")
    with Filter(None, memory=4) as empty:
        assert spam_filter.status().digest == empty.status().digest


def test_a_verdict_from_before_the_erasure_is_not_remembered_again(db):
    """A labeler's index may lag behind its label log."""
    with Engine(db, model={"memory": 1}) as engine:
        [message] = engine.parser.messages([Record(text=SECRET, **ABOUT)])
        engine.order(entry := erasure(sender="ann@example.org"))
    with Engine(db) as engine:
        for id, seen in (("old", entry.time - 1), ("new", entry.time + 1)):
            verdict = Verdict(id, "ham", "accept", 0.0, {}, True, 0)
            engine.as_replica().remember([Remembered.of(verdict, seen, message)], (), (), {})
        with engine.query(current=True) as tables:
            assert [seen.id for seen in tables.recent.where("1")] == ["new"]


def test_a_reader_only_delays_the_overwriting(db, monkeypatch):
    monkeypatch.setattr(jobs, "_READER_SECONDS", 0)
    with Engine(db, model={"memory": 1}) as engine:
        process(engine, [Record(text=SECRET, label="ham", id="x")])
        with closing(sqlite3.connect(db)) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM ledger").fetchall()
            engine.order(erasure(id="x"))
            assert b"quarklepox" in on_disk(db)
        assert engine._store.tidy()  # as upkeep does several times a second
        assert b"quarklepox" not in on_disk(db)


@pytest.mark.parametrize("by", [{}, {"id": "x", "sender": "s"}, {"sender": " "}, {"id": ""}])
def test_it_must_be_told_one_thing(spam_filter, by):
    with pytest.raises(InputError, match=r"exactly one|1 to 512"):
        spam_filter.erase(**by)


def test_the_command(db):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.learn(SECRET, "ham", **ABOUT)
    done = streamnb("erase", "--db", db, "--sender", "ann@example.org")
    assert done.records == [{"type": "erasure", "labels": 1, "messages": 0, "model": 2}]
    assert b"erasure finished" in done.stderr
    assert b"example.org" not in done.stderr
    assert b"quarklepox" not in on_disk(db)


def test_a_replica_without_room_goes_on_learning_and_overwrites_later(db, monkeypatch):
    with Engine(db, model={"memory": 1}) as engine:
        process(engine, [Record(text=SECRET, label="ham", id="x")])
        monkeypatch.setattr(engine._store.database, "free_bytes", lambda folder: 0)
        assert engine.apply([erasure(id="x")])[0].labels == 1
        assert process(engine, [Record(text="later", label="ham")])[0].result == "learned"
        assert engine._store.traces
    with Engine(db) as engine:
        deadline = time.monotonic() + 60
        while engine._store.traces and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not engine._store.traces


@pytest.mark.parametrize(
    "by", [{"sender": "ann@example.org"}, {"tenant": "clinic"}, {"id": "x", "tenant": "clinic"}]
)
@pytest.mark.parametrize("order", ["label last", "label first", "message forgotten"])
def test_a_label_that_came_with_the_text_alone_goes_too(db, by, order):
    with Filter(db, memory=1, remember=5) as spam_filter:
        spam_filter.run(synthetic.labelled(100))
        before = spam_filter.status().digest
        steps = [{"text": SECRET, **ABOUT}, {"id": "x", "text": SECRET, "label": "ham"}]
        spam_filter.run(steps[:: -1 if order == "label first" else 1])
        if order == "message forgotten":
            spam_filter.delete("x", tenant="clinic")
        assert spam_filter.erase(**by).labels == 1
        assert spam_filter.status().digest == before
        assert b"quarklepox" not in on_disk(db)


def test_earlier_versions_go_too(db):
    with Filter(db, memory=1) as spam_filter:
        for text in (SECRET, "never mind"):
            spam_filter.score(text, **ABOUT)
        assert spam_filter.erase(sender="ann@example.org").messages == 1
        assert b"quarklepox" not in on_disk(db)


def mail(head):
    return f"From: doctor@clinic.example\n{head}\nSubject: results\n\n{SECRET}\n".encode()


@pytest.mark.parametrize("tenant", ["ann@example.org", "ann"])
@pytest.mark.parametrize(
    ("head", "owner"),
    [
        ("To: Ann Lee <Ann@example.org>", None),
        ("To: bob@example.org\nCc: eve@example.org,\n ann+health@example.org", None),
        ("Delivered-To: ann@example.org\nTo: desk@example.org", "desk@example.org"),
    ],
    ids=["imported", "by Cc", "by an alias"],
)
def test_a_tenants_mail_goes_however_it_came(db, tenant, head, owner):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.score(mail(head), tenant=owner)
        spam_filter.learn(mail(head), "ham", tenant=owner)
        spam_filter.learn(b"To: joanne@example.org\n\nhello\n", "ham")
        done = spam_filter.erase(tenant=tenant)
        assert (done.labels, done.messages, spam_filter.status().labels["ham"]) == (1, 1, 1)
        assert b"quarklepox" not in on_disk(db)


def test_the_copy_under_an_alias_goes_and_another_mailboxs_own_stays(spam_filter):
    head = "To: desk@example.org\nCc: bob@example.org"
    for tenant in ("desk@example.org", "bob@example.org"):
        spam_filter.score(mail(head), tenant=tenant)
    spam_filter.learn(mail(f"X-Original-To: desk@example.org\n{head}"), "ham", tenant="ann@example.org")
    spam_filter.erase(tenant="ann@example.org")
    assert [match.tenant for match in spam_filter.search("quarklepox")] == ["bob@example.org"]


def test_a_ban_stays_without_the_name_and_can_still_be_lifted(db):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.rule("allow", sender="Mallory", source="earlier")
        spam_filter.rule("deny", sender="Mallory", source="mod")
        spam_filter.rule("allow", sender="Mallory", tenant="lenient")
        spam_filter.erase(sender="Mallory")
        assert b"mallory" not in on_disk(db).lower()
        [rule] = spam_filter.rules()
        assert (rule.action, rule.source) == ("deny", "mod")
    with Filter(db) as again:
        assert {again.score("hi", sender="MALLORY", tenant=t).decided_by for t in (None, "lenient")} == {
            "rule"
        }
        assert again.score("hi", sender=rule.sender).rule is None
        assert again.rule("remove", sender="Mallory").result == "forgotten"
        assert again.score("hi", sender="Mallory").rule is None


def test_it_is_refused_if_sqlites_temporary_folder_lacks_room(db, monkeypatch):
    if Path("/dev/shm").stat().st_dev == db.parent.stat().st_dev:
        pytest.skip("it needs a second file system")
    monkeypatch.setenv("SQLITE_TMPDIR", "/dev/shm")
    with Filter(db, memory=1) as spam_filter:
        spam_filter.learn(SECRET, "ham", **ABOUT)
        monkeypatch.setattr(
            Database, "free_bytes", lambda _, folder: 0 if folder == Path("/dev/shm") else 2**40
        )
        spam_filter.rebuild()
        with pytest.raises(UnavailableError, match="free space in /dev/shm"):
            spam_filter.erase(id="x")
        assert spam_filter.status().labels["ham"] == 1


@pytest.mark.parametrize("by", [{"sender": "ann@example.org"}, {"tenant": "clinic"}])
def test_a_label_that_came_with_neither_id_nor_sender_goes_by_its_text(spam_filter, by):
    spam_filter.score(SECRET, **ABOUT)
    spam_filter.learn(SECRET, "ham")
    spam_filter.learn("another text", "ham")
    assert spam_filter.erase(**by).labels == 1
    assert (spam_filter.search("quarklepox"), len(spam_filter.search("another"))) == ([], 1)


def test_the_id_of_a_label_that_is_gone_does_not_stay_among_the_pending_revisions(db):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.score("hello")
        spam_filter.learn(SECRET, "ham", id="quarklepox-1", sender="ann")
        spam_filter.forget("quarklepox-1")
        spam_filter.erase(sender="ann")
        assert b"quarklepox" not in on_disk(db)
