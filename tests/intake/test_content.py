"""What becomes of a record's text, and the ids that stored labels have."""

import tracemalloc

import pytest

from streamnb.data.document import Document
from streamnb.data.records import Record
from streamnb.intake.content import document_of, id_of
from streamnb.intake.decoding import decode_record


def test_half_of_a_surrogate_pair_becomes_the_replacement_character():
    cut, mended = "win \ud83d", "win \ufffd"
    record = Record(text=cut, subject=cut, sender=cut, features={"a": cut})
    assert document_of(record) == Document(mended, mended, mended, features={"a": mended})
    assert document_of(Record(document={"headers": cut})) == Document(headers=mended)


def test_invisible_padding_cannot_push_a_text_out():
    padding = "\u200b\u00a0" * 5000
    assert document_of(Record(text=f"a{padding}the prize{padding}z")).text == "a the prize z"


@pytest.mark.parametrize(
    ("text", "id"),
    [
        ("hello", "c26fad58010a59011eccfead"),
        ("a \u00a0  b\n\n\n" * 2000, "d13688226de8e9bb0589188d"),
        ("a" * 65535 + " \n\t b" + " " * 70000 + "c", "ebc3c365463d35e63f1b101d"),
        ("ab \t\n c" * 40000, "e7abb3acd66ae530a1da9db1"),
    ],
    ids=["short", "long", "blanks where a piece ends", "many pieces"],
)
def test_the_id_of_a_text_is_that_of_release_1_0(text, id):
    assert id_of(Record(text=text), document_of(Record(text=text))) == id


@pytest.mark.parametrize(
    "words", ["abcd ", "ab   ", "中   ", r"ab\ud83d "], ids=["plain", "blanks", "wide", "half pairs"]
)
def test_a_long_text_takes_under_twelve_times_its_size(words):
    def read(times):
        data = f'{{"text": "{words * times}"}}'.encode()
        tracemalloc.start()
        record = decode_record(data)
        id_of(record, document_of(record))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak / len(data)

    read(5000)  # loads the kernels
    assert read(200_000) < 12
