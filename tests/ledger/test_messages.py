"""A message is its tenant and its id, and has versions. All messages are synthetic."""

import pytest

from streamnb import Filter, InputError
from streamnb.storage import ledger_rows
from tests.command import lines, streamnb
from tests.filters import is_sound, trained
from tests.synthetic import labelled, unlabelled
from tests.traffic.clocks import Clocks
from tests.traffic.copies import moves

NOTE = "thanks for the notes, see you at the office tomorrow"
PRIZE = "urgent winner claim your free cash prize bonus voucher now"


@pytest.fixture
def spam_filter(db):
    with trained(db) as spam_filter:
        yield spam_filter
        assert is_sound(spam_filter)


def taught(spam_filter):
    labels = spam_filter._engine.labels()
    return [(x.tenant, x.document.text, x.label) for x in labels if x.source != "import"]


def test_a_label_teaches_and_revises_its_own_tenants_message(spam_filter):
    spam_filter.score(NOTE, id="250", tenant="chess")
    spam_filter.score("sorry mum, the train is late", id="250", tenant="choir")
    spam_filter.learn(label="spam", id="250", tenant="chess")
    assert spam_filter.learn(label="spam", id="250", tenant="darts").result == "parked"
    assert taught(spam_filter) == [("chess", NOTE, "spam")]
    assert [(r.tenant, r.action) for r in spam_filter.revisions().revisions] == [("chess", "reject")]


@pytest.mark.parametrize("kept", ["score", "learn"])
def test_an_id_with_different_texts_needs_its_tenant(spam_filter, kept):
    for tenant, text in (("chess", NOTE), ("choir", PRIZE)):
        spam_filter.run(
            [{"id": "250", "tenant": tenant, "text": text, "label": "ham" if kept == "learn" else None}]
        )
    before = spam_filter.status()
    for fields in ({"label": "spam"}, {"forget": True}, {"deleted": True}):
        assert "give the tenant" in spam_filter.run([{"id": "250", **fields}])[0].error
    with pytest.raises(InputError, match="give the tenant"):
        spam_filter.erase(id="250")
    assert (spam_filter.status().model, len(spam_filter.search(tenant="choir"))) == (before.model, 1)
    spam_filter.erase(id="250", tenant="chess")
    assert [match.tenant for match in spam_filter.search() if match.id == "250"] == ["choir"]


def test_one_text_in_several_tenants_is_found_without_one_and_decided_for_all(spam_filter):
    for tenant in ("ann", "bob"):
        spam_filter.score(NOTE, id="m", tenant=tenant)
    spam_filter.learn(label="spam", id="m")
    assert taught(spam_filter) == [(None, NOTE, "spam")]
    assert [(r.tenant, r.decided_by) for r in spam_filter.revisions().revisions] == [
        ("ann", "label"),
        ("bob", "label"),
    ]


def test_an_edit_is_judged_afresh_and_can_be_reported(spam_filter):
    first = spam_filter.score(NOTE, id="m", tenant="chess")
    spam_filter.learn(label="ham", id="m")
    edit = spam_filter.score(PRIZE, id="m", tenant="chess")
    assert (edit.action, edit.decided_by, edit.version != first.version) == ("reject", "score", True)
    assert spam_filter.learn(label="spam", id="m", source="user:ann", report=True).result == "learned"
    assert taught(spam_filter) == [("chess", NOTE, "ham"), ("chess", PRIZE, "spam")]
    assert spam_filter.revisions().revisions == []


@pytest.mark.parametrize("how", ["version", "text", "trimmed text"])
def test_a_label_on_an_earlier_version_does_not_decide_the_edit(spam_filter, how):
    seen = spam_filter.score(NOTE, id="m")
    spam_filter.score(PRIZE, id="m")
    named = {
        "version": {"version": seen.version},
        "text": {"text": NOTE},
        "trimmed text": {"text": f"{NOTE} "},
    }[how]
    assert spam_filter.run([{"id": "m", "label": "ham", **named}])[0].result == "learned"
    assert [text.strip() for _, text, _ in taught(spam_filter)] == [NOTE]
    assert spam_filter.revisions().revisions == []
    assert spam_filter.score(PRIZE, id="m").action == "reject"


def test_a_label_on_a_version_that_has_not_come_waits_for_it(spam_filter):
    with Filter(None, memory=1) as other:
        version = other.score(NOTE).version
    spam_filter.score(PRIZE, id="m")
    assert spam_filter.learn(label="spam", id="m", version=version).result == "parked"
    assert spam_filter.score("another edit", id="m").feedback is None
    assert spam_filter.score(NOTE, id="m").decided_by == "label"


def test_a_label_with_the_text_as_another_program_kept_it_decides_the_message(spam_filter):
    spam_filter.score(NOTE, id="m", subject="hello")
    spam_filter.learn(f" {NOTE}\n", "spam", id="m")
    assert [(r.action, r.decided_by) for r in spam_filter.revisions().revisions] == [("reject", "label")]


def test_an_imported_row_with_the_id_of_a_live_message_does_not_decide_it(spam_filter):
    spam_filter.score(NOTE, id="250", tenant="chess")
    spam_filter.learn(PRIZE, "spam", id="250")
    assert spam_filter.revisions().revisions == []


