"""Record a small synthetic label log, and what a replica makes of it.

python -m tests.kafka.formats.freeze

A released log is never written again: a later format gets files of its own beside it.
"""

import json
import tempfile
from pathlib import Path

from kafka import KafkaConsumer

from streamnb.engine.log import Revoke
from streamnb_consumers.batches import FORMAT_VERSION
from tests.kafka.broker import some_broker
from tests.kafka.embedded import as_records
from tests.kafka.pipeline import Pipeline, eventually
from tests.synthetic import labelled

FOLDER = Path(__file__).parent
PROBES = [
    {"id": "spam", "text": "winner claim your free cash prize jackpot bonus voucher casino reward click"},
    {"id": "ham", "text": "sorry late for lunch meeting tomorrow thanks for the notes and agenda"},
]
MAIL = b"From: a@example.com\nSubject: agenda\nContent-Type: text/html\n\n<p>notes for the meeting</p>\n"


def state(service):
    """What must survive: the ledger and the actions, and not the constants of the model."""
    status = service.status()
    return {
        "model": status.model,
        "parked": status.parked,
        "expired": status.expired,
        "labels": [f"{x.id} {x.label} {x.source} {x.weight} {x.auto}" for x in service.engine.labels()],
        "actions": {verdict.id: verdict.action for verdict in service.score(as_records(PROBES))},
    }


def write_every_kind_of_entry(pipeline):
    with pipeline.running(park_hours=1 / 3600) as service:
        service.label(as_records([{"id": "expires", "label": "spam"}]))
        eventually(lambda: service.status().expired)
    service = pipeline.replica()
    service.label(as_records(labelled(80, source="import")))
    service.label(as_records([{"id": id, "label": "ham", "auto": True} for id in ("early", "waiting")]))
    pipeline.send("messages", [{"id": "early", "text": "café at the library"}])
    eventually(lambda: service.status().parked == 1)
    headers = [("content-type", b"message/rfc822"), ("streamnb-id", b"mail"), ("streamnb-label", b"ham")]
    pipeline.send("messages", [MAIL], headers=headers)
    pipeline.watch().wait("receipt", id="mail")
    changes = [{"id": f"m{n}", "label": "spam", "source": "mallory", "weight": 2} for n in range(6)]
    service.label(as_records([*changes, {"id": "m7", "forget": True}]))
    service.revoke(Revoke(source="mallory"))
    service.rebuild()
    return service


def main():
    with (
        some_broker() as servers,
        tempfile.TemporaryDirectory() as folder,
        Pipeline(servers, folder) as pipeline,
    ):
        expected = state(write_every_kind_of_entry(pipeline.create()))
        options = {"bootstrap_servers": servers, "auto_offset_reset": "earliest", "consumer_timeout_ms": 5000}
        with KafkaConsumer(pipeline.topic("labels"), **options) as log:
            (FOLDER / f"labels-{FORMAT_VERSION}.jsonl").write_bytes(b"".join(r.value + b"\n" for r in log))
    (FOLDER / f"labels-{FORMAT_VERSION}.expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
