"""What marks nearly a whole class is left out of an import and of an evaluation."""

import base64
import json
import random

import pytest

from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.evaluation.examples import examples
from streamnb.readers import Batch
from streamnb.readers.importing import Import
from streamnb.readers.refusals import Refusals
from tests import synthetic
from tests.command import streamnb

MARKS = {
    "start": ({"subject": "***UNWANTED*** {}"}, "a subject that starts with '***UNWANTED***'"),
    "score": ({"subject": "[Werbung {n}.{n}]{}"}, "a subject that starts with '[Werbung 0.0]'"),
    "end": ({"subject": "{} (垃圾邮件)"}, "a subject that ends with '(垃圾邮件)'"),
    "header": ({"header": "X-Acme-Verdict: bad, level {n}\n"}, "the header 'x-acme-verdict: bad, level 0'"),
    "banner": ({"text": "Acme held this for {n} days\n{}"}, "the line 'Acme held this for 0 days'"),
}


def mails(label, count=60, subject="{}", header="", text="{}", unmarked=10):
    chance = random.Random(label)
    for n in range(count):
        forms = (subject, header, text) if n % unmarked else ("{}", "", "{}")
        words = (synthetic.text(chance, label, 5), "", synthetic.text(chance, label, 40))
        filled = [form.format(own, n=n) for form, own in zip(forms, words, strict=True)]
        raw = "Received: by mx.example\nMIME-Version: 1.0\nSubject: {}\n{}\n{}\n".format(*filled)
        yield Record(id=f"{label}{n}", label=label, raw=raw.encode())


def batches(records, size=7):
    records = list(records)
    return [Batch(records[i : i + size], "", range(size)) for i in range(0, len(records), size)]


def imported(*imports):
    with Engine(None, Settings(), model={"memory": 1}) as engine:
        marks = [mark for records in imports for mark in Import(engine, None).run(batches(records)).marks]
        with engine.query() as tables:
            rows = tables.ledger.at([row[0] for row in tables.ledger.standing()]).values()
        return {row.id: row.document for row in rows}, marks


@pytest.mark.parametrize("order", ["together", "spam first", "ham first"])
@pytest.mark.parametrize(("mark", "named"), MARKS.values(), ids=MARKS)
def test_a_marked_folder_is_learned_as_a_clean_one_and_the_import_says_so(mark, named, order):
    ham, spam = list(mails("ham")), list(mails("spam", **mark))
    imports = {"together": [ham + spam], "spam first": [spam, ham], "ham first": [ham, spam]}[order]
    documents, [warning] = imported(*imports)
    assert f"90% of the spam has {named}" in warning
    assert (documents, []) == imported([*ham, *mails("spam")])


def test_a_header_of_any_name_and_value_is_a_mark_if_the_other_class_lacks_it():
    spam = [
        Record(id=r.id, label="spam", raw=b"Quarantine: %s\n" % base64.b32encode(r.raw[60:65]) + r.raw)
        for r in mails("spam")
    ]
    documents, [warning] = imported(mails("ham"), spam)
    assert "the header 'quarantine'" in warning
    assert documents == imported(mails("ham"), mails("spam"))[0]


@pytest.mark.parametrize(
    "records",
    [
        [*mails("ham", subject="[External] {}"), *mails("spam", subject="[External] {}")],
        [*mails("ham"), *mails("spam", subject="ADV: {}", unmarked=2)],
        [*mails("ham"), *mails("spam", count=15, subject="ADV: {}")],
        [
            Record(text=f"WIN! Claim your prize,\nit is waiting\n{'x' * n}", label="spam")
            for n in range(1, 30)
        ],
    ],
    ids=["both classes", "half a class", "few messages", "one campaign"],
)
def test_what_is_no_mark_stays(records):
    assert imported(records)[1] == []


def test_the_mail_inside_a_forward_is_what_is_surveyed():
    head = b"From: ann@example.org\nSubject: see this\nContent-Type: message/rfc822\n\n"
    spam = [Record(id=r.id, label="spam", raw=head + r.raw) for r in mails("spam", **MARKS["start"][0])]
    assert imported(spam)[0] == imported(mails("spam"))[0]


def test_an_evaluation_neither_scores_nor_learns_the_mark(caplog):
    def seen(**mark):
        with Engine(None, Settings(), model={"memory": 1}) as engine:
            found = examples(engine, batches([*mails("ham"), *mails("spam", **mark)]), Refusals())
            return [example.label.document for example in found]

    assert seen(**MARKS["start"][0]) == seen()
    assert "***UNWANTED***" in caplog.text


def test_the_command_warns_and_a_second_import_changes_nothing(tmp_path):
    records = synthetic.labelled(80)
    lines = (json.dumps(r | {"text": "[removed] " * (r["label"] == "spam") + r["text"]}) for r in records)
    (tmp_path / "all.jsonl").write_text("\n".join(lines))
    first, second = (streamnb("learn", "--memory", "1", "all.jsonl", cwd=tmp_path) for _ in range(2))
    assert "100% of the spam has a text that starts with '[removed]'" in first.stderr.decode()
    assert second.records[0]["unchanged"] == 80


def test_a_mailboxs_header_that_is_left_out_still_says_whose_mail_it_is():
    own = mails("spam", header="Envelope-to: trap@example.test\n")
    documents, [warning] = imported([*mails("ham"), *own])
    assert "trap" in warning
    assert "trap" not in documents["spam1"].headers
    assert documents["spam1"].recipients == "envelope-to: trap@example.test"
