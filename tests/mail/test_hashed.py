"""`hash_text`: all that a later label needs is kept, and no text."""

import shutil

import msgspec
import pytest

from streamnb import Filter, InputError
from streamnb.features.extraction import extract
from streamnb.features.hashed_text import with_hashed_text
from streamnb.intake.parsing import as_record
from streamnb.mail.correspondence import Outgoing
from streamnb.mail.parser import parse_mail
from tests.mail.mails import HAM, SPAM, blatant, html, mail

PRIVATE = (
    b"From: Zebediah <zeb@example.org>\nTo: Quentin <q@example.test>\nSubject: marmalade\nX-Note: xylophone\n"
    b"Message-ID: <m1@example.org>\n\nthe quokka is at https://zoo.example/enclosure\n> quoted wombat\n"
)
WORDS = (b"zebediah", b"quentin", b"marmalade", b"xylophone", b"quokka", b"enclosure", b"wombat")


@pytest.fixture
def opened(trained_file, tmp_path):
    def opened(name="db", **settings):
        return Filter(shutil.copy(trained_file, tmp_path / name), **settings)

    return opened


def test_a_veiled_document_has_the_same_features():
    documents = [parse_mail(raw) for raw in (PRIVATE, HAM, mail(""), html('<a href="//a.example/b">c</a>'))]
    mixed = [with_hashed_text(documents[0]), documents[1], *map(with_hashed_text, documents[2:])]
    assert [part.tolist() for part in extract(mixed)] == [part.tolist() for part in extract(documents)]


@pytest.mark.parametrize("hashed", [False, True])
@pytest.mark.parametrize(
    "records",
    [
        [{"raw_b64": PRIVATE}],
        [{"raw_b64": PRIVATE, "label": "ham", "auto": True}],
        [{"id": "m", "label": "ham", "auto": True}, {"id": "m", "raw_b64": PRIVATE}],
    ],
)
def test_the_file_has_no_text(opened, tmp_path, records, hashed):
    with opened(hash_text=hashed) as spam_filter:
        spam_filter.run(records)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("db*")).lower()
    assert [word for word in WORDS if word in stored] == ([] if hashed else list(WORDS))


def test_a_label_by_id_teaches_and_revises_as_with_the_text(opened):
    outcomes = []
    for hashed in (False, True):
        with opened(f"{hashed}", hash_text=hashed) as spam_filter:
            ids = [spam_filter.score(b"Message-ID: <%d@a>\n" % n + HAM).id for n in range(2)]
            receipt = spam_filter.learn(label="spam", id=ids[0])
            revised = [(r.message_id, r.action, r.decided_by) for r in spam_filter.revisions().revisions]
            outcomes.append((receipt, revised, spam_filter.score(SPAM).score))
            assert spam_filter.verify().ok
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1] == [("<0@a>", "reject", "label"), ("<1@a>", "reject", "copy")]


def test_a_remembered_reply_is_still_spared_and_explained(opened):
    with opened(hash_text=True) as spam_filter:
        engine = spam_filter._engine
        engine.note_sent([Outgoing("ann", mail("", "To: pat@shop.example", "Message-ID: <s@a>"))])
        first = spam_filter.score(
            b"In-Reply-To: <s@a>\n" + blatant("spam", 1, "pat@shop.example"), tenant="ann"
        )
        with engine.query(current=True) as tables:
            [again] = engine.score([tables.recent.of(first.id)[0].message()], explain=True)
    assert (again.decided_by, again.score) == ("correspondent", first.score)
    assert sum(clue.contribution for clue in again.clues) == pytest.approx(first.score)


def test_its_labels_are_exported_and_erased(opened):
    with opened(hash_text=True) as spam_filter, opened("other") as other:
        before = spam_filter.status().digest
        spam_filter.learn(PRIVATE, "spam", auto=True)
        record = msgspec.json.encode(as_record(list(spam_filter._engine.labels())[-1]))
        assert other.run([msgspec.json.decode(record)])[0].result == "learned"
        assert other.status().digest == spam_filter.status().digest != before
        assert spam_filter.erase(tenant="q@example.test").labels == 1
        assert spam_filter.status().digest == before


def test_what_cannot_work_is_refused():
    with pytest.raises(InputError, match="default model"):
        Filter(None, hash_text=True, multiclass=True)
    with Filter(None, memory=1) as spam_filter:
        assert "hashed" in spam_filter.run([{"parsed_mail": {"hashed": "AAAA"}}])[0].error