def test_labels_on_several_versions_survive_an_export(spam_filter, db, tmp_path):
    for text, label in ((NOTE, "ham"), (PRIZE, "spam")):
        spam_filter.score(text, id="m")
        spam_filter.learn(label=label, id="m")
    exported = lines(streamnb("export", "--db", db).records)
    streamnb("learn", "-", "--db", tmp_path / "copy", "--memory", 4, input=exported)
    with Filter(tmp_path / "copy") as copy:
        assert (taught(copy), copy.status().digest) == (taught(spam_filter), spam_filter.status().digest)


def test_a_deleted_message_is_forgotten_but_what_a_moderator_taught_stays(spam_filter):
    for id in ("labelled", "other"):
        spam_filter.score(f"a quokka {id}", id=id, tenant="chess")
        spam_filter.score(f"{NOTE} quokka", id=id, tenant="chess")
    spam_filter.score(f"{NOTE} quokka", id="other", tenant="choir")
    spam_filter.learn(label="ham", id="labelled")
    digest = spam_filter.status().digest
    assert {spam_filter.delete(id, tenant="chess").result for id in ("labelled", "other", "unknown")} == {
        "deleted"
    }
    found = {(match.id, match.tenant, match.action) for match in spam_filter.search("quokka")}
    assert found == {("labelled", "chess", None), ("other", "choir", "accept")}
    assert spam_filter.status().digest == digest
    assert spam_filter.learn(label="spam", id="other", tenant="chess").result == "parked"


def test_a_held_message_that_is_deleted_is_never_released():
    with Filter(None, memory=1) as untrained:
        assert untrained.score(NOTE, id="m").action == "review"
        untrained.delete("m")
        assert (untrained.status().remembered, untrained.search()) == (0, [])
        assert moves(untrained.revisions().revisions) == {"m": ("review", "reject")}
        assert untrained.score(NOTE, id="m").action == "review"


def test_the_autopilots_label_goes_with_a_deleted_message():
    with trained(count=40, autopilot=True) as on_autopilot:
        on_autopilot.run(unlabelled(traffic := labelled(200, seed=1)))
        assert any(on_autopilot.status().autopilot.labels.values())
        on_autopilot.run({"id": record["id"], "deleted": True} for record in traffic)
        assert not any(on_autopilot.status().autopilot.labels.values())


@pytest.mark.parametrize("comes", ["first", "last"])
def test_a_label_for_all_on_one_tenants_text_does_not_give_that_text_to_another(spam_filter, comes):
    others = [{"id": "250", "tenant": "choir", "label": "spam"}]
    own = [{"id": "250", "tenant": "chess", "text": NOTE}, {"id": "250", "text": NOTE, "label": "ham"}]
    spam_filter.run(others + own if comes == "first" else own + others)
    assert taught(spam_filter) == [(None, NOTE, "ham")]
    assert spam_filter.score(PRIZE, id="250", tenant="choir").decided_by == "label"


def test_a_revision_does_not_change_which_text_an_id_means(spam_filter):
    spam_filter.score(NOTE, id="m", sender="eve")
    spam_filter.learn(PRIZE, "ham", id="m")
    spam_filter.rule("deny", sender="eve")
    assert moves(spam_filter.revisions().revisions) == {"m": ("accept", "reject")}
    spam_filter.learn(label="spam", id="m")
    assert taught(spam_filter) == [(None, PRIZE, "spam")]


def test_calling_a_post_good_does_not_protect_what_is_added_to_it():
    post = " ".join(record["text"] for record in labelled(6, seed=5, spam_share=1))
    with trained(count=2000, accept_below=1e-9, reject_above=1e-9) as spam_filter:
        spam_filter.run({"id": id, "text": post} for id in ("approved", "twin"))
        spam_filter.learn(label="ham", id="approved")
        edit = " ".join([post, *(record["text"] for record in labelled(1, seed=7, spam_share=1))])
        own, other = (spam_filter.score(edit, id=id) for id in ("approved", "twin"))
        assert (own.action, other.action) == ("reject", "review")


def test_a_label_reads_few_rows_however_often_its_message_was_edited(spam_filter, monkeypatch):
    edits = ({"id": "m", "text": f"{PRIZE} {n}"} for n in range(100))
    first = spam_filter.run(x for edit in edits for x in (edit, {"id": "m", "label": "spam"}))[60]
    read, unpack = [], ledger_rows.unpack
    monkeypatch.setattr(ledger_rows, "unpack", lambda data: read.append(1) or unpack(data))
    assert spam_filter.learn(label="ham", id="m", version=first.version).result == "relabelled"
    assert len(read) < 15


def test_a_deletion_takes_every_version_although_the_clock_was_set_back(spam_filter, monkeypatch):
    first = spam_filter.score(NOTE, id="m")
    Clocks(monkeypatch).jump(-2)
    spam_filter.score(PRIZE, id="m")
    spam_filter.delete("m")
    assert spam_filter.learn(label="ham", id="m", version=first.version).result == "parked"
