"""The socket through which commands use a running server."""

import email
import math
import os
import socket
import stat
from datetime import UTC, datetime

import pytest

from streamnb.data.answers import Failure
from streamnb.data.records import Record, Rule
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.errors import InputError, StreamnbError, UnavailableError
from streamnb.intake import clock
from streamnb.intake.local_user import local_actor
from streamnb.ledger.entries import Actor, Rebuild
from streamnb.readers import Batch, read
from streamnb.readers.importing import Import
from streamnb.readers.leaks import LOOK_AHEAD
from streamnb.servers.local import wire
from streamnb.servers.local.batches import decode_batch, encode_batch
from streamnb.servers.local.client import running_server
from streamnb.servers.local.server import serving_locally
from streamnb.service.embedded import Service
from tests import synthetic
from tests.command import lines, streamnb
from tests.mail.guide import USER, remembered
from tests.mail.mails import HAM, SPAM, vouched
from tests.mail.test_filter import run_filter


def test_a_batch_arrives_as_it_was_read():
    records = [
        Record(raw=SPAM, label="spam", tenant=7),
        Failure(None, "caf\udce9.eml: it is empty"),
        Record(raw=b""),
        Record(id=2**70, text="half \ud83d\n", label=True, labelled_at=datetime(2020, 1, 1, tzinfo=UTC)),
        Record(features={"a": math.inf, "b": None, "c": True, "d": "1"}, time={"error": 1}, weight=2.0),
        Record(raw=b"\n\xff", forget=True),
    ]
    batch = Batch(records, "line ", [1, "a.eml", 3, 4, 5, 6])
    assert decode_batch(b"".join(encode_batch(batch))) == batch


def test_learning_through_a_server_gives_the_same_model_and_has_no_rate(db, tmp_path):
    file = tmp_path / "labels.jsonl"
    file.write_bytes(lines(synthetic.labelled(2500)) + b"not json\n" + lines([{"text": "no label"}]))
    with Engine(None, model={"memory": 1}) as alone:
        expected, digest = Import(alone, None).run(read([str(file)])), alone.status().digest
    with (
        Engine(db, Settings(label_rate=5), model={"memory": 1}) as engine,
        serving_locally(Service(engine), db),
    ):
        [summary] = streamnb("learn", "--db", db, file, status=1).records
        assert engine.status().digest == digest
    assert (summary["learned"], summary["errors"]) == (expected.learned, 2)
    assert [reason["places"] for reason in summary["reasons"]] == [["line 2501"], ["line 2502"]]


def test_an_import_that_the_servers_stop_cut_short_resumes(service, db):
    lines = range(LOOK_AHEAD)  # a smaller batch would wait for more before it commits
    batches = [Batch([Record(text=f"text {n} {i}", label="ham") for i in lines], "", lines) for n in range(3)]
    serving = serving_locally(service, db)
    serving.__enter__()

    def until_stopped():
        yield from batches[:2]
        serving.__exit__(None, None, None)
        yield batches[2]

    with running_server(db) as server, pytest.raises(UnavailableError, match="run this again"):
        server.learn(until_stopped(), "import:one", local_actor())
    with serving_locally(service, db), running_server(db) as server:
        summary = server.learn(batches, "import:one", local_actor())
    assert (summary.resumed, summary.learned) == (2 * LOOK_AHEAD, LOOK_AHEAD)


def test_what_was_read_before_a_bad_file_stays_learned(service, db):
    def until_a_bad_file():
        yield Batch([Record(id="early", text="a good file", label="ham")], "", [1])
        raise InputError("a bad file")

    with serving_locally(service, db), running_server(db) as server, pytest.raises(InputError, match="bad"):
        server.learn(until_a_bad_file(), None, local_actor())
    assert "early" in {label.id for label in service.engine.labels()}


