"""The pipeline file, and what it makes of records. None of this needs a broker."""

import base64
import gzip
import json
import random
import re
import uuid
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.serialization import MessageField

from streamnb.data.records import Record
from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb_consumers.pipeline import file
from streamnb_consumers.pipeline.mapping import Mapper
from tests.kafka.standins import SchemaRegistry

INPUT = '[input]\ntopic = "comments"\n[input.fields]\n'
PLAIN = INPUT + 'id = "event"\ntext = "payload.body"\n'
FEEDBACK = PLAIN + '[feedback]\ntopic = "decisions"\n[feedback.fields]\n'
COMMENT = {"event": "e1", "payload": {"body": "héllo"}}
MAPPED = Record(id="e1", text="héllo")
MOMENT = datetime(2026, 3, 1, 14, tzinfo=UTC)
PAYLOAD = {"type": "record", "name": "Payload", "fields": [{"name": "body", "type": ["null", "string"]}]}


def schema(payload=PAYLOAD, **more):
    fields = {"event": "string", "payload": payload, **more}
    return {
        "type": "record",
        "name": "Comment",
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


def incoming(value, key=None, headers=()):
    value = json.dumps(value).encode() if isinstance(value, dict | list) else value
    return SimpleNamespace(
        topic="comments",
        partition=2,
        offset=7,
        timestamp=1772373600000,
        key=key,
        value=value,
        headers=headers,
    )


def prefixed(id, data):
    return b"\0" + id.to_bytes(4) + data


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "pipeline.toml").write_text(text)
        return file.load(tmp_path / "pipeline.toml")

    return load


@pytest.fixture
def mapper(load):
    def mapper(text=PLAIN, url=None, more=""):
        found = load(text + (f'[registry]\nurl = "{url}"\n{more}' if url else ""))
        made = Mapper((found.feedback or found.inputs)[0], found.registry)
        read = made.label if found.feedback else made.message
        return lambda *parts, **named: read(incoming(*parts, **named))

    return mapper


@pytest.fixture
def registry():
    with SchemaRegistry() as registry:
        yield registry


def test_the_file_of_the_getting_started_page_is_valid_after_each_step(load):
    page = (Path(__file__).parents[2] / "docs/kafka.md").read_text()
    steps = [load(text) for text in accumulate(re.findall(r"```toml\n(.*?)```", page, re.DOTALL))]
    assert [(bool(step.feedback), len(step.route_topics)) for step in steps] == [(0, 0), (1, 0), (1, 3)]


def test_a_file_as_windows_saves_it_is_read(load):
    routes = '[routes]\naccept = "clean"\nreview = "held"\nreject = false\n'
    found = load("\ufeff" + (PLAIN + routes).replace("\n", "\r\n"))
    assert found.inputs[0].routes == {"accept": "clean", "review": "held", "reject": None, "unscored": "held"}


