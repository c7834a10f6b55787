"""The audit trail."""

import csv
import io
from datetime import UTC, datetime

import pytest

from streamnb import Filter
from streamnb.data.document import Document
from streamnb.engine import jobs
from streamnb.engine.engine import Engine
from streamnb.intake.local_user import local_actor
from streamnb.intake.parsing import revocation
from streamnb.review.trail import events
from streamnb.storage import trail_rows
from tests import synthetic
from tests.command import streamnb
from tests.engine.test_erase import on_disk
from tests.http.running import TOKENS, moments_later


def listed(site, *fields, **query):
    return [tuple(event.get(name) for name in fields) for event in site.get("audit", **query)["events"][::-1]]


def test_it_lists_who_did_what_and_holds_no_text(serve):
    site, begun = serve(**TOKENS), datetime.now(UTC).replace(microsecond=0)
    site.post("users", {"name": "bob", "role": "moderator", "tenants": ["a", "b"]})
    root, ana, app = (
        site.account(*one) for one in (("root", "admin"), ("ana", "moderator"), ("app", "scorer"))
    )
    app.post("score", [{"id": id, "tenant": "a", "text": f"quarklepox {id}"} for id in "xyz"])
    app.post("labels", {"id": "x", "label": "spam", "report": True, "source": "user:7"})
    ana.post("labels", [{"id": id, "label": "ham", "undo_key": "k"} for id in "xy"])
    ana.post("revoke", {"source": "review", "undo_key": "k"})
    ana.post("revoke", {"source": "review", "undo_key": "k"})
    ana.post("rules", {"action": "deny", "host": "bad.example", "tenant": "a"})
    root.post("rules", {"action": "thresholds", "ham_cost": 20})
    for dry_run in (True, False):
        root.post("revoke", {"source": "user:7", "dry_run": dry_run})
        root.post("erase", {"id": "z", "dry_run": dry_run})
    root.post("rebuild")
    root.post("users/remove", {"name": "BOB"})
    assert listed(root, "by", "action", "detail", "source", "id", "tenant") == [
        ("token:main", "account", "added bob, moderator for a, b", None, None, None),
        ("app", "report", "spam: learned", "user:7", "x", "a"),
        ("ana", "label", "ham: relabelled", "ana", "x", "a"),
        ("ana", "label", "ham: learned", "ana", "y", "a"),
        ("ana", "undo", "taken back", "ana", "x", "a"),
        ("ana", "undo", "taken back", "ana", "y", "a"),
        ("ana", "rule", "deny: made", "ana", "host bad.example", "a"),
        ("root", "setting", "ham_cost 20.0: made", "root", "thresholds", None),
        ("root", "revoke", "1 removed, 0 restored", "user:7", None, None),
        ("root", "erase", "one message, with 0 labels", None, None, None),
        ("root", "rebuild", "learned afresh", None, None, None),
        ("root", "account", "removed bob, moderator for a, b", None, None, None),
    ]
    assert all(begun <= datetime.fromisoformat(time) <= datetime.now(UTC) for [time] in listed(root, "time"))
    assert "quarklepox" not in root.client.get("/v1/audit.csv").text


def test_it_is_searched_and_read_in_pages(site):
    ana, root = site.account("ana", "moderator"), site.account("root", "admin")
    ana.post(
        "labels", [{"id": f"Post-{n}", "tenant": "ab"[n], "text": "hi", "label": "ham"} for n in range(2)]
    )
    moments_later()
    root.post("labels", {"id": "100%", "text": "hi", "label": "spam"})
    root.post("labels", {"id": "100%", "forget": True})
    [later] = listed(root, "time")[2]
    searches = {
        (("by", "ANA"),): [1, 2],
        (("search", "post-1"),): [2],
        (("search", "%"), ("action", "undo")): [4],
        (("tenant", "a"),): [1],
        (("since", later),): [3, 4],
        (("until", later),): [1, 2],
        (("before", 4), ("limit", 2)): [2, 3],
    }
    assert {asked: [n for [n] in listed(root, "number", **dict(asked))] for asked in searches} == searches


def test_its_export_stays_text_in_a_spreadsheet(site):
    names = ["=1+1", " @x", "-2", "+3", 'a,"b"\nc']
    site.post("labels", [{"id": name, "text": "hi", "label": "ham"} for name in names])
    site.post("rebuild")
    rows = list(csv.DictReader(io.StringIO(site.client.get("/v1/audit.csv?action=label").text)))
    assert [row["id"] for row in rows[::-1]] == ["'=1+1", "' @x", "'-2", "'+3", 'a,"b"\nc']
    assert {(row["by"], row["version"]) for row in rows} == {("token:none", Document("hi").version())}


