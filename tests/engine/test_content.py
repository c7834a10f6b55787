"""What becomes of a record's text, and the ids that stored labels have."""

import pytest

from streamnb.document import Document
from streamnb.engine.content import document_of, id_of
from streamnb.records import Record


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
    [("hello", "c26fad58010a59011eccfead"), ("a \u00a0  b\n\n\n" * 2000, "d13688226de8e9bb0589188d")],
    ids=["short", "long"],
)
def test_the_id_of_a_text_is_that_of_release_1_0(text, id):
    assert id_of(Record(text=text), document_of(Record(text=text))) == id
