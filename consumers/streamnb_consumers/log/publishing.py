"""Start a label log with the labels, rules and accounts of an existing file."""

import zlib
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from streamnb.engine.engine import Engine
from streamnb.errors import StreamnbError
from streamnb.ledger.entries import AccountChange, Entry, Origin, Rebuild
from streamnb.storage.account_rows import AccountRow
from streamnb_consumers.client.admin import Admin
from streamnb_consumers.client.outgoing import Outgoing
from streamnb_consumers.client.producer import Producer
from streamnb_consumers.cluster import topics
from streamnb_consumers.cluster.kafka_settings import KafkaSettings
from streamnb_consumers.log import log_records
from streamnb_consumers.log.appender import last_batch
from streamnb_consumers.log.log_records import FORMAT_VERSION, Batch


def publish(engine: Engine, settings: KafkaSettings) -> dict[str, object]:
    """The log must be empty, or end in an earlier attempt with this same file, which is then completed."""
    status = engine.status()
    with engine.query() as tables:
        accounts = list(tables.accounts.all())
    stream = f"publish/{status.model}/{(status.digest or '')[:16]}"
    stream += f"/{zlib.crc32(log_records.encode(accounts)):x}" if accounts else ""
    with Admin(settings) as admin:
        log = topics.prepare(admin, settings).labels
        topics.check_log(admin, log)
        [start], [end] = admin.starts(log), admin.ends(log)
        written = last_batch(admin, settings, log) if start == 0 else None
    last = written.entries[-1].origin if written and written.entries else None
    if end and (last is None or last.stream != stream):
        raise StreamnbError(
            f"{log.name} is not empty. Publish to a new --prefix, or add these labels to the ones there: "
            "streamnb export | streamnb send -"
        )
    numbered = enumerate(_entries(engine, sum(status.labels.values()), accounts))
    entries = (replace(entry, origin=Origin(stream, number)) for number, entry in numbered)
    with Producer(settings) as producer:
        for run in log_records.packed(islice(entries, last.offset + 1 if last else 0, None)):
            batch = Batch(version=FORMAT_VERSION, entries=run, settings=status.settings)
            producer.deliver([Outgoing(log.name, log_records.encode(batch), partition=0)])
    return {"type": "published", "topic": log.name, "labels": status.labels, "rules": status.rules}


def _entries(engine: Engine, standing: int, accounts: list[AccountRow]) -> Iterator[Entry]:
    """Overridden labels and rules go too, so that a revocation can still bring them back."""
    count = 0
    for label in engine.labels(reserve=True):
        count += 1
        yield label
    yield from engine.rules(reserve=True)
    yield from (AccountChange(**row._asdict()) for row in accounts)
    if count > standing:
        yield Rebuild()  # so that learning the overridden labels on the way leaves no trace
