"""compare on files. Its Kafka form is tested with the shadow."""

import os
import pty
import subprocess

import pytest

from streamnb.evaluation.comparison import Judgement, Pair, compare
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
    pair = Pair("m", None, Judgement(*old.split(), 0), Judgement(*new.split(), 0), truth)
    assert compare(("a", "b"), [pair], 1).examples[0].right == right
