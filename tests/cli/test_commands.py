"""The commands, run as a user runs them."""

import json
import os
import pty
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import streamnb as package
from streamnb import Filter
from streamnb.data.document import Document
from tests import synthetic
from tests.command import STREAMNB, lines, streamnb


@pytest.fixture
def trained(db):
    with Filter(db, memory=2) as spam_filter:
        spam_filter.run(synthetic.labelled(200, source="team"))
    return db


def on_a_terminal(*arguments):
    leader, follower = pty.openpty()
    with subprocess.Popen([*STREAMNB, *map(str, arguments)], stdout=follower, stderr=follower):
        os.close(follower)
        shown = b""
        try:
            while chunk := os.read(leader, 65536):
                shown += chunk
        except OSError:  # how Linux reports that the other end has closed
            pass
    os.close(leader)
    return shown.decode()


def test_run_answers_each_record_in_order_and_goes_on_after_a_bad_one(db):
    stream = b"\n".join(
        [
            b'{"id": "m1", "text": "win a prize", "extra": [1]}',
            b'{"id": "m1", "label": "SPAM", "source": "mod-7"}',
            b"{not json",
            b'{"id": 7, "text": "hello", "label": "maybe"}',
            b'{"id": "m2", "raw_b64": "!!"}',
            b'{"id": "m1", "forget": true}',
        ]
    )
    verdict, learned, *errors, forgotten = streamnb("run", "--db", db, "-", input=stream, status=1).records
    assert verdict == {
        "type": "verdict",
        "id": "m1",
        "label": "ham",
        "action": "review",
        "score": 0.0,
        "probabilities": {"spam": 0.5, "ham": 0.5},
        "ready": False,
        "model": 0,
        "decided_by": "unready",
        "version": Document("win a prize").version(),
    }
    assert [(r["type"], r["result"], r["model"]) for r in (learned, forgotten)] == [
        ("receipt", "learned", 1),
        ("receipt", "forgotten", 2),
    ]
    assert [(e["type"], e["id"], e["error"][:7]) for e in errors] == [
        ("error", None, "line 3:"),
        ("error", "7", "line 4:"),
        ("error", "m2", "line 5:"),
    ]
    assert "'maybe'" in errors[1]["error"]
    assert "base64" in errors[2]["error"]


