"""Edits, deletions and holds, through the commands."""

import json
import subprocess
import threading

from tests.cli.test_commands import on_a_terminal
from tests.command import STREAMNB, lines, streamnb

FIRST, SECOND = "see you at the allotment on sunday", "cheap pills and a free prize for you"
EDITED = [
    {"id": "1", "tenant": "a", "text": FIRST},
    {"id": "1", "tenant": "a", "label": "ham"},
    {"id": "1", "tenant": "a", "text": SECOND},
    {"id": "1", "tenant": "b", "text": "the minutes of our last meeting"},
]


def run(db, records, *options, status=0):
    return streamnb(
        "run", "--db", db, "--memory", 1, *options, "-", input=lines(records), status=status
    ).records


def test_an_edit_is_judged_afresh_and_a_deletion_ends_its_hold(db):
    first, _, second, _ = run(db, EDITED)
    assert (second["action"], second["version"] == first["version"]) == ("review", False)
    deletions = [{"id": "1", "deleted": True}, {"id": "1", "tenant": "a", "deleted": True}]
    answers = run(db, deletions, "--revisions", "--label", "ham", status=1)
    [error], [receipt] = ([a for a in answers if a["type"] == kind] for kind in ("error", "receipt"))
    assert (error["error"].endswith("give the tenant too"), receipt["result"]) == (True, "deleted")
    assert answers[-1].items() >= {"tenant": "a", "action": "reject", "decided_by": "deleted"}.items()
    assert answers[-1]["version"] == second["version"]


def test_learn_counts_deletions(db, tmp_path):
    run(db, EDITED)
    records = [{"id": "1", "deleted": True}, {"id": "1", "tenant": "a", "deleted": True}]
    [summary] = streamnb("learn", "--db", db, "-", input=lines(records), status=1).records
    assert (summary["deleted"], summary["refused"], summary["errors"]) == (1, 1, 1)
    (path := tmp_path / "gone.jsonl").write_bytes(lines(records[:1]))
    assert "deleted" in on_a_terminal("learn", "--db", db, "--tenant", "b", path)


def test_an_export_keeps_the_label_of_each_version(db, tmp_path):
    first, _, second, *_ = run(db, [*EDITED, {"id": "1", "tenant": "a", "label": "spam"}])
    exported = streamnb("export", "--db", db)
    found = [(r["text"], r["label"], r["version"]) for r in exported.records]
    assert found == [(FIRST, "ham", first["version"]), (SECOND, "spam", second["version"])]
    for result in ("learned", "unchanged"):
        learning = ("learn", "--db", tmp_path / "copy.db", "--memory", 1, "-")
        assert streamnb(*learning, input=exported.stdout).records[0][result] == 2
    assert streamnb("export", "--db", tmp_path / "copy.db").stdout == exported.stdout


def test_like_takes_the_tenant_of_its_message(db):
    run(db, [*EDITED, {"id": "2", "text": SECOND + " now"}])
    assert b"give the tenant too" in streamnb("search", "--db", db, "--like", 1, status=2).stderr
    assert streamnb("search", "--db", db, "--like", 1, "--tenant", "a").records[0]["id"] == "2"
    assert [m["tenant"] for m in streamnb("search", "--db", db, "--tenant", "b").records] == ["b"]


def test_a_hold_times_out_while_the_input_is_quiet(db):
    command = [*STREAMNB, "run", "--db", db, "--memory", "1", "--revisions", "--hold-hours", "0.0003", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        (watchdog := threading.Timer(300, child.kill)).start()
        child.stdin.write(lines(EDITED[:1]))
        child.stdin.flush()
        verdict, revision = (child.stdout.readline() for _ in range(2))
        watchdog.cancel()
        assert child.communicate()[0] == b""
    assert (json.loads(verdict)["action"], json.loads(revision)["decided_by"]) == ("review", "timeout")
    assert run(db, [], "--revisions") == []


def test_a_terminal_says_what_decided(db, tmp_path):
    (path := tmp_path / "in.jsonl").write_bytes(lines(EDITED[:2]))
    shown = on_a_terminal("run", "--db", db, "--memory", 1, "--revisions", path)
    assert "1 for a  review to accept, decided by label: " in shown
    path.write_bytes(lines([EDITED[0], EDITED[3]]))
    shown = on_a_terminal("score", "--db", db, "--explain", path)
    assert "decided by label: " in shown
    assert "decided by unready: " in shown


def test_a_revocation_by_id_may_name_the_tenant(db):
    run(db, [record | {"label": "ham", "source": "ann"} for record in EDITED[2:]])
    streamnb("revoke", "--db", db, "--source", "ann", "--id", 1, "--tenant", "a")
    assert [record["tenant"] for record in streamnb("export", "--db", db).records] == ["b"]
