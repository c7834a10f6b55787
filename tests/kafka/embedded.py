"""What embedded mode makes of the same records: the measure for Kafka mode."""

import msgspec

from streamnb.data.records import Record
from streamnb.engine.engine import Engine
from tests.engines import process
from tests.kafka.pipeline import MEMORY


def as_records(records):
    return msgspec.convert(records, list[Record])


def embedded_digest(records, **model):
    with Engine(None, model={"memory": MEMORY, **model}) as engine:
        process(engine, as_records(records))
        return engine.status().digest
