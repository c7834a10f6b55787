"""Gather records that are read one at a time, such as mails and a table's rows, into batches."""

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.readers.batch import BATCH_BYTES, BATCH_RECORDS, Batch


class Collector:
    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._records: list[Record | Failure] = []
        self._places: list[int | str] = []
        self._mail_bytes = 0

    def add(self, place: int | str, record: Record | Failure) -> bool:
        """Returns whether the batch is full."""
        self._records.append(record)
        self._places.append(place)
        self._mail_bytes += len(record.raw or b"") if isinstance(record, Record) else 0
        return self._mail_bytes >= BATCH_BYTES or len(self._records) >= BATCH_RECORDS

    def take(self, share: float | None = None) -> list[Batch]:
        """The batch so far, unless it is empty. The next record starts another."""
        batch = Batch(self._records, self._prefix, self._places, share)
        self._records, self._places, self._mail_bytes = [], [], 0
        return [batch] if batch.records else []
