"""The model must not depend on where batches end or checkpoints fall, or replicas would differ."""

import msgspec

from streamnb.data.records import Record
from streamnb.engine.engine import Engine
from streamnb.ledger.entries import AUTOPILOT
from tests.synthetic import OTHER, labelled


def apply(engine, records):
    return engine.apply(engine.parser.labels(msgspec.convert(records, list[Record])))


def test_a_label_that_replaces_the_autopilots_right_after_a_checkpoint_is_recovered(db):
    [record] = labelled(1, prefix="guessed")
    with Engine(db, model={"memory": 1}) as engine:
        apply(engine, [*labelled(4), record | {"source": AUTOPILOT, "auto": True}])
        engine._store.checkpoint()
        apply(engine, [record])
        with Engine(db, readonly=True) as reader:
            assert reader.status().digest == engine.status().digest


def test_a_label_that_changes_nothing_does_not_lend_its_text_to_the_next():
    first, second = labelled(2)
    with Engine(None, model={"memory": 1}) as engine:
        apply(engine, [first, second])
        by_id = [
            {"id": first["id"], "label": first["label"]},
            {"id": second["id"], "label": OTHER[second["label"]]},
        ]
        assert [receipt.result for receipt in apply(engine, by_id)] == ["unchanged", "relabelled"]
        assert engine.verify().ok
