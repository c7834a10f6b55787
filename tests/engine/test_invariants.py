"""After any sequence of operations and crashes, the tables are the sum of the ledger."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from streamnb.engine.engine import Engine
from streamnb.engine.log import Rebuild, Revoke
from streamnb.records import Record
from tests import synthetic

MODEL = {"memory": 1, "window": 4}
TEXTS = st.sampled_from([record["text"] for record in synthetic.labelled(8)] + [""])
IDS = st.sampled_from("abcdefghijkl")
SOURCES = st.sampled_from(["ann", "bob", "eve"])


class Operations(RuleBasedStateMachine):
    """`twin` gets the same log, but is never checkpointed, reopened or crashed."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.engine = Engine(self.folder / "0.db", model=MODEL)
        self.twin = Engine(None, model=MODEL)
        self.empty = self.twin.status().digest
        self.crashes = 0

    def teardown(self):
        try:
            for label in list(self.engine.labels()):
                self.engine.process([Record(id=label.id, forget=True)])
            assert self.engine.status().digest == self.empty
        finally:
            self.engine.close()
            self.twin.close()
            shutil.rmtree(self.folder)

    def send(self, record):
        assert self.engine.process([record]) == self.twin.process([record])

    @rule(
        id=IDS,
        text=st.none() | TEXTS,
        label=st.sampled_from(["spam", "ham"]),
        source=SOURCES,
        weight=st.sampled_from([1, 1, 7]),
        auto=st.booleans(),
    )
    def label(self, **fields):
        self.send(Record(**fields))

    @rule(labels=st.lists(st.tuples(IDS, TEXTS, st.sampled_from(["spam", "ham"]), SOURCES), min_size=3))
    def label_many(self, labels):
        for id, text, label, source in labels:
            self.send(Record(id=id, text=text, label=label, source=source))

    @rule(id=IDS, text=TEXTS)
    def score(self, id, text):
        self.send(Record(id=id, text=text))

    @rule(id=IDS)
    def forget(self, id):
        self.send(Record(id=id, forget=True))

    @rule(entry=st.builds(Revoke, source=SOURCES, id=st.none() | IDS) | st.just(Rebuild()))
    def revoke_or_rebuild(self, entry):
        assert self.engine.apply([entry]) == self.twin.apply([entry])

    @rule()
    def checkpoint(self):
        self.engine.checkpoint()

    @rule()
    def reopen(self):
        self.engine.close()
        self.engine = Engine(self.engine.database.path)

    @rule()
    def crash(self):
        """Go on from a copy of what is committed, without the checkpoint that closing writes."""
        self.crashes += 1
        self.engine.snapshot(copy := self.folder / f"{self.crashes}.db")
        self.engine.close()
        self.engine = Engine(copy)

    @invariant()
    def the_tables_are_the_sum_of_the_ledger(self):
        checked = self.engine.verify()
        assert checked.problems == []
        assert checked.digest == self.twin.status().digest

    @invariant()
    def one_label_stands_for_an_id_and_the_window_holds(self):
        standing = [label.id for label in self.engine.labels()]
        assert sorted(standing) == sorted({label.id for label in self.engine.labels(reserve=True)})
        assert max(self.engine.status().labels.values()) <= MODEL["window"]


TestOperations = Operations.TestCase
TestOperations.settings = settings(max_examples=25, stateful_step_count=30)


@pytest.mark.parametrize("model", [{"memory": 1, "window": 150}, {"model": "multinomial", "window": 150}])
@pytest.mark.parametrize("by_class", [False, True])
def test_the_bulk_path_equals_one_label_at_a_time(tmp_path, model, by_class):
    records = sorted(synthetic.labelled(900), key=lambda record: by_class and record["label"])
    records += synthetic.labelled(150, seed=1)
    with Engine(tmp_path / "bulk.db", model=model) as bulk, Engine(None, model=model) as single:
        labels = [bulk.parse(Record(**record)) for record in records]
        receipts = bulk.apply(labels[:300])
        bulk.checkpoint()
        receipts += bulk.apply(labels[300:])
        assert receipts == [single.process([Record(**record)])[0] for record in records]
        assert [label.id for label in bulk.labels()] == [label.id for label in single.labels()]
        with Engine(tmp_path / "bulk.db", readonly=True) as recovered:
            assert recovered.verify().ok
            assert recovered.status().digest == single.status().digest
