"""compare on files. Its Kafka form is tested with the shadow."""

import json
import os
import pty
import subprocess

import pytest

from streamnb.evaluation.comparison import Judgement, Key, Pair, compare
from tests.command import STREAMNB, lines, streamnb
from tests.synthetic import labelled, unlabelled

RECORDS = labelled(300)
OLD, NEW = "--memory 1", "--memory 1 --accept-below 0.6 --reject-above 0.6"


@pytest.fixture
def stream(tmp_path):
    """Each message, and then its label by id."""
    pairs = zip(unlabelled(RECORDS), ({"id": r["id"], "label": r["label"]} for r in RECORDS), strict=True)
    (path := tmp_path / "stream.jsonl").write_bytes(lines(record for pair in pairs for record in pair))
    return path


def test_every_form_of_input_gives_what_two_runs_give(tmp_path, stream):
    actions = []
    for name, options in (("old", OLD), ("new", NEW)):
        done = streamnb("run", stream, "--db", tmp_path / f"{name}.db", *options.split())
        (tmp_path / name).write_bytes(done.stdout)
        actions.append([answer["action"] for answer in done.records if answer["type"] == "verdict"])
    differing = [(old, new, r["label"]) for old, new, r in zip(*actions, RECORDS, strict=True) if old != new]
    new_right = sum(new == {"spam": "reject", "ham": "accept"}[label] for _, new, label in differing)
    assert 0 < new_right < len(differing)

    for arguments, given in (
        ((stream, "--old", OLD, "--new", NEW), b""),
        (("-", "--old", OLD, "--new", NEW), lines(RECORDS)),
        ((tmp_path / "old", tmp_path / "new", "--labels", stream), b""),
    ):
        [found] = streamnb("compare", *arguments, "--examples", 3, input=given).records
        assert (found["messages"], found["labelled"], found["disagreements"]) == (300, 300, len(differing))
        assert (found["new"]["right"], found["old"]["right"]) == (new_right, len(differing) - new_right)
        shown = [(one["old"]["action"], one["new"]["action"], one["label"]) for one in found["examples"]]
        assert shown == differing[:3]


def test_a_file_is_left_alone_and_gets_no_credit_for_labels_that_it_knew(tmp_path, stream):
    streamnb("learn", "-", "--db", db := tmp_path / "live.db", "--memory", 1, input=lines(RECORDS[:100]))
    before = db.read_bytes()
    [found] = streamnb("compare", stream, "--old", f"--db {db}", "--new", OLD).records
    assert (found["labelled"], found["already_learned"]) == (200, 100)
    assert db.read_bytes() == before


def test_a_terminal_gets_a_table_in_which_ids_stay_text(tmp_path):
    (path := tmp_path / "hostile.jsonl").write_bytes(lines(labelled(60, prefix="\x1b[2J")))
    reader, writer = pty.openpty()
    options = ["--old", OLD, "--new", NEW, "--examples", "2"]
    subprocess.run([*STREAMNB, "compare", path, *options], stdout=writer, check=True)
    shown = os.read(reader, 10_000).decode()
    assert "They disagree on" in shown and "was right" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "say what to compare"),
        (("--new", "--reject 1"), "--new: No such option"),
        (("--old", "--reject-above 7"), "--old: the thresholds"),
        (("--new", "--multiclass"), "give them to both"),
        (("STREAM",), "holds no verdicts"),
    ],
)
def test_a_mistake_is_named(stream, options, cause):
    options = [stream if option == "STREAM" else option for option in options]
    assert cause in streamnb("compare", stream, *options, status=2).stderr.decode()


@pytest.mark.parametrize(
    ("old", "new", "truth", "right"),
    [
        ("accept ham", "review ham", "spam", "new"),
        ("review spam", "reject spam", "ham", "old"),
        ("accept sales", "accept billing", "billing", "new"),
        ("accept sales", "review sales", "billing", "new"),
        ("accept sales", "review sales", "sales", "old"),
        ("accept sales", "accept support", "billing", None),
    ],
)
def test_the_side_that_comes_nearer_to_the_label_is_right(old, new, truth, right):
    pair = Pair(Key("m"), None, Judgement(*old.split(), 0), Judgement(*new.split(), 0), truth)
    assert compare(("a", "b"), [pair], 1).examples[0].right == right


EDITED = [
    {"id": "1", "tenant": "a", "text": "see you on sunday"},
    {"id": "1", "tenant": "b", "text": "the minutes of our meeting"},
    {"id": "1", "tenant": "a", "label": "ham"},
    {"id": "1", "tenant": "a", "text": "cheap pills for you"},
    {"id": "1", "tenant": "a", "label": "spam"},
    {"id": "1", "label": "spam"},
    {"id": "1", "tenant": "a", "deleted": True},
]


def truths(*arguments, status=0):
    """Of two sides that disagree on everything."""
    *errors, found = streamnb("compare", *arguments, status=status).records
    return [error["error"] for error in errors], [
        (one.get("tenant"), one.get("label")) for one in found["examples"]
    ]


@pytest.fixture
def edited(tmp_path):
    """The stream, its verdicts, and the same with another action."""
    (stream := tmp_path / "stream.jsonl").write_bytes(lines(EDITED))
    done = streamnb("run", stream, "--db", tmp_path / "a.db", "--memory", 1, status=1)
    (tmp_path / "old").write_bytes(done.stdout)
    (tmp_path / "new").write_bytes(done.stdout.replace(b'"review"', b'"reject"'))
    return stream, tmp_path / "old", tmp_path / "new"


def test_each_text_of_each_tenant_has_its_own_label(edited):
    stream, old, new = edited
    error = "line 6: tenants have different texts under this id: give the tenant too"
    expected = [error], [("a", "ham"), ("a", "spam"), ("b", None)]
    assert truths(old, new, "--labels", stream, status=1) == expected
    assert truths(stream, "--old", OLD, "--new", f"{OLD} --autopilot", status=1) == expected


def test_a_label_without_its_message_is_on_the_last_text_or_on_the_version_that_it_names(edited, tmp_path):
    _, old, new = edited
    first = json.loads(old.read_bytes().splitlines()[0])["version"]
    labels = [EDITED[4], {"id": "1", "version": first, "label": "ham"}]
    (path := tmp_path / "labels.jsonl").write_bytes(lines(labels))
    assert truths(old, new, "--labels", path) == ([], [("a", "ham"), ("a", "spam"), ("b", None)])


def test_verdicts_of_release_1_1_are_paired_by_id(edited, tmp_path):
    stream, old, new = edited
    verdicts = map(json.loads, old.read_bytes().splitlines()[:2])
    old.write_bytes(
        lines({k: v[k] for k in v.keys() - {"tenant", "version", "decided_by"}} for v in verdicts)
    )
    assert truths(old, new, "--labels", stream, status=1)[1] == [(None, "ham")]
    (path := tmp_path / "labels.csv").write_text("id,text,label\n1,see you,ham\n")
    assert truths(old, new, "--labels", path) == ([], [(None, "ham")])
