"""A run of records from the input, and the place that each came from."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.errors import InputError

BATCH_RECORDS = 1000
BATCH_BYTES = 2**20
"""A batch ends with the record that takes it past either bound."""


@dataclass(slots=True)
class Batch:
    records: list[Record | Failure]
    """A Failure's message already starts with its place."""
    prefix: str
    places: Sequence[int | str]
    share: float | None = None
    """How much of all the input has been read, from 0 to 1; unknown if some of it is a pipe."""

    def where(self, index: int) -> str:
        """The place of a record, such as `line 7` or `junk.mbox: message 3`."""
        return f"{self.prefix}{self.places[index]}"

    def failure(self, index: int, error: Exception | str) -> Failure:
        """The answer to a bad record. The reader's own Failure names its place already."""
        record = self.records[index]
        return (
            record
            if isinstance(record, Failure)
            else Failure.of(record.id, InputError(f"{self.where(index)}: {error}"))
        )
