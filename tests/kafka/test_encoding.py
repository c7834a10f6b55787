"""streamnb's own encoding of records, against the library's. None of this needs a broker."""

import random

import pytest
from kafka import TopicPartition
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from streamnb.data.document import Document
from streamnb.storage.remembered import Remembered
from streamnb_consumers.client.admin import Topic
from streamnb_consumers.client.incoming import Fetched, decoded
from streamnb_consumers.client.outgoing import Outgoing, batch_of
from streamnb_consumers.log.log_records import FORMAT_VERSION, MAX_BYTES
from streamnb_consumers.wire import index


def some_records(seed):
    chance = random.Random(seed)

    def data():
        return chance.choice([None, *(chance.randbytes(size) for size in (0, 63, 64, 8192))])

    def record():
        headers = [(chance.choice(["", "é", "trace"]), data()) for _ in range(chance.randrange(3))]
        return Outgoing("t", data(), data(), headers, 0, chance.choice([0, 7, 1_800_000_000_000]))

    return [record() for _ in range(chance.randrange(1, 100))]


def built(builder):
    builder.close()
    return bytes(builder.buffer())


def by_the_library(records, magic=2):
    builder = MemoryRecordsBuilder(magic, 0, 2**30)
    for record in records:
        builder.append(record.timestamp, record.key, record.value, record.headers)
    return built(builder)


def fetched(data, start=0):
    return Fetched(start, TopicPartition("t", 0), MemoryRecords(data)).take()


def fields(records):
    return [(record.key, record.value, list(record.headers), record.timestamp) for record in records]


@pytest.mark.parametrize("seed", range(20))
def test_a_batch_has_the_librarys_bytes_and_is_read_back_from_any_offset(seed):
    records = some_records(seed)
    builder, count = batch_of(records, 2**30, gzip=False)
    assert count == len(records) and (data := built(builder)) == by_the_library(records)
    assert fields(fetched(data, count // 2)) == fields(records[count // 2 :])


def test_a_batch_of_the_oldest_format_is_read():
    records = [Outgoing("t", b"value", b"key", [], 0, 7), Outgoing("t", None, b"key", [], 0, 8)]
    assert fields(fetched(by_the_library(records, magic=1))) == fields(records)


def test_a_damaged_batch_is_an_error():
    data = by_the_library(some_records(1))
    with pytest.raises(CorruptRecordError, match="checksum"):
        fetched(data[:-1] + bytes([data[-1] ^ 1]))
    with pytest.raises(CorruptRecordError, match="damaged"):
        list(decoded(DefaultRecordBatch(data[:-1]), "t", 0))


def test_a_transactions_marker_that_compaction_has_emptied_is_passed_over():
    class Marker(DefaultRecordBatchBuilder):
        def _get_attributes(self, *_):
            return self.TRANSACTIONAL_MASK | self.CONTROL_MASK

    records = some_records(2)
    empty = bytes(Marker(2, 0, True, 5, 0, 0, 1000).build())
    assert fields(fetched(empty + by_the_library(records))) == fields(records)


def test_a_large_page_of_the_index_is_split_in_order():
    large = Document("x" * 8000)
    scored = [
        (Remembered(str(n), 1, "ham", "accept", 0.0, 1.0, False, readings=[], document=large), 1)
        for n in range(300)
    ]
    records = list(index.write(Topic("index", "id", 1), index.Page(FORMAT_VERSION, scored, [7, 8])))
    pages = list(map(index.read, records))
    assert len(pages) > 2 and all(len(record.value) <= MAX_BYTES for record in records)
    assert [item for page in pages for item in (*page.scored, *page.tombstones)] == [*scored, 7, 8]