def test_a_flood_pushes_out_only_its_own_kind(site, monkeypatch):
    monkeypatch.setattr(trail_rows, "KEPT", 3)
    ana, root = site.account("ana", "moderator"), site.account("root", "admin")
    root.post("labels", {"id": "first", "text": "hi", "label": "ham"})
    ana.post("rules", {"action": "deny", "sender": "eve"})
    for prefix in "ab":
        ana.post("labels", synthetic.labelled(5, prefix=prefix))
    assert listed(root, "id") == [("first",), ("sender eve",), ("b2",), ("b3",), ("b4",)]


@pytest.mark.parametrize("undone", [False, True])
@pytest.mark.parametrize(
    "by", [{"id": "post-17"}, {"sender": "Ann@Example.org"}, {"tenant": "clinic"}], ids=str
)
def test_an_erasure_leaves_who_acted_and_takes_the_names(site, by, undone):
    """Even once the trail is all that is left of the message."""
    about = {"id": "post-17", "tenant": "clinic"}
    site.post("labels", about | {"text": "hi", "sender": "ann@example.org", "label": "spam", "undo_key": "k"})
    site.post("labels", {"id": "post-18", "text": "hi", "label": "ham"})
    if "id" not in by:
        site.post("rules", {"action": "deny", "sender": "ann@example.org", "tenant": "clinic"})
    if undone:
        site.post("revoke", {"source": "default", "undo_key": "k"})
    site.post("erase", by)
    names = [b"post-17", b"ann@example", *([] if "sender" in by else [b"clinic"])]
    assert [name for name in names if name in on_disk(site.service.engine.path)] == []
    assert listed(site, "by", "id", action="label") == [("token:none", None), ("token:none", "post-18")]


def test_an_erased_tenants_rule_takes_no_shared_rules_event_along(site):
    for tenant in (None, "club"):
        site.post("rules", {"action": "deny", "host": "bad.example", "tenant": tenant})
    site.post("erase", {"tenant": "club"})
    assert listed(site, "id", action="rule") == [("host bad.example",), (None,)]


def test_an_account_in_a_new_database_gets_a_warning(db):
    """Whoever has forgotten --db would otherwise believe that their server now asks for a token."""
    added = [streamnb("user", "add", name, "--role", "admin", "--db", db) for name in ("ana", "bo")]
    assert [b"is a new database" in one.stderr for one in added] == [True, False]


def test_commands_and_python_are_listed_under_the_local_user(db, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "pat")
    streamnb("user", "add", "ana", "--role", "admin", "--db", db)
    streamnb("rule", "deny", "--sender", "eve", "--db", db)
    streamnb("erase", "--tenant", "x", "--db", db)
    with Filter(db) as spam_filter:
        spam_filter.run([*synthetic.labelled(3), {"rule": {"action": "deny", "host": "bad.example"}}])
        spam_filter.revoke("default")
    found = streamnb("audit", "--by", "local:pat", "--since", "1h", "--db", db).records
    assert [event["action"] for event in found] == ["revoke", "rule", "erase", "rule", "account"]
    assert [event["number"] for event in streamnb("audit", "eve", "--db", db).records] == [2]


@pytest.mark.parametrize("command", ["run", "learn"])
def test_a_rule_among_other_records_is_listed_too(db, monkeypatch, command):
    monkeypatch.setenv("SUDO_USER", "pat")
    records = b'{"text": "hello", "label": "ham"}\n{"rule": {"action": "allow", "sender": "eve"}}\n'
    streamnb(command, "-", "--db", db, input=records)
    found = streamnb("audit", "--db", db).records
    assert [(event["by"], event["action"]) for event in found] == [("local:pat", "rule")]


def test_a_job_that_a_crash_interrupts_is_listed_once(db, monkeypatch):
    with Filter(db, memory=1) as spam_filter:
        spam_filter.run(synthetic.labelled(5, source="bob"))
    entry = revocation("bob")
    entry.by = local_actor()
    with monkeypatch.context() as broken, Engine(db) as engine:
        broken.setattr(jobs, "_replace_lessons", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            engine.order(entry)
        assert events(engine, 9) == []
    with Engine(db) as engine:
        assert [event.detail for event in events(engine, 9)] == ["5 removed, 0 restored"]
