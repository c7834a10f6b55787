import base64
import contextlib
import os
import pty
import subprocess
from itertools import islice
from pathlib import Path

import pytest

from streamnb.engine.engine import Engine
from streamnb.readers import ReadOptions, read
from streamnb.readers.files import list_files
from streamnb.readers.importing import Import
from streamnb.readers.summary import cursor_name
from tests import synthetic
from tests.command import STREAMNB, lines, streamnb
from tests.engines import process

SMALL = {"memory": 1}
OPTIONS = ReadOptions(labels="required")
LOANS = (
    "yes single 125 no; no married 100 no; no single 70 no; yes married 120 no; no divorced 95 yes; "
    "no married 60 no; yes divorced 220 no; no single 85 yes; no married 75 no; no single 90 yes"
)


def learn(engine, path, options=OPTIONS, batches=None):
    """With `batches`, the import is interrupted after that many."""

    def interrupted():
        yield from islice(read([path], options), batches)
        if batches:
            raise KeyboardInterrupt

    return Import(engine, cursor_name(list_files([path]), options)).run(interrupted())


def test_the_summary_counts_each_result_and_gives_reasons(db):
    records = [
        {"id": "a", "text": "win", "label": "spam"},
        {"id": "a", "text": "win", "label": "spam"},
        {"id": "a", "label": "ham"},
        {"id": "a", "label": "spam", "auto": True},
        {"id": "b", "label": "ham"},
        {"text": "x", "label": "spma"},
        {"text": "y", "label": "spma"},
        {"text": "z"},
    ]
    [summary] = streamnb("learn", "--db", db, "--memory", 1, "-", input=lines(records), status=1).records
    counts = [summary[name] for name in ("learned", "unchanged", "relabelled", "parked", "refused", "errors")]
    assert counts == [1, 1, 1, 1, 4, 3]
    typo, *others = summary["reasons"]
    assert (typo["count"], typo["places"]) == (2, ["line 6", "line 7"])
    assert "--label-map" in typo["reason"]
    assert sorted(reason["places"] for reason in others) == [["line 4"], ["line 8"]]


def test_an_interrupted_import_resumes_and_ends_as_a_whole_one(write, db):
    # Relabelling makes order matter: reading the start again would show in the digest and the position.
    records = synthetic.labelled(1200)
    records.insert(900, {**records[0], "label": synthetic.OTHER[records[0]["label"]]})
    path = write("a.jsonl", b"bad\n" + lines(records))
    with Engine(db, model=SMALL) as engine, pytest.raises(KeyboardInterrupt):
        learn(engine, path, batches=1)
    with Engine(db) as engine, Engine(None, model=SMALL) as whole:
        summary = learn(engine, path)
        assert (summary.resumed, summary.learned, summary.unchanged, summary.errors) == (1000, 202, 0, 1)
        assert summary.model == learn(whole, path).model
        assert engine.status().digest == whole.status().digest
        assert learn(engine, path).resumed == 0


def test_a_changed_file_or_option_starts_over(write):
    path = write("a.jsonl", lines(synthetic.labelled(3)))
    name = cursor_name(list_files([path]), OPTIONS)
    assert name == cursor_name(list_files([path]), OPTIONS)
    assert name != cursor_name(list_files([path]), ReadOptions(labels="required", label="ham"))
    write("a.jsonl", lines(synthetic.labelled(4)))
    assert name != cursor_name(list_files([path]), OPTIONS)


def test_a_maildir_imported_thirty_times_counts_once(write, tmp_path, db):
    paths = [
        Path(write(f"box/new/{n}", f"From: a@example.org\nSubject: {n}\n\n{record['text']}\n"))
        for n, record in enumerate(synthetic.labelled(20))
    ]
    (tmp_path / "box/cur").mkdir()
    states = set()
    for turn in range(30):
        if turn < len(paths):  # the user reads a mail, which renames it
            paths[turn].rename(tmp_path / f"box/cur/{turn}:2,S")
        with Engine(db, model=SMALL) as engine:
            summary = learn(engine, str(tmp_path / "box"), ReadOptions(labels="required", label="spam"))
            digest = engine.status().digest
        assert (summary.learned, summary.unchanged) == ((0, 20) if turn else (20, 0))
        states.add((digest, summary.model, db.stat().st_size))
    assert len(states) == 1


def test_mail_without_a_label_names_the_flag(write, db):
    done = streamnb("learn", "--db", db, "--memory", 1, write("a.eml", "Subject: hi\n\nhi\n"), status=2)
    assert b"--label spam" in done.stderr


def test_a_label_by_id_finds_a_message_that_was_scored(write):
    with Engine(None, model=SMALL) as engine:
        [batch] = read([write("a.jsonl", '{"id":"m1","text":"win a prize"}')])
        process(engine, batch.records)
        assert learn(engine, write("a.csv", "id,label\nm1,spam\n")).learned == 1


