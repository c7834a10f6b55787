"""Apply --label, --source, --label-map, --tenant and --report, and give observations their ids."""

import hashlib
from collections import Counter

import msgspec

from streamnb.readers.batch import Batch
from streamnb.readers.options import ReadOptions
from streamnb.records import Record

_encode = msgspec.json.Encoder(order="deterministic").encode


class Labelling:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._seen: Counter[bytes] = Counter()

    def apply(self, batch: Batch, *, table: bool = False) -> None:
        options = self._options
        if options.label is not None or options.source is not None or options.label_map:
            for record in batch.records:
                if isinstance(record, Record) and not record.forget and not record.deleted:
                    self._label(record)
        if options.tenant is not None or options.report:
            for record in batch.records:
                if isinstance(record, Record):
                    record.tenant = options.tenant or record.tenant
                    record.report = options.report or record.report
        # A live stream of JSON keeps the ids that every other front end derives.
        if table or options.labels == "required":
            for record in batch.records:
                if record.id is None and isinstance(record, Record) and _is_observation(record):
                    record.id = self._observation_id(record)

    def _label(self, record: Record) -> None:
        if self._options.label is not None:
            record.label = self._options.label
        if record.label is not None:
            record.label = self._options.translation(record.label) or record.label
            if self._options.source is not None:
                record.source = self._options.source

    def _observation_id(self, record: Record) -> str:
        """The nth row of its kind: the same on every import, however the other rows are edited or sorted."""
        # Release 1.0 ignored these fields, and the ids that it derived must stay.
        values = msgspec.structs.replace(
            record, time=None, tenant=None, report=None, version=None, deleted=None
        )
        kind = hashlib.blake2b(_encode(values), digest_size=12).digest()
        self._seen[kind] += 1
        return f"{kind.hex()}-{self._seen[kind]}"


def _is_observation(record: Record) -> bool:
    """A message that comes twice is one message, but equal measurements or counts each add evidence."""
    counted = record.weight is not None and record.text is not None
    return record.label is not None and (counted or record.features is not None)
