"""After any sequence of batches, orders and crashes, the filter holds what an independent oracle does."""

import math
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

from streamnb import Filter, InputError
from tests import synthetic
from tests.engine.oracle import Ambiguous, Oracle, Said
from tests.traffic.copies import START

WINDOW = 5
TEXTS = ["win cash now", "lunch at noon", "cash for lunch", "win win prize", "see you at noon", "prize draw"]
SOURCES, SENDERS, TENANTS = ["ann", "bob", "eve"], [None, None, "u1", "u2"], [None, None, "t1", "t2"]
IDS = "abcdefghijklmnop"


def some_record(chance, oracle, senders):
    """A record, and the result that the oracle expects for it."""
    id, kind = chance.choice(IDS), chance.random()
    text, tenant = chance.choice(TEXTS), chance.choice(TENANTS)
    sender = senders[TEXTS.index(text) % len(senders)]
    if kind < 0.15:
        oracle.score(id, text, sender, tenant)
        time = START + timedelta(hours=len(oracle.events))  # so that senders gain tenure, and form no wave
        return {"id": id, "text": text, "sender": sender, "tenant": tenant, "time": time}, None
    if kind < 0.22:

        def forget():
            oracle.latest(id, tenant)
            had = oracle.remove(lambda said: said.id == id and tenant in (None, said.tenant))
            return "forgotten" if had else "unchanged"

        return {"id": id, "forget": True, "tenant": tenant}, unless_ambiguous(forget)
    if kind < 0.45:
        text = sender = None
    rank = chance.choice(["auto", "report", "person", "person"])
    given = (chance.choice(["ham", "spam"]), chance.choice(SOURCES), chance.choice([1, 1, 7]))
    said = Said(id, *given, rank, text, sender, tenant)
    return {**vars(said), "auto": rank == "auto", "report": rank == "report"}, unless_ambiguous(
        oracle.label, said
    )


def unless_ambiguous(call, *arguments):
    try:
        return call(*arguments)
    except Ambiguous:
        return "error"


def erased(spam_filter, **by):
    try:
        return spam_filter.erase(**by).labels
    except InputError:
        return "error"


def some_order(chance, oracle, filters):
    kind = chance.choice(["revoke", "revoke by id", "erase", "rebuild"])
    if kind == "rebuild":
        for spam_filter in filters:
            spam_filter.rebuild()
    elif kind == "erase":
        field, values = chance.choice([("id", IDS), ("sender", SENDERS[2:]), ("tenant", TENANTS[2:])])
        removed = unless_ambiguous(oracle.erase, field, value := chance.choice(values))
        assert [erased(spam_filter, **{field: value}) for spam_filter in filters] == [removed] * 2
    else:
        source, id = chance.choice(SOURCES), chance.choice(IDS) if kind == "revoke by id" else None
        removed = oracle.remove(lambda said: said.source == source and id in (None, said.id))
        preview = filters[0].revoke(source, id=id, dry_run=True)
        for done in (spam_filter.revoke(source, id=id) for spam_filter in filters):
            assert (done.removed, preview.removed, done.restored) == (removed, removed, preview.restored)


def textbook_score(oracle, text):
    counts = oracle.word_counts()
    words = set(counts["ham"]) | set(counts["spam"])

    def joint(label):
        prior = sum(said.weight for said in oracle.standing() if said.label == label)
        whole = counts[label].total() + len(words)
        return math.log(prior) + sum(
            math.log((counts[label][w] + 1) / whole) for w in text.split() if w in words
        )

    return joint("spam") - joint("ham") if all(counts.values()) else None