def test_every_row_of_a_table_counts_and_only_once(write, db):
    rows = [",".join(row.split()) for row in LOANS.split(";")]
    path = write("loans.csv", "\n".join(["owner,status,income,defaulted", *rows, rows[0]]))
    command = ("learn", "--db", db, "--model", "mixed", "--multiclass", "--label-column", "defaulted", path)
    assert streamnb(*command).records[0]["labels"] == {"no": 8, "yes": 3}
    assert streamnb(*command).records[0]["unchanged"] == 11


def test_export_is_read_back_to_the_same_ledger(db, tmp_path):
    mail = b'From: a@example.org\nSubject: hi\nContent-Type: text/html\n\n<a href="http://x.example">go</a>'
    records = [
        *synthetic.labelled(20, source="ann", labelled_at="2020-02-03T04:05:06.789Z"),
        {"id": "mail", "raw_b64": base64.b64encode(mail).decode(), "label": "spam", "auto": True},
        {"id": "long", "text": "word " * 5000, "label": "ham", "weight": 3},
        {"id": "bare", "text": "", "subject": "only this", "sender": "b", "label": "ham"},
        {"id": "gone", "text": "x", "label": "ham"},
        {"id": "gone", "forget": True},
        {"id": "bare", "label": "spam", "source": "bob"},
    ]
    streamnb("learn", "--db", db, "--memory", 1, "-", input=lines(records))
    exported = streamnb("export", "--db", db)
    assert len(exported.records) == 23
    assert exported.records[0]["labelled_at"] == "2020-02-03T04:05:06.789000Z"
    everything = streamnb("export", "--db", db, "--all")
    for reserve, done in ((False, exported), (True, everything)):
        (tmp_path / "labels").write_bytes(done.stdout)
        with Engine(db, readonly=True) as original, Engine(None, model=SMALL) as copy:
            learn(copy, str(tmp_path / "labels"))
            assert list(copy.labels(reserve=True)) == list(original.labels(reserve=reserve))


def test_extreme_values_are_refused_one_by_one(write):
    records = [
        {"text": "a", "label": "ham", "labelled_at": "0001-01-01T00:00:00+10:00"},
        {"text": "b", "label": 10**30, "weight": 2},
        {"text": "c", "label": "ham"},
    ]
    with Engine(None, model=SMALL) as engine:
        summary = learn(engine, write("a.jsonl", lines(records)))
    assert (summary.errors, summary.learned) == (2, 1)


def test_a_terminal_gets_progress_and_words_but_no_control_from_the_input(write, db):
    hostile = "\x1b]0;title\x07\x9b[bold]"
    records = [{"text": hostile, "label": label} for label in (hostile, "other")]
    path = write(f"{hostile}.jsonl", lines(records) + b"bad\n")
    model = ("--multiclass", "--memory", "1", path, path)
    for command, words in (
        (("learn", "--db", db, *model), ("Learning", "refused", "line 3")),
        (("eval", *model), ("Evaluating", "Accuracy", "[bold]")),
        (("export", "--db", db), (r"\u009b",)),
    ):
        ours, theirs = pty.openpty()
        shown = b""
        environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
        with subprocess.Popen([*STREAMNB, *command], stdout=theirs, stderr=theirs, env=environment):
            os.close(theirs)
            with contextlib.suppress(OSError):  # Linux reports the end of a terminal's output as an error
                while data := os.read(ours, 4096):
                    shown += data
        os.close(ours)
        assert all(word in shown.decode() for word in words)
        assert not any(control in shown.decode() for control in ("\x1b]", "\x07", "\x9b"))


@pytest.mark.parametrize(
    "wrong", [{"report": "true"}, {"report": ""}, {"tenant": ["a"]}, {"time": "today"}, {"undo_key": 1.5}]
)
def test_a_json_value_of_the_wrong_kind_refuses_its_record_by_name(db, wrong):
    [field] = wrong
    records = [{"text": "win", "label": "spam"} | wrong, {"text": "hello", "label": "ham", field: None}]
    [summary] = streamnb("learn", "--db", db, "--memory", 1, "-", input=lines(records), status=1).records
    [reason] = summary["reasons"]
    assert (summary["labels"], field in reason["reason"], reason["places"]) == (
        {"ham": 1, "spam": 0},
        True,
        ["line 1"],
    )


def test_the_options_for_reading_and_for_labels_apply_together(db, write):
    path = write("a.txt", "junk^win a prize\n")
    options = ("--separator", "^", "--tenant", "ann", "--label-map", "junk=spam", "--source", "s", "--report")
    streamnb("learn", "--db", db, "--memory", 1, *options, path)
    [label] = streamnb("export", "--db", db).records
    expected = {"text": "win a prize", "label": "spam", "tenant": "ann", "source": "s", "report": True}
    assert {name: label[name] for name in expected} == expected