def test_run_answers_while_its_input_stays_open_and_others_read_beside_it(db):
    command = [*STREAMNB, "run", "--db", db, "--memory", "1", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(lines([{"text": "win", "label": "spam"}]))
        child.stdin.flush()
        assert json.loads(child.stdout.readline())["result"] == "learned"
        assert streamnb("status", "--db", db).records[0]["labels"] == {"ham": 0, "spam": 1}
        refusal = streamnb("run", "--db", db, "-", status=2).stderr.decode()
        assert f"locked by another writer (process {child.pid})" in refusal
    assert child.returncode == 0


def test_score_agrees_with_python_ignores_labels_and_writes_nothing(trained):
    records = synthetic.labelled(20, seed=1)
    before = trained.read_bytes()
    verdicts = streamnb("score", "--explain", "--db", trained, "-", input=lines(records)).records
    assert (trained.read_bytes(), list(trained.parent.iterdir())) == (before, [trained])
    with Filter(trained, readonly=True) as spam_filter:
        assert [v["score"] for v in verdicts] == [spam_filter.score(r["text"]).score for r in records]
    for verdict in verdicts:
        assert sum(clue["contribution"] for clue in verdict["clues"]) == pytest.approx(verdict["score"])
        assert verdict["teachers"][0]["source"] == "team"


def test_snapshot_restore_revoke_and_rebuild(trained, tmp_path):
    clean = streamnb("snapshot", "--db", trained, tmp_path / "backup").records[0]["digest"]
    with Filter(trained) as spam_filter:
        spam_filter.run(synthetic.labelled(30, seed=1, source="vandal"))
    revoke = ["revoke", "--db", trained, "--source", "vandal"]
    assert streamnb(*revoke, "--since", "2999-01-01").records[0]["removed"] == 0
    assert streamnb(*revoke, "--dry-run").records[0]["removed"] == 30
    assert streamnb(*revoke, "--since", "2h").records[0]["removed"] == 30
    assert "is not a time" in streamnb(*revoke, "--since", "01/02/2026", status=2).stderr.decode()
    assert streamnb("rebuild", "--db", trained).records[0]["digest"] == clean
    assert streamnb("verify", "--db", trained).records[0]["ok"]

    assert (
        "already exists"
        in streamnb("restore", "--db", trained, tmp_path / "backup", status=2).stderr.decode()
    )
    assert streamnb("restore", "--db", tmp_path / "new.db", tmp_path / "backup").records[0]["digest"] == clean


def test_upkeep_commands_drop_nothing_that_a_more_patient_service_kept(trained):
    with Filter(trained) as spam_filter:
        spam_filter.run([{"id": "a", "text": "hi"}, {"id": "b", "label": 1}])
    with closing(sqlite3.connect(trained)) as connection, connection:
        for table in ("recent", "parked"):
            connection.execute(f"UPDATE {table} SET time = time - 20 * 86400000")
    streamnb("revoke", "--db", trained, "--source", "team")
    streamnb("rebuild", "--db", trained)
    with Filter(trained, readonly=True) as spam_filter:
        assert (spam_filter.status().remembered, spam_filter.status().parked) == (1, 1)


@pytest.mark.parametrize("command", [["status"], ["rebuild"], ["score", "-"], ["run", "absent.jsonl"]])
def test_a_missing_file_gets_one_line_and_nothing_is_created(tmp_path, command):
    done = streamnb(*command, status=2, cwd=tmp_path)
    assert re.fullmatch(r"streamnb: [^\n]*(streamnb\.db|absent\.jsonl)[^\n]*\n", done.stderr.decode())
    assert list(tmp_path.iterdir()) == []


def test_message_text_cannot_steer_a_terminal(trained, tmp_path):
    hostile = "\x1b]0;owned\x07\x9b2J\u202e"
    records = [{"id": hostile, "text": f"win{hostile}cash", "label": "spam", "source": hostile}]
    (path := tmp_path / "in.jsonl").write_bytes(lines(records))
    shown = on_a_terminal("run", "--db", trained, path) + on_a_terminal(
        "score", "--explain", "--db", trained, path
    )
    assert "learned" in shown
    assert r"\x1b]0;owned" in shown
    assert not re.search("[\x1b\x07\x9b\u202e]", re.sub(r"\x1b\[\d+m", "", shown))


def test_a_reader_that_leaves_early_causes_no_traceback(trained, tmp_path):
    (path := tmp_path / "in.jsonl").write_bytes(lines(synthetic.labelled(5000)))
    command = [*STREAMNB, "score", "--db", trained, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.stdout.close()
        assert child.stderr.read() == b""


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "streamnb", "--help"], capture_output=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "river", "kafka", "sqlite_utils", "starlette", "pydantic"}


def test_kernels_compile_once_where_neither_the_package_nor_a_home_can_be_written(tmp_path):
    """Files stand where the cache folders would go, which stops root as well."""
    copy = shutil.copytree(
        Path(package.__file__).parent, tmp_path / "streamnb", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in (copy / "features" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    (copy / "features" / "probe.py").write_text(
        "from streamnb.jit.decorators import kernel\n@kernel\ndef double(n): return 2 * n"
    )
    script = "from streamnb.features.probe import double; double(1); print(double.stats.cache_hits.total())"
    environment = {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    hits = [
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment) for _ in "12"
    ]
    assert hits == [b"0\n", b"1\n"]


def test_a_dry_run_names_the_tenant_of_each_verdict_that_would_change(trained):
    with Filter(trained) as spam_filter:
        spam_filter.score("see you at the allotment", id="m1", tenant="ann")
        spam_filter.learn(label="spam", id="m1", tenant="ann", source="vandal")
    assert "m1 for ann  reject" in on_a_terminal("revoke", "--db", trained, "--source", "vandal", "--dry-run")
