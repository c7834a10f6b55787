"""Schemas, look-ups and logins of a schema registry, against a stand-in. None of this needs a broker."""

import ssl
import subprocess
import uuid
from urllib.error import URLError
from urllib.request import urlopen

import pytest
from confluent_kafka.schema_registry import SchemaReference, header_schema_id_serializer

from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb_consumers.pipeline import serialization
from streamnb_consumers.pipeline.access import registry_access
from streamnb_consumers.pipeline.registry import Registry
from streamnb_consumers.pipeline.toml_table import Table
from tests.kafka.standins import SchemaRegistry, TokenEndpoint, certify, verify_strictly
from tests.programs import require

HI = b"\x04hi"
"""In Avro."""
SECRET = "hunter2"


def record(name, /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def reference(name, subject):
    return {"name": name, "subject": subject, "version": 1}


def prefixed(id, data=HI):
    return b"\0" + id.to_bytes(4) + data


def access(**settings):
    return registry_access(Table("", {"registry": settings}, None))


def reader(registry, **settings):
    client = Registry(access(url=registry.url, **settings))
    return lambda data, subject="comments-value", header=None: serialization.decode(
        data, header, client, subject
    )


def fresh(registry):
    """A record that needs a look-up, since its schema is new."""
    return prefixed(registry.add("comments-value", '"string"'))


def refusal(read, data):
    """The message of an error that blames no record and will not pass."""
    with pytest.raises(StreamnbError) as raised:
        read(data)
    assert type(raised.value) is StreamnbError and SECRET not in str(raised.value)
    return str(raised.value)


@pytest.fixture
def registry():
    with SchemaRegistry() as registry:
        yield registry


def test_a_union_of_references_carries_several_kinds_of_event(registry):
    registry.add("user", record("forum.User", name="string"))
    user = [reference("forum.User", "user")]
    registry.add("comment", record("forum.Comment", by="User", body="string"), references=user)
    registry.add("like", record("forum.Like", by="forum.User", stars="int"), references=user)
    references = [SchemaReference("forum.Comment", "comment", 1), SchemaReference("forum.Like", "like", 1)]
    write, read = registry.writer(["forum.Comment", "forum.Like"], references=references), reader(registry)
    for event in ({"by": {"name": "ann"}, "body": "hi"}, {"by": {"name": "bob"}, "stars": 3}):
        assert read(write(event)[0]) == event


@pytest.mark.parametrize("schema", ['"Comment"', {"type": "Comment"}])
def test_a_schema_may_be_a_single_reference(registry, schema):
    registry.add("comment", record("Comment", body="string"))
    id = registry.add("comments-value", schema, references=[reference("Comment", "comment")])
    assert reader(registry)(prefixed(id)) == {"body": "hi"}


def test_a_union_is_guarded_like_a_record(registry):
    for schema, data, cause in (
        (record("Link", next=["null", "Link"]), b"\x02" * 1_000_000 + b"\0", "nested too deeply"),
        (record("Void", all={"type": "array", "items": {"type": "null"}}), b"\x02\0", "items hold nothing"),
    ):
        registry.add(name := schema["name"], schema)
        id = registry.add("comments-value", ["null", name], references=[reference(name, name)])
        with pytest.raises(InputError, match=cause):
            reader(registry)(prefixed(id, data))


@pytest.mark.parametrize("data", [b"From: a@example.com\r\n\r\nhello", HI, b"{\xff", b"\0\0\0\0\1"])
def test_a_schema_of_just_bytes_has_no_length(registry, data):
    value, _ = registry.writer("bytes")(data)
    assert value[5:] == data == reader(registry)(value)
    value, headers = registry.writer("bytes", **{"schema.id.serializer": header_schema_id_serializer})(data)
    assert reader(registry)(value, header=headers[0][1]) == data
    assert reader(registry)(prefixed(registry.add("comments-value", '"bytes"'), data)) == data


def test_a_json_object_in_a_schema_of_just_bytes_is_read_as_json(registry):
    assert reader(registry)(registry.writer("bytes")(b'{"body": "hi"}')[0]) == {"body": "hi"}


def test_bytes_within_a_union_have_their_length(registry):
    assert reader(registry)(registry.writer(["null", "bytes"])(b"hi")[0]) == b"hi"


@pytest.mark.parametrize(
    ("field", "data", "value"),
    [
        ({"type": "string", "default": None}, HI, "hi"),
        ({"type": ["null", "string"], "default": 0}, b"\x02" + HI, "hi"),
        ({"type": {"type": "array", "items": "int"}, "default": "[]"}, b"\0", []),
        ({"type": {"type": "enum", "name": "E", "symbols": ["A"], "default": "B"}}, b"\0", "A"),
        ({"type": {"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 5}}, HI, b"hi"),
        ({"type": {"type": "bytes", "logicalType": "decimal", "precision": "9"}}, HI, b"hi"),
        (
            {"type": {"type": "fixed", "name": "F", "size": 2, "logicalType": "decimal", "precision": 30}},
            b"hi",
            b"hi",
        ),
        ({"type": {"type": "string", "logicalType": "date"}}, HI, "hi"),
        ({"type": "string", "aliases": "old"}, HI, "hi"),
    ],
)
def test_invalid_defaults_and_logical_types_are_ignored(registry, field, data, value):
    inner = {"type": "record", "name": "Inner", "fields": [{"name": "default", **field}]}
    schema = record("Outer", all={"type": "map", "values": {"type": "array", "items": ["null", inner]}})
    nested = b"\x02" + HI + b"\x02\x02" + data + b"\0\0"
    found = reader(registry)(prefixed(registry.add("comments-value", schema), nested))
    assert found == {"all": {"hi": [{"default": value}]}}


def test_one_id_is_a_different_schema_in_each_context(registry):
    subjects = {"posts-value": "", "comments-value": ":.eu:", "comments-key": ":.us:"}
    for subject, context in subjects.items():
        registry.add(context + subject, record("Event", **{subject: "string"}), id=7)
    read = reader(registry)
    for subject in [*subjects] * 2:
        assert read(prefixed(7), subject) == {subject: "hi"}
    assert registry.requests == [f"/schemas/ids/7?subject={subject}" for subject in subjects]


def test_an_id_that_one_subject_lacks_is_still_read_under_another(registry):
    id, read = registry.add(":.eu:comments-value", '"string"'), reader(registry)
    for _ in range(3):
        with pytest.raises(InputError, match=f"has no schema {id}"):
            read(prefixed(id), "posts-value")
    assert len(registry.requests) == 2
    assert read(prefixed(id)) == "hi"


def test_a_reference_is_in_the_context_of_its_schema_unless_it_names_one(registry):
    registry.add("body", record("Body", wrong="string"))
    registry.add(":.eu:body", record("Body", wrong="string"))
    registry.add(":.shared:body", record("Body", text="string"))
    registry.add(":.shared:post", record("Post", body="Body"), references=[reference("Body", "body")])
    registry.add(":.eu:event", record("Event", post="Post"), references=[reference("Post", ":.shared:post")])
    id = registry.add(":.eu:comments-value", '"Event"', references=[reference("Event", "event")])
    for value in (prefixed(id), b"\1" + uuid.UUID(registry.schemas[-1]["guid"]).bytes + HI):
        assert reader(registry)(value) == {"post": {"body": {"text": "hi"}}}


def test_a_guid_needs_no_subject(registry):
    registry.add(":.eu:other", '"string"', guid=str(guid := uuid.uuid4()))
    read = reader(registry)
    assert read(b"\1" + guid.bytes + HI) == read(b"\1" + guid.bytes + HI, "posts-value") == "hi"
    assert registry.requests == [f"/schemas/guids/{guid}"]


@pytest.mark.parametrize("strategy", ["RECORD", "TOPIC_RECORD"])
@pytest.mark.parametrize("mismatch", [None, (404, {"error_code": 40403}), (403, {"error_code": 40301})])
def test_subjects_may_be_named_after_records(registry, strategy, mismatch):
    write = registry.writer(
        record("forum.Comment", body="string"), **{"subject.name.strategy.type": strategy}
    )
    value, _ = write({"body": "hi"})
    assert registry.schemas[0]["subject"].endswith("forum.Comment")
    registry.mismatch = mismatch
    assert reader(registry)(value) == {"body": "hi"}


def test_a_token_comes_from_the_file_or_the_environment(registry, monkeypatch):
    registry.token = "right"
    assert reader(registry, token="right", headers={"target-sr-cluster": "lsrc-1"})(fresh(registry)) == "hi"
    assert registry.headers["target-sr-cluster"] == "lsrc-1"
    assert "or the token" in refusal(reader(registry, token=SECRET), fresh(registry))
    assert len(registry.requests) == 2
    monkeypatch.setenv("STREAMNB_REGISTRY_TOKEN", "right\n")
    assert reader(registry, token=SECRET)(fresh(registry)) == "hi"


@pytest.mark.parametrize("token", [f"{SECRET}\nmore", f"{SECRET}…"])
def test_a_token_that_fits_no_header_is_not_quoted(registry, token):
    assert "one line of ASCII" in refusal(reader(registry, token=token), fresh(registry))


def test_a_token_file_is_read_at_each_request(registry, tmp_path):
    read = reader(registry, token_file=str(file := tmp_path / "token"))
    assert "cannot read the token" in refusal(read, fresh(registry))
    for token in ("first", "second"):
        registry.token = token
        file.write_text(f"{token}\n")
        assert read(fresh(registry)) == "hi"


def test_a_token_comes_from_an_endpoint_and_is_kept(registry, tmp_path):
    authority = certify(tmp_path, "endpoint")
    with TokenEndpoint(tmp_path / "endpoint.pem") as endpoint:
        endpoint.login = "filter", "a+b"
        endpoint.issues = registry.token = "issued"
        oauth = {"oauth_url": endpoint.url, "oauth_cafile": str(authority), "username": "filter"}
        read = reader(registry, **oauth, password="a+b", oauth_scope="schemas")
        assert read(fresh(registry)) == read(fresh(registry)) == "hi"
        assert len(endpoint.requests) == 1 and endpoint.form["scope"] == ["schemas"]
        read = reader(registry, **oauth, password=SECRET)
        assert "password under [registry]" in refusal(read, fresh(registry))
        endpoint.status = 503
        with pytest.raises(UnavailableError):
            read(fresh(registry))


def test_a_client_certificate_is_shown(tmp_path, monkeypatch):
    trust = {"cafile": str(certify(tmp_path, "registry"))}
    certify(tmp_path, "stranger")
    monkeypatch.chdir(tmp_path)
    with SchemaRegistry("registry.pem", certify(tmp_path, "client")) as registry:
        assert reader(registry, **trust, certfile="client.pem")(fresh(registry)) == "hi"
        assert "certificate required" in refusal(reader(registry, **trust), fresh(registry))
        assert "unknown ca" in refusal(reader(registry, **trust, certfile="stranger.pem"), fresh(registry))

        lock = f"pkey -in client.key -aes256 -passout pass:{SECRET} -out locked.key"
        subprocess.run([require("openssl"), *lock.split()], check=True)
        locked = {**trust, "certfile": "client.crt", "keyfile": "locked.key"}
        assert "cannot load" in refusal(reader(registry, **locked), fresh(registry))
        monkeypatch.setenv("STREAMNB_REGISTRY_KEY_PASSWORD", SECRET)
        assert reader(registry, **locked)(fresh(registry)) == "hi"


def test_an_authority_that_strict_verification_refuses_is_trusted(tmp_path, monkeypatch):
    verify_strictly(monkeypatch)
    authority = str(certify(tmp_path, "registry"))
    with SchemaRegistry(tmp_path / "registry.pem") as registry:
        with pytest.raises(URLError, match="Missing Authority Key Identifier"):
            urlopen(registry.url, context=ssl.create_default_context(cafile=authority))
        assert reader(registry, cafile=authority)(fresh(registry)) == "hi"
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        assert reader(registry)(fresh(registry)) == "hi"


def test_the_chain_and_the_host_name_are_verified(tmp_path):
    authority = certify(tmp_path, "registry", address="127.0.0.2")
    with SchemaRegistry(tmp_path / "registry.pem") as registry:
        for cafile, cause in (authority, "address mismatch"), (certify(tmp_path, "other"), "local issuer"):
            assert cause in refusal(reader(registry, cafile=str(cafile)), fresh(registry))
        assert not registry.requests


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"token": SECRET, "username": "u", "password": SECRET}, "registry: give one of"),
        ({"token": SECRET, "token_file": "token"}, "registry: give one of"),
        ({"token": [SECRET]}, "registry.token: it must be text"),
        ({"oauth_url": "https://127.0.0.1"}, "registry.oauth_url: it needs username"),
        ({"oauth_url": "https://127.0.0.1", "username": "u"}, "registry.password"),
        ({"oauth_url": f"https://u:{SECRET}@127.0.0.1", "username": "u", "password": "p"}, "of their own"),
        ({"oauth_scope": "schemas"}, "registry.oauth_scope: it needs oauth_url"),
        ({"keyfile": "client.key"}, "registry.keyfile: it needs certfile"),
        ({"certfile": "client.pem"}, "starts with https://"),
        ({"headers": {f"key: {SECRET}": ""}}, "a header's name"),
        ({"headers": {"pool": 1}}, "registry.headers.pool: it must be text"),
    ],
)
def test_a_mistake_is_named_without_quoting_a_secret(settings, cause):
    with pytest.raises(InputError, match=cause) as raised:
        access(url="http://127.0.0.1", **settings)
    assert SECRET not in str(raised.value)


def test_the_settings_do_not_show_their_secrets():
    url = "https://127.0.0.1"
    for login in ({"token": SECRET}, {"username": "u", "password": SECRET, "oauth_url": url}):
        assert SECRET not in repr(access(url=url, certfile="client.pem", key_password=SECRET, **login))
