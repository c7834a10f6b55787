import bz2
import gzip
import json
import lzma
import os
import queue
import threading
import tracemalloc

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from streamnb.errors import InputError
from streamnb.readers import read
from streamnb.readers.streams import split_lines

RECORDS = [{"id": "a", "text": "café 你好", "label": "spam"}, {"id": 2, "text": "two"}]
TEXT = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress]


@pytest.mark.parametrize("name", ["a.jsonl", "a"])
@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT.replace("\n", "\r\n"),
        "\n" + TEXT.replace("\n", "\n  \n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n{", "\n\ufeff{"),
    ],
)
def test_the_usual_ways_of_saving_read_the_same(write, records, name, content):
    assert records(write(name, content)) == RECORDS


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compression_is_known_by_content_and_joined_files_are_read_whole(write, records, compress):
    assert records(write("a", 2 * compress(TEXT.encode()))) == 2 * RECORDS


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_file_cut_short_says_so_and_the_next_is_read(write, records, compress):
    found = records(write("cut", compress(TEXT.encode() * 50)[:-3]), write("whole", TEXT))
    [failure] = [r for r in found if "error" in r]
    assert "cut: the rest of the file cannot be read" in failure["error"]
    assert found[found.index(failure) + 1 :] == RECORDS


def test_a_bad_line_is_named_with_its_id_and_the_stream_goes_on(write, records):
    path = write("a", b'nonsense\n\n{"id":"x","text":5}\n{"text":"\xff"}\n[1]\n{"text":"ok"}\n')
    *failures, good = records(path)
    assert [(f["id"], f["error"][:7]) for f in failures] == [
        (None, "line 1:"),
        ("x", "line 3:"),
        (None, "line 4:"),
        (None, "line 5:"),
    ]
    assert "UTF-8" in failures[2]["error"]
    assert good == {"text": "ok"}
    assert records(path, path)[0]["error"].startswith(f"{path}: line 1: ")


def test_batches_are_bounded_and_know_their_places(write):
    batches = list(read([write("a", '{"text":"a"}\n' * 1500 + '\n{"text":"b"}\n')]))
    assert [len(batch.records) for batch in batches] == [1000, 501]
    assert (batches[1].where(0), batches[1].where(500)) == ("line 1001", "line 1502")
    assert batches[-1].share == 1


def test_a_line_over_the_limit_is_not_held(write, records, small_limit):
    path = write("a", '{"text":"' + "x" * 2**25 + '"}\nbad\n' + TEXT)
    tracemalloc.start()
    found = records(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found[0]["error"] == "line 1: the record is larger than the limit of 1 MiB"
    assert found[1]["error"].startswith("line 2: ")
    assert found[2:] == RECORDS
    assert peak < 2**23


@given(st.lists(st.text("ab\n", max_size=5)))
def test_lines_do_not_depend_on_where_chunks_end(chunks):
    expected = "".join(chunks).split("\n")
    found = [line for lines in split_lines(chunks, "\n", 5) for line in lines]
    assert [line[:6] for line in found] == [line[:6] for line in expected[: None if expected[-1] else -1]]


@pytest.mark.parametrize(
    "lines",
    [
        ['{"text":"a"}\n', '\n{"text":"b"}\n'],
        ["not json\n", '{"text":"b"}\n'],
        ["x\n", "{}\n"],
        ["ham\tsee you\n", 'spam\t"win" now\n'],
        ["label,text\nham,see you\n\n", "spam,win\n"],
    ],
)
def test_each_line_of_a_pipe_is_handed_on_before_the_next_is_written(lines, monkeypatch):
    reading, writing = os.pipe()
    batches = queue.Queue()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        reader = threading.Thread(target=lambda: list(map(batches.put, read(["-"]))), daemon=True)
        reader.start()
        for line in lines:
            pipe.write(line.encode())
            assert len(batches.get(timeout=20).records) == 1
        pipe.close()
        reader.join()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (bytes(range(256)) * 4, "binary data"),
        (b"PK\x03\x04rest", "save it as CSV"),
        ("Dear all\nsee you soon\n", "--format"),
    ],
)
def test_a_file_of_another_kind_is_refused_with_the_way_out(write, records, content, cause):
    with pytest.raises(InputError, match=cause):
        records(write("a", content))


@pytest.mark.parametrize("content", [TEXT, "From ann Mon Jan  5 2026\nSubject: hi\n\nhello\n"])
def test_carriage_returns_alone_are_named_as_the_cause(write, records, content):
    with pytest.raises(InputError, match="carriage return"):
        records(write("a", content.replace("\n", "\r")))


def test_a_missing_path_is_reported_before_anything_is_read(write):
    with pytest.raises(InputError, match="nowhere: No such file"):
        read([write("a", TEXT), "nowhere"])


def test_label_source_and_label_map(write, records):
    path = write("a", '{"text":"a","label":"Junk","source":"x"}\n{"text":"b"}\n{"id":"c","forget":true}\n')
    assert records(path, label_map={"junk": "spam"}, source="s") == [
        {"text": "a", "label": "spam", "source": "s"},
        {"text": "b"},
        {"id": "c", "forget": True},
    ]
    assert [r.get("label") for r in records(path, label="ham")] == ["ham", "ham", None]


def test_tenant_and_report_go_to_every_record(write, records):
    path = write("a", '{"text":"a","label":"spam","tenant":"bob","report":false}\n{"text":"b"}\n')
    assert records(path, tenant="ann", report=True) == [
        {"text": "a", "label": "spam", "tenant": "ann", "report": True},
        {"text": "b", "tenant": "ann", "report": True},
    ]
