"""A batch of `learn` as the bytes of a request."""

import json
from itertools import accumulate, pairwise

import msgspec
from msgspec.structs import replace

from streamnb.data.answers import Failure
from streamnb.data.records import Record
from streamnb.readers.batch import Batch
from streamnb.servers.local.wire import encode


def encode_batch(batch: Batch) -> list[bytes]:
    """A line of JSON, and then the raw mails as they are. In the line, each mail is left empty."""
    mails = [record.raw for record in batch.records if isinstance(record, Record) and record.raw is not None]
    records = [replace(r, raw=b"") if isinstance(r, Record) and r.raw else r for r in batch.records]
    return [encode((batch.prefix, list(batch.places), records, list(map(len, mails)))) + b"\n", *mails]


def decode_batch(data: bytes) -> Batch:
    end = data.index(b"\n") + 1
    prefix, places, given, sizes = json.loads(data[:end])
    mails = (data[start:stop] for start, stop in pairwise(accumulate(sizes, initial=end)))
    records: list[Record | Failure] = [
        msgspec.convert(fields, Failure) if "error" in fields else msgspec.convert(fields, Record)
        for fields in given
    ]
    for record in records:
        if isinstance(record, Record) and record.raw is not None:
            record.raw = next(mails)
    return Batch(records, prefix, places)
