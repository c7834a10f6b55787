"""JSON that is not one record a line, and texts that were cut inside an emoji."""

import json
import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.errors import InputError
from streamnb.intake.decoding import decode_record
from streamnb.readers import read
from streamnb.readers.json_values import split_values
from streamnb.servers.http.request_bodies import Body, read_batch

RECORDS = [{"id": "a", "text": 'café ]}, "x" \\', "label": "spam"}, {"id": 2, "features": {"x": 1}}]
INDENTED = json.dumps(RECORDS, indent=2)


@pytest.mark.parametrize("name", ["a.json", "a"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        INDENTED,
        "\n  " + INDENTED.replace("\n", "\r\n"),
        INDENTED.encode("utf-8-sig"),
        INDENTED.encode("utf-16"),
        INDENTED.replace("}\n]", "},\n]"),
        "".join(json.dumps([record]) + "\n" for record in RECORDS),
        "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS),
    ],
)
def test_arrays_and_indented_records(write, records, name, content):
    assert records(write(name, content)) == RECORDS


def test_an_empty_array(write, records):
    assert records(write("a.json", "[]")) == []


_VALUES = st.recursive(
    st.none() | st.integers(0, 99) | st.text('a"\\[]{},\né', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('k"}', max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.lists(_VALUES, max_size=4), st.sampled_from([None, 1]), st.integers(1, 9))
def test_values_do_not_depend_on_where_chunks_end(values, indent, size):
    data = json.dumps(values, indent=indent).encode()
    chunks = [data[i : i + size] for i in range(0, len(data), size)]
    assert [json.loads(value) for some in split_values(chunks, 10**6) for value in some] == values


def test_a_bad_record_is_named_and_the_rest_is_read(write, records):
    found = records(write("a.json", '[{"id":"x","text":5}, null,\n{"text":"lost quote\n}, {"text":"ok"}]'))
    assert [(f["id"], f["error"][:9]) for f in found[:3]] == [
        ("x", "record 1:"),
        (None, "record 2:"),
        (None, "record 3:"),
    ]
    assert found[3:] == [{"text": "ok"}]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [("", "cut short"), (',{"text":"b', "cut short"), ("," + "[" * 400_000, "nested too deeply")],
)
def test_a_damaged_array_keeps_what_came_before(write, records, rest, cause):
    first, failure = records(write("a.json", '[{"text":"a"}' + rest))
    assert first == {"text": "a"}
    assert cause in failure["error"]


def test_a_bad_first_line_in_brackets_is_no_array(write, records):
    failure, record = records(write("a.jsonl", '[info] starting\n{"text":"a"}\n'))
    assert (failure["error"][:7], record) == ("line 1:", {"text": "a"})


def test_a_long_array_on_one_line_is_not_held(write, small_limit):
    path = write("a.json", json.dumps([{"text": "x" * 2**24}, *[{"text": "y" * 2**14}] * 1000]))
    tracemalloc.start()
    found = [getattr(r, "error", None) or len(r.text) for batch in read([path]) for r in batch.records]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == ["record 1: the record is larger than the limit of 1 MiB", *[2**14] * 1000]
    assert peak < 2**23


def test_a_record_on_a_pipe_is_handed_on_before_the_array_ends(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        batches = read(["-"])
        pipe.write(b'[{"text":"a"}')
        assert next(batches).records[0].text == "a"
        pipe.write(b',{"text":"b"}]')
        pipe.close()
        assert [record.text for batch in batches for record in batch.records] == ["b"]


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "ud83d", "a"])).map("".join))
def test_half_of_a_surrogate_pair_becomes_the_replacement_character(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    record = decode_record(
        json.dumps({"id": "\ufffd", "text": text, "subject": text, "other": text}).encode()
    )
    assert (record.id, record.text, record.subject) == ("\ufffd", expected, expected)


@pytest.mark.parametrize("field", ["id", "source", "label"])
def test_a_name_is_not_mended(field):
    with pytest.raises(InputError, match="half of a surrogate pair"):
        decode_record(json.dumps({field: "m\ud83d", "text": "hi"}).encode())


def test_a_cut_emoji_in_a_file_and_in_a_list_over_http(write, records):
    data = json.dumps([{"text": "win \ud83d"}, {"id": "\ud83d"}, {"id": "\ufffd"}]).encode()
    assert records(write("a.json", data))[0] == {"text": "win \ufffd"}
    first, second, third = read_batch(Body(data, is_mail=False), {}).items
    assert (first.text, third.id) == ("win \ufffd", "\ufffd")
    assert "surrogate" in second.error


@pytest.mark.parametrize("value", ["5", "1e999", '"x"', "[{}]", "null"])
def test_fields_that_release_1_0_ignored_take_any_value(value):
    data = f'{{"text":"a","time":{value},"tenant":{value},"report":{value}}}'.encode()
    assert decode_record(data).time == json.loads(value)