@pytest.mark.parametrize("model", ["default", "multinomial"])
@pytest.mark.parametrize("seed", range(4))
def test_the_ledger_follows_the_oracle_and_the_tables_follow_the_ledger(tmp_path, model, seed):
    """`twin` gets the same log one record at a time, and is never checkpointed, reopened or crashed."""
    chance, oracle = random.Random(seed), Oracle(WINDOW)
    settings = {"model": model, "memory": 1, "window": WINDOW}
    senders = SENDERS if model == "default" else [None]  # the oracle's naive Bayes reads only the text
    with ExitStack() as opened:
        path, twin = tmp_path / "0.db", opened.enter_context(Filter(None, **settings))
        main, empty = opened.enter_context(Filter(path, **settings)), twin.status().digest
        for step in range(1, 40):
            event = chance.random()
            if event < 0.6:
                size = chance.choice([1, 3, 10, 130])
                records, results = zip(
                    *(some_record(chance, oracle, senders) for _ in range(size)), strict=True
                )
                answers = main.run(records)
                assert [
                    getattr(answer, "result", "error" if hasattr(answer, "error") else None)
                    for answer in answers
                ] == list(results)
                assert answers == [twin.run([record])[0] for record in records]
            elif event < 0.85:
                some_order(chance, oracle, [main, twin])
            else:
                if event > 0.92:  # a crash: go on from what is committed, without the last checkpoint
                    main.snapshot(path := tmp_path / f"{step}.db")
                main.close()
                main = opened.enter_context(Filter(path))
            for reserve, expected in ((False, oracle.standing()), (True, oracle.said)):
                found = main._engine.labels(reserve)
                assert [(x.id, x.label, x.source, x.tenant, x.document.text) for x in found] == [
                    (x.id, x.label, x.source, x.tenant, x.text) for x in expected
                ]
            checked = main.verify()
            assert (checked.problems, checked.digest) == ([], twin.status().digest)
            assert main.status().parked == len(oracle.parked)
            if model == "multinomial" and (expected := textbook_score(oracle, probe := "win lunch prize")):
                with Filter(path, readonly=True) as reader:
                    assert reader.score(probe).score == pytest.approx(expected)
        for source in SOURCES:
            main.revoke(source)
        assert main.status().digest == empty


@pytest.mark.parametrize("by_class", [False, True])
def test_the_size_of_a_batch_changes_nothing_with_replays_and_ageing(db, by_class):
    records = sorted(synthetic.labelled(900), key=lambda record: by_class and record["label"])
    records += synthetic.labelled(150, seed=1)
    with Filter(db, memory=1, window=150) as bulk, Filter(None, memory=1, window=150) as single:
        receipts = bulk.run(records[:600])
        bulk._engine._store.checkpoint()
        receipts += bulk.run(records[600:])
        assert receipts == [single.run([record])[0] for record in records]
        with Filter(db, readonly=True) as recovered:
            assert (recovered.verify().ok, recovered.status().digest) == (True, single.status().digest)


def test_scoring_labels_revocations_erasures_and_checkpoints_all_at_once(db):
    """One `model` number must name one model, to every thread and to every reader."""
    done, scores, digests = threading.Event(), set(), set()

    def until_done(work):
        while not done.is_set():
            work()

    def score():
        verdict = shared.score("claim the prize at the office party", id="probe")
        scores.add((verdict.model, verdict.score))

    def look(at):
        status = at.status()
        digests.add((status.model, status.digest))

    def read():
        with Filter(db, readonly=True) as reader:
            look(reader)
            assert reader.verify().ok

    def teach(name, order):
        for round in range(8):
            share = [0.5, 0, 1][round % 3]
            shared.run(synthetic.labelled(150, round, share, f"{name}{round}-", source=name, sender=name))
            order()

    with Filter(db, memory=1, window=400, checkpoint_labels=100) as shared, ThreadPoolExecutor(9) as pool:
        looks = [score, score, read, lambda: look(shared), shared._engine._store.checkpoint]
        lookers = [pool.submit(until_done, work) for work in looks]
        teachers = [
            pool.submit(teach, "team", shared.status),
            pool.submit(teach, "vandal", lambda: shared.revoke("vandal")),
            pool.submit(teach, "leaver", lambda: shared.erase(sender="leaver")),
        ]
        try:
            for teacher in teachers:
                teacher.result()
        finally:
            done.set()
        for looker in lookers:
            looker.result()
        assert {label.source for label in shared._engine.labels(reserve=True)} == {"team"}
        assert shared.verify().ok
    for seen in (scores, digests):
        assert len(dict(seen)) == len(seen) > 3
