"""Different texts under one id. All samples are synthetic."""

import json

import msgspec
import pytest

from streamnb.engine.engine import Engine
from streamnb.intake.parsing import as_record
from streamnb.readers import ReadOptions, read
from streamnb.readers.importing import Import
from tests.command import lines, streamnb

TEXTS = ["see you at lunch", "bring the keys", "the hall is booked"]
ROWS = [{"id": "1.18765E+18", "text": text, "label": "ham"} for text in TEXTS]
WARNING = "an earlier text has the same id"


def table(rows):
    return "\n".join(map(",".join, [rows[0], *(row.values() for row in rows)]))


@pytest.fixture
def engine():
    with Engine(None, model={"memory": 1}) as engine:
        yield engine


def learn(engine, *paths):
    return Import(engine, None).run(read(paths, ReadOptions(labels="required")))


def standing(engine):
    return {label.document.text: label.label for label in engine.labels()}


@pytest.mark.parametrize("tenant", [{}, {"tenant": "club"}])
@pytest.mark.parametrize(
    "save",
    [
        lambda rows: {"a.csv": table(rows)},
        lambda rows: {"a.jsonl": lines(rows)},
        lambda rows: {"a.json": json.dumps(rows)},
        lambda rows: {"a.csv": table(rows[:1]), "b.jsonl": lines(rows[1:])},
    ],
    ids=["table", "lines", "array", "two files"],
)
def test_every_text_is_learned_once_with_a_warning(write, engine, caplog, save, tenant):
    paths = [write(name, content) for name, content in save([row | tenant for row in ROWS]).items()]
    assert learn(engine, *paths).learned == 3
    assert standing(engine) == dict.fromkeys(TEXTS, "ham")
    assert caplog.text.count(WARNING) == 2
    assert learn(engine, *paths).unchanged == 3


def test_each_of_them_can_be_corrected(write, engine):
    corrections = [row | {"label": "spam"} for row in ROWS[:2]]
    assert learn(engine, write("a.jsonl", lines(ROWS + corrections))).relabelled == 2
    assert standing(engine) == dict(zip(TEXTS, ["spam", "spam", "ham"], strict=True))


@pytest.mark.parametrize(
    "second",
    [{"text": TEXTS[0]}, {"text": TEXTS[0] + " "}, {"text": TEXTS[0], "sender": "ann"}, {}],
    ids=["same", "untrimmed", "with its sender", "by id"],
)
def test_a_correction_is_no_other_text(write, engine, caplog, second):
    rows = [{"id": 1, "text": TEXTS[0], "label": "ham"}, {"id": "1", "label": "spam", **second}]
    assert learn(engine, write("a.jsonl", lines(rows))).labels == {"ham": 0, "spam": 1}
    assert not caplog.text


def test_tenants_may_share_an_id(write, engine, caplog):
    rows = [row | {"tenant": str(n)} for n, row in enumerate(ROWS)]
    assert (learn(engine, write("a.csv", table(rows))).learned, caplog.text) == (3, "")


@pytest.mark.parametrize("overridden", [False, True])
def test_an_export_keeps_what_stands_and_what_was_replaced(write, engine, overridden):
    learn(engine, write("a.csv", table(ROWS)))
    for text in ("a first draft", "its replacement"):
        learn(engine, write("b.jsonl", lines([{"id": 2, "text": text, "label": "ham"}])))
    exported = b"\n".join(map(msgspec.json.encode, map(as_record, engine.labels(overridden))))
    with Engine(None, model={"memory": 1}) as copy:
        learn(copy, write("export.jsonl", exported))
        assert list(copy.labels(True)) == list(engine.labels(overridden))
        assert list(standing(copy)) == [*TEXTS, "its replacement"]


def test_outside_an_import_json_is_passed_on_as_it_is_but_with_the_warning(write, records, caplog):
    assert records(write("a.jsonl", lines(ROWS * 4)), labels="optional") == ROWS * 4
    assert caplog.messages[-1].startswith("8 were taken for an edit in all")


def test_a_text_that_was_learned_before_is_kept_beside_the_others(write, engine):
    learn(engine, write("last.csv", table(ROWS[-1:])))
    learn(engine, write("all.csv", table(ROWS)))
    assert standing(engine) == dict.fromkeys(TEXTS, "ham")


def test_a_later_import_says_that_it_has_replaced_other_texts_and_its_advice_brings_them_back(db, write):
    first, second = (
        write(f"{name}.csv", table([{"id": "1", "text": text, "label": "ham"}]))
        for name, text in zip("ab", TEXTS, strict=False)
    )
    streamnb("learn", "--db", db, first)
    done = streamnb("learn", "--db", db, second)
    assert done.records[0]["other_texts"] == 1
    assert b"the same id and another text: 1." in done.stderr
    second = write("b.csv", table([{"id": "b1", "text": TEXTS[1], "label": "ham"}]))
    assert streamnb("learn", "--db", db, first, second).records[0]["labels"]["ham"] == 2