def test_a_replica_takes_no_import_rule_or_order(service, db):
    calls = [
        (lambda server: server.learn([], None, local_actor()), "streamnb send"),
        (lambda server: server.rule(Rule("deny", host="bad.example"), local_actor()), "--kafka"),
        (lambda server: server.order(Rebuild()), "--kafka"),
    ]
    with serving_locally(service, db, replica=True):
        for call, advice in calls:
            with running_server(db) as server, pytest.raises(StreamnbError, match=advice):
                call(server)


def test_rules_and_orders_go_through_it(service, db):
    def ask(*arguments):
        [answer] = streamnb(*arguments, "--db", db).records
        return answer

    digest = service.status().digest
    service.label([Record(id=name, text=name, label="spam", source=name) for name in ("ann", "bob")])
    with serving_locally(service, db):
        assert ask("rule", "deny", "--host", "bad.example", "--source", "ann")["result"] == "learned"
        assert [ruling.rule.host for ruling in service.engine.rules()] == ["bad.example"]
        assert ask("revoke", "--source", "ann")["removed"] == 2
        assert ask("erase", "--id", "bob")["labels"] == 1
        assert ask("rebuild")["digest"] == digest


def test_an_imported_rule_is_listed_under_the_importer_and_not_the_server(service, db, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "the-server")
    (file := db.with_name("rules.jsonl")).write_text('{"rule": {"action": "allow", "sender": "eve"}}\n')
    with serving_locally(service, db), running_server(db) as server:
        server.learn(read([str(file)]), None, Actor("local:pat", clock.now()))
    assert [event["by"] for event in streamnb("audit", "--db", db).records] == ["local:pat"]


@pytest.mark.parametrize("settings", [Settings(trust=("mx.example.test",), autopilot=True)])
def test_filter_takes_the_servers_options_unless_its_own_differ(service, db):
    def judged(raw, *options):
        marks = email.message_from_bytes(run_filter(db, raw, *options).stdout)
        return marks["X-Streamnb-Action"], bool(remembered(service, raw))

    service.label([Record(rule={"action": "allow", "sender": "offers@example.org", "tenant": "ann"})])
    with serving_locally(service, db):
        assert judged(vouched(SPAM), "--tenant", "ann") == ("accept", True)
        assert judged(SPAM + b"2", "--trust", "mx.example.test", "--autopilot") == ("reject", True)
        assert judged(vouched(SPAM) + b"3", "--tenant", "ann", "--trust", "other.example") == (
            "reject",
            False,
        )
        assert judged(HAM, "--accept-below", "0") == ("review", False)


def test_filter_marks_a_mail_over_the_size_limit_through_it(service, db):
    raw = HAM.ljust(65 * 2**20) + b"the end"
    with serving_locally(service, db, trial=True):
        marked = run_filter(db, raw).stdout
    marks = email.message_from_bytes(marked.removesuffix(raw))
    assert (marks["X-Streamnb-Limit"], marks["X-Spam-Status"]) == ("mail size of 64 MiB", None)
    assert marked.endswith(raw)


def test_the_socket_is_private_and_is_found_under_a_long_path(service, tmp_path):
    db = tmp_path / ("long " * 30) / "mail.db"
    db.parent.mkdir()
    db.touch()
    with serving_locally(service, db), running_server(db) as server:
        assert server.model_settings({}) == service.engine.model_settings
        assert stat.S_IMODE(wire.socket_path(db).stat().st_mode) == 0o600
    assert list(db.parent.iterdir()) == [db]


def test_a_socket_that_is_stale_or_another_users_is_no_server(service, db):
    with socket.socket(socket.AF_UNIX) as stale, wire.address_of(wire.socket_path(db)) as address:
        stale.bind(address)
    with running_server(db) as server:
        assert server is None
    with serving_locally(service, db):
        with running_server(db) as server:
            assert server is not None
        if os.getuid() != 0:
            pytest.skip("only root can give a file away")
        os.chown(wire.socket_path(db), USER.pw_uid, USER.pw_gid)
        with running_server(db) as server:
            assert server is None