@pytest.mark.parametrize(
    ("written", "start"),
    [
        ('"Latest"', "latest"),
        ("2026-03-01T15:00:00+01:00", 1772373600000),
        ('"2026-03-01 14:00:00Z"', 1772373600000),
    ],
)
def test_the_start_is_a_word_or_a_time(load, written, start):
    assert load(PLAIN.replace("[input]\n", f"[input]\nstart = {written}\n")).inputs[0].start == start


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "input.topic: name a topic"),
        ("[input", "cannot read the pipeline file"),
        ("input = 3", "input: it must be a table"),
        (PLAIN + "[route]", "no setting 'route'. Did you mean routes"),
        (PLAIN + 'Subject = "s"', r"\[input.fields\] has no setting 'Subject'. Did you mean subject"),
        (PLAIN + 'label = "label"', "nothing is learned from the input"),
        (PLAIN + 'raw = "$value"', "map text or raw, not both"),
        (PLAIN + 'sender = "a..b"', "input.fields.sender: 'a..b' is no path"),
        (PLAIN + 'sender = "$kye"', "must start with"),
        (PLAIN + "sender = 3", "must be a path in quotes"),
        (INPUT + 'id = "event"', "say what to score"),
        (PLAIN.replace("comments", "my comments"), "a topic's name"),
        (PLAIN.replace("[input]\n", "[input]\nstart = 2026-03-01T14:00:00\n"), "with its zone"),
        (PLAIN + '[routes]\naccept = "a"\nreject = "r"', "routes.review: name a topic, or write false"),
        (PLAIN + '[routes]\naccept = "a"\nreview = false\nreject = "r"', "routes.unscored: name a topic"),
        (PLAIN + '[routes]\naccept = "comments"\nreview = "h"\nreject = "r"', "would circle"),
        (PLAIN + "[input.only]\nkind = []", "input.only.kind: give the wanted values"),
        (PLAIN.replace("[input]", "[[input]]") * 2, "name the same topic"),
        (PLAIN.replace("[input]", "[[input]]") + '[[input]]\ntopic = "b"', r"input\[2\].fields: say what"),
        (FEEDBACK + 'id = "event"', "map the label"),
        (FEEDBACK + 'label = "verdict"', "map the id or the text"),
        (PLAIN + '[registry]\nurl = "registry:8081"', "registry.url: write an address"),
        (PLAIN + '[registry]\nurl = "http://u:hunter2@127.0.0.1"', "settings of their own"),
    ],
)
def test_a_mistake_in_the_file_is_named(load, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        load(text)
    assert "pipeline.toml" in str(raised.value) and "hunter2" not in str(raised.value)


def test_only_mapped_fields_are_read(mapper):
    others = {"label": 1, "id": "x", "text": "x", "forget": True, "tenant": "t", "n": 10**30}
    assert mapper()(COMMENT | others, headers=[("content-type", b"message/rfc822")]) == MAPPED


def test_fields_come_from_the_value_the_key_the_headers_and_the_timestamp(mapper):
    fields = """
        id = "$key"
        text = ["$.title", "parts[*].text", "absent"]
        subject = 'meta["dc.title"][-1]'
        sender = "$header.X-User"
        tenant = { always = "forum" }
        time = "$timestamp"
        features = { karma = "karma", new = "new", none = "absent" }
    """
    value = {"title": "a", "parts": [{"text": "b"}, {}, {"text": 3}], "meta": {"dc.title": ["x", "s"]}}
    found = mapper(INPUT + fields)(value | {"karma": 3, "new": True}, b"k1", [("x-user", b"ann")])
    features = {"karma": 3.0, "new": True}
    assert found == Record(
        id="k1", text="a\nb\n3", subject="s", sender="ann", tenant="forum", time=MOMENT, features=features
    )


def test_a_key_may_be_json_or_binary_and_a_value_plain_text_or_a_mail(mapper):
    assert mapper(INPUT + 'id = "$key.n"\ntext = "$value"')(b"hi", b'{"n": 5}') == Record(id="5", text="hi")
    assert mapper(INPUT + 'id = "$key"\nraw = "$value"')(b"\xe9", b"\0\xff") == Record(id="00ff", raw=b"\xe9")
    wrapped = base64.encodebytes(b"mail " * 30).decode()
    assert mapper(INPUT + 'raw_b64 = "m"')({"m": wrapped}).raw == b"mail " * 30


def test_without_an_id_the_coordinates_are_the_id(mapper):
    assert mapper(INPUT + 'text = "payload.body"')(COMMENT).id == "comments:2:7"
    assert mapper()(COMMENT | {"event": None}).id == "comments:2:7"


def test_a_message_is_never_judged_by_its_subject_because_its_text_is_elsewhere(mapper):
    read = mapper(INPUT + 'subject = "subject"\ntext = "text"')
    with pytest.raises(InputError, match=r"no text at text. The value has subject, mail.body"):
        read({"subject": "hi", "mail": {"body": "buy pills"}})
    with pytest.raises(InputError, match="the text at text cannot be an object with html"):
        read({"subject": "hi", "text": {"html": "buy pills"}})
    assert read({"subject": "hi", "text": None}).subject == "hi"


@pytest.mark.parametrize(
    "time",
    [1772373600, 1772373600.0, "1772373600000", 1772373600 * 10**6, 1772373600 * 10**9, MOMENT.isoformat()],
)
def test_a_time_may_be_in_any_usual_unit(mapper, time):
    assert mapper(PLAIN + 'time = "at"')(COMMENT | {"at": time}).time == MOMENT


@pytest.mark.parametrize("time", ["soon", -5, 10**400, {}, True])
def test_a_time_that_cannot_be_used_is_an_error_that_names_its_path(mapper, time):
    with pytest.raises(InputError, match="the time at at cannot"):
        mapper(PLAIN + 'time = "at"')(COMMENT | {"at": time})


def test_feedback_is_mapped_translated_and_skipped(mapper):
    fields = 'id = "of"\nlabel = "did"\nsource = "by"\nreport = "$header.user"\nforget = "undo"\n'
    read = mapper(
        FEEDBACK + fields + '[feedback.labels]\nRemoved = "spam"\ntrue = "ham"\nescalated = false\n'
    )
    given = {"of": 1, "by": "ann"}
    assert read(given | {"did": "REMOVED"}, headers=[("user", b"true")]) == Record(
        id="1", label="spam", source="ann", report=True
    )
    assert [read(given | {"did": did}).label for did in (True, "ham")] == ["ham", "ham"]
    assert read(given | {"did": "escalated"}) is read(given | {"did": None}) is None
    assert read(given | {"did": "ham", "undo": True}) == Record(id="1", source="ann", forget=True)
    for value, cause in (given, "no label at did"), ({"did": "ham"}, "no id at of"):
        with pytest.raises(InputError, match=cause):
            read(value)


def test_feedback_can_be_a_machines_on_one_version_or_a_deletion(mapper):
    fields = 'id = "$key"\nlabel = "did"\nauto = "bot"\nversion = "saw"\ndeleted = "gone"\n'
    read = mapper(FEEDBACK + fields + '[feedback.only]\nkind = "decision"')
    given = {"kind": "decision", "did": "spam", "bot": "yes", "saw": "ab" * 12}
    assert read(given, b"a") == Record(id="a", label="spam", auto=True, version="ab" * 12)
    assert read({"kind": "decision", "gone": True}, b"a") == Record(id="a", deleted=True)
    assert read(given | {"kind": "note"}, b"a") is mapper(FEEDBACK + fields)(None, b"a") is None


@pytest.mark.parametrize(
    ("only", "selected", "others"),
    [
        ('kind = ["post", "edit"]', {"kind": "edit"}, [{"kind": "like"}, {"kind": None}, {"kind": {}}, {}]),
        ("meta.type = 7", {"meta": {"type": "7"}}, [{"meta": {"type": 8}}, {"meta": 7}]),
        ('"tags[*]" = "new"\nopen = true', {"tags": ["a", "new"], "open": True}, [{"tags": ["new"]}]),
    ],
)
def test_only_the_selected_events_are_scored(mapper, only, selected, others):
    read = mapper(f"{PLAIN}[input.only]\n{only}")
    assert read(COMMENT | selected) == MAPPED
    assert {read(other) for other in others} == {"not selected"}
    assert read(None, b"key") == "tombstone"
    with pytest.raises(InputError, match="XML"):  # or a record could pass by being unreadable
        read(b"<post/>")


@pytest.mark.parametrize(
    ("kinds", "logged"),
    [
        ([None] * 100, ["a value at kind (1 read)", "(10 read)", "(100 read)"]),
        (["psot"] * 1000, ["a wanted value at kind (1,000 read)"]),
        (["like"] * 999 + ["post"] + ["like", None] * 1000, []),
    ],
)
def test_an_only_that_has_never_selected_a_record_is_logged_ever_less_often(mapper, caplog, kinds, logged):
    read = mapper(PLAIN + '[input.only]\nkind = "post"')
    for kind in kinds:
        read(COMMENT | {"kind": kind})
    assert all(part in message for part, message in zip(logged, caplog.messages, strict=True))


def test_an_event_that_is_selected_by_a_header_is_the_only_one_decoded(mapper):
    read = mapper(PLAIN + '[input.only]\n"$header.type" = "post"')
    assert read(b"<like/>", headers=[("type", b"like")]) == "not selected"
    assert read(COMMENT, headers=[("Type", b"post")]) == MAPPED


def test_an_id_of_several_parts_needs_them_all(mapper):
    read = mapper(INPUT + 'id = [{ always = "post" }, "n"]\ntext = "t"')
    ids = [read({"t": "hi", **more}).id for more in ({"n": 7}, {"n": None}, {})]
    assert ids == ["post:7", "comments:2:7", "comments:2:7"]


def test_debeziums_placeholder_is_never_scored_and_hides_nothing_beside_it(mapper):
    same = "__debezium_unavailable_value"
    read = mapper(INPUT + 'subject = "s"\ntext = ["a", "b"]')
    update = {"op": "u", "s": same, "a": same, "b": same}
    assert read(update) == read({"payload": {"op": "u"}, "a": same}) == "text unchanged"
    assert read(update | {"a": "buy pills"}).text == read(update | {"s": "buy pills"}).subject == "buy pills"
    assert read(update | {"a": f"{same} buy pills"}).text == f"{same} buy pills"
    assert read({"a": same}).text == read({"op": "c", "a": same}).text == same


def test_json_is_read_under_any_prefix_without_a_registry(mapper):
    data = json.dumps(COMMENT).encode()
    for value in (b"\xef\xbb\xbf" + data, prefixed(9, data), b"\1" + uuid.uuid4().bytes + data):
        assert mapper()(value) == MAPPED
    assert mapper()(data.replace(b"llo", b"\\ud83d")).text == "hé\ufffd"


def test_avro_from_confluents_serializer_is_read_with_its_id_in_the_value_or_a_header(mapper, registry):
    read = mapper(url=registry.url)
    for options in ({}, {"schema.id.serializer": header_schema_id_serializer}):
        value, headers = registry.writer(schema(), **options)(COMMENT)
        assert bool(headers) == bool(options)
        assert read(value, headers=headers) == MAPPED
    registry.status = 503
    assert read(value, headers=headers) == MAPPED


def test_an_avro_key_and_logical_types_are_read(mapper, registry):
    stamp = {"type": "long", "logicalType": "timestamp-micros"}
    value, _ = registry.writer(schema(at=stamp, odd=stamp))(COMMENT | {"at": MOMENT, "odd": 2**62})
    key, _ = registry.writer("string", MessageField.KEY)("ann")
    found = mapper(PLAIN + 'time = "at"\nsender = "$key"\n', registry.url)(value, key)
    assert found == msgspec.structs.replace(MAPPED, time=MOMENT, sender="ann")


def test_a_schema_may_refer_to_others(mapper, registry):
    value, _ = registry.writer(schema())(COMMENT)
    registry.add("shared/payload", PAYLOAD)
    references = [{"name": "Payload", "subject": "shared/payload", "version": 1}]
    id = registry.add("comments", schema("Payload"), references=references)
    assert mapper(url=registry.url)(prefixed(id, value[5:])) == MAPPED


@pytest.mark.parametrize(
    ("value", "looks"),
    [
        (b"", "empty"),
        (b"just words", "plain text"),
        (b"<comment/>", "XML"),
        (b"From: a@example.com\r\nSubject: hi\r\n\r\nhello", "a mail"),
        (gzip.compress(b"{}", mtime=0), "gzip"),
        (msgspec.msgpack.encode(COMMENT), "MessagePack"),
        (json.dumps(COMMENT).encode("utf-16"), "UTF-16"),
        (b"\x0a\x02e1\x12\x02hi", "Protobuf"),
        (b"Obj\x01\x04", "Avro container"),
        (b"\x04e1\x02\x04hi", "Avro without a registry's prefix"),
        (prefixed(3, b"\x04e1"), r"Avro or Protobuf. For Avro, add the url"),
        (b'{"event": ', "looks like JSON, but"),
        (b'{"event": "\xe9"}', "looks like JSON, but.*UTF-8"),
        (b"[" * 400_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_any_other_format_is_named(mapper, value, looks):
    with pytest.raises(InputError, match=looks):
        mapper()(value)


def test_what_the_registry_does_not_have_or_streamnb_cannot_read_is_not_asked_for_again(mapper, registry):
    read = mapper(url=registry.url)
    bomb = schema(nothing={"type": "array", "items": "null"})
    causes = {
        registry.add("p", "message Comment {}", schemaType="PROTOBUF"): "it is Protobuf",
        registry.add("b", bomb): "items hold nothing",
        registry.add("x", "{"): "schema cannot be used",
        99: "has no schema 99",
    }
    for id, cause in [*causes.items()] * 3:
        with pytest.raises(InputError, match=cause):
            read(prefixed(id, b"\x04e1"))
    assert len(registry.requests) == len(causes) + 1  # the unknown id is also asked for without a subject


def test_damaged_or_bottomless_avro_is_a_bad_record(mapper, registry):
    read = mapper(url=registry.url)
    chain = {"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]}
    with pytest.raises(InputError, match="nested too deeply"):
        read(prefixed(registry.add("chain", chain), b"\x02" * 1_000_000 + b"\0"))
    value, _ = registry.writer(schema(tags={"type": "array", "items": "int"}))(COMMENT | {"tags": [1]})
    for damaged in (value[:-3], value + b"\0", value[:-3] + b"\xfe" * 8 + b"\x01"):
        with pytest.raises(InputError, match="Avro schema"):
            read(damaged)
    chance = random.Random(1)
    for _ in range(500):
        with pytest.raises(InputError):
            read(value[:5] + chance.randbytes(chance.randrange(30)))


def test_no_record_is_blamed_for_the_registry(mapper, registry, monkeypatch):
    value, _ = registry.writer(schema())(COMMENT)
    registry.login = "filter:secret"
    for url, cause in (
        (registry.url, "Check the username and password"),
        (f"{registry.url}/x", "Check the url"),
    ):
        with pytest.raises(StreamnbError, match=cause) as raised:
            mapper(url=url, more='username = "filter"\npassword = "secret"' * ("url" in cause))(value)
        assert type(raised.value) is StreamnbError
    monkeypatch.setenv("STREAMNB_REGISTRY_PASSWORD", "secret")
    read, registry.status = mapper(url=registry.url, more='username = "filter"'), 503
    with pytest.raises(UnavailableError):
        read(value)
    registry.status = None
    assert read(value) == MAPPED
