"""Earlier verdicts that change. All messages are synthetic."""

import pytest

from streamnb import Filter, InputError
from streamnb.data.records import Record
from streamnb.intake import clock
from streamnb.storage.remembered import Remembered
from streamnb.traffic import reach
from tests.command import lines, streamnb
from tests.filters import actions, hams, spams, trained
from tests.synthetic import labelled, unlabelled
from tests.traffic.copies import copies, moves

IDS = [record["id"] for record in copies(200)]


@pytest.fixture
def spam_filter(tmp_path):
    with trained(tmp_path / "db") as spam_filter:
        actions(spam_filter, labelled(300, seed=3))
        yield spam_filter


@pytest.mark.parametrize("sender", [{}, {"sender": None}], ids=["a wave", "no senders"])
@pytest.mark.parametrize("undo", ["forget", "revoke"])
def test_one_label_pulls_the_near_copies_and_its_undoing_restores_them(spam_filter, sender, undo):
    assert {verdict.action for verdict in spam_filter.run(copies(200, **sender))} == {"accept"}
    spam_filter.learn(label="spam", id="copy17", source="mod")
    page = spam_filter.revisions()
    pulled = moves(page.revisions)
    assert sorted(pulled) == sorted(IDS)
    assert {was for was, _ in pulled.values()} == {"accept"}
    assert "a near-copy was labelled spam" in {revision.reason for revision in page.revisions}
    spam_filter.forget("copy17") if undo == "forget" else spam_filter.revoke("mod")
    assert moves(spam_filter.revisions(page.cursor).revisions) == {id: m[::-1] for id, m in pulled.items()}


def test_a_revision_never_overrules_a_moderator(spam_filter):
    spam_filter.run(copies(20))
    spam_filter.learn(label="ham", id="copy1", source="mod")
    spam_filter.learn(label="ham", id="copy2", source="user:ann", report=True)
    spam_filter.learn(label="spam", id="copy3", source="mod")
    spam_filter.rule("deny", host="view-up.example")
    assert set(IDS[:20]) - moves(spam_filter.revisions().revisions).keys() == {"copy1"}


@pytest.mark.parametrize(
    "rule", [{"sender": "bob@bad.example"}, {"domain": "bad.example"}, {"host": "x.example"}]
)
@pytest.mark.parametrize("undo", ["remove", "revoke"])
def test_a_rule_revises_what_it_names_in_both_directions(spam_filter, rule, undo, monkeypatch):
    monkeypatch.setattr(reach, "_SWEPT_AT_ONCE", 70)
    text = "thanks for lunch, the meeting notes are at http://x.example"
    spam_filter.score(text, id="his", sender="Bob <bob@bad.example>", tenant="ann")
    spam_filter.score(text, id="elsewhere", sender="Bob <bob@bad.example>", tenant="eve")
    actions(spam_filter, hams(200))
    spam_filter.rule("deny", source="mod", tenant="ann", **rule)
    spam_filter.revisions()
    spam_filter.rule("remove", tenant="ann", **rule) if undo == "remove" else spam_filter.revoke("mod")
    revised = [(r.id, r.tenant, r.action) for r in spam_filter.revisions().revisions]
    assert revised == [("his", "ann", "reject"), ("his", "ann", "accept")]


def test_revoking_a_poisoner_pulls_what_was_accepted_meanwhile(spam_filter):
    spam_filter.run({**record, "label": "ham", "source": "vandal"} for record in spams(300, 1, "poison"))
    cursor = spam_filter.revisions().cursor
    accepted = actions(spam_filter, spams(50)).count("accept")
    spam_filter.revoke("vandal")
    pulled = moves(spam_filter.revisions(cursor).revisions)
    assert sum(id.startswith("spam") and was == "accept" for id, (was, _) in pulled.items()) == accepted > 10


def test_a_verdict_that_is_remembered_only_after_the_label_is_revised_too(spam_filter):
    engine = spam_filter._engine
    [late] = engine.parser.messages([Record(id="late", text=copies(1)[0]["text"])])
    [verdict] = engine.score([late], live=True)
    spam_filter.learn(copies(2)[1]["text"], "spam")
    assert spam_filter.revisions().revisions == []
    engine._memory.add([Remembered.of(verdict, clock.now(), late)])
    assert list(moves(spam_filter.revisions().revisions)) == ["late"]


def test_the_feed_and_pending_work_survive_a_restart(tmp_path):
    with trained(tmp_path / "db") as first:
        first.run([*copies(30), {"id": "copy0", "label": "spam"}])
    with Filter(tmp_path / "db") as second:
        page = second.revisions(limit=20)
    with Filter(tmp_path / "db", readonly=True) as reader:
        rest = reader.revisions(page.cursor)
        assert sorted(moves(page.revisions + rest.revisions)) == sorted(IDS[:30])
        assert (reader.revisions(rest.cursor).revisions, rest.missed) == ([], 0)
        with pytest.raises(InputError, match="not one of this file"):
            reader.revisions(rest.cursor + 1)


def test_erasure_reaches_the_feed_and_a_reader_is_told_of_the_gap(spam_filter, tmp_path):
    spam_filter.run([*copies(10, prefix="secret"), {"id": "secret3", "label": "spam"}])
    spam_filter.revisions()
    spam_filter.learn(label="ham", id="secret7")
    spam_filter.erase(sender="secret-bot7")
    page = spam_filter.revisions()
    assert (len(page.revisions), page.missed) == (9, 1)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("db*") if path.suffix != "-lock")
    assert b"secret6" in stored
    assert b"secret7" not in stored
    assert b"secret-bot7" not in stored


def test_run_prints_revisions_only_when_asked_and_once(tmp_path):
    stream = lines([*labelled(400), *copies(200), *unlabelled(hams(50)), {"id": "copy9", "label": "spam"}])
    quiet = streamnb("run", "-", "--db", tmp_path / "a", "--memory", 4, input=stream).records
    asked = streamnb("run", "-", "--revisions", "--db", tmp_path / "b", "--memory", 4, input=stream).records
    assert asked[: len(quiet)] == quiet
    assert [record["id"] for record in asked[len(quiet) :]] == IDS
    reason = "a near-copy was labelled spam"
    assert asked[-1] == {
        "type": "revision",
        "id": "copy199",
        "was": "accept",
        "action": "reject",
        "reason": reason,
        "decided_by": "copy",
        "version": next(record["version"] for record in quiet if record["id"] == "copy199"),
    }
    assert streamnb("run", "-", "--revisions", "--db", tmp_path / "b").records == []


def test_revoking_a_source_that_only_made_a_rule_scores_nothing_again():
    with trained(count=30) as spam_filter:
        spam_filter.rule("deny", sender="eve", source="list")
        spam_filter.score("thanks for the notes and the agenda, see you at lunch", id="banned", sender="eve")
        assert "review" in actions(spam_filter, labelled(300, seed=3))
        spam_filter.run(labelled(1000, seed=4, prefix="later"))
        cursor = spam_filter.revisions().cursor
        spam_filter.revoke("list")
        assert moves(spam_filter.revisions(cursor).revisions).keys() == {"banned"}


def test_a_reason_tells_the_reported_message_from_its_near_copies(spam_filter):
    spam_filter.run([{**copies(2, sender=None)[1], "id": id} for id in ("copy1", "copy2")])
    for reporter in "abc":
        spam_filter.learn(label="spam", id="copy1", source=f"user:{reporter}", report=True)
    reasons = {revision.id: revision.reason for revision in spam_filter.revisions().revisions}
    assert reasons["copy1"] == "it was reported as spam"
    assert reasons["copy2"] == "a near-copy was reported as spam"
