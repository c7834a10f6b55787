"""What a label teaches of a filter's report or a user's forward, and what is scored."""

import base64

import msgspec
import pytest

from streamnb.data.records import Record
from streamnb.intake.content import document_of
from streamnb.mail.parser import parse_mail
from streamnb.text.senders import address_in
from tests.mail.mails import HAM, SPAM, mail, multipart

ORIGINAL = parse_mail(SPAM)
ANN = f"From: Ann <ann@work.example>\nSubject: Fwd: {ORIGINAL.subject}\n".encode()
NOTE = "Another one.\n-- \nAnn Lee, https://www.work.example"
ATTACHED = mail(SPAM, "Content-Type: message/rfc822")


def report(original, kind="message/rfc822"):
    """As SpamAssassin's report_safe writes it."""
    inner = parse_mail(original)
    note = f"Content preview: {inner.text[:200]}\n\n pts rule name\n 3.5 BAYES_99  BODY: Bayes says spam"
    parts = multipart(
        "mixed", mail(note), mail(original, f"Content-Type: {kind}; x-spam-type=original"), boundary="report"
    )
    return f"From: {inner.sender}\nSubject: [SPAM] {inner.subject}\n".encode() + parts


@pytest.mark.parametrize("kind", ["message/rfc822", "text/plain"])
@pytest.mark.parametrize("label", ["spam", "ham"])
def test_a_report_teaches_its_original(kind, label):
    assert parse_mail(report(SPAM, kind)).to_learn(label) == ORIGINAL


@pytest.mark.parametrize(
    "part",
    [
        ATTACHED,
        mail(report(SPAM), "Content-Type: message/rfc822"),
        mail(
            base64.encodebytes(SPAM),
            "Content-Type: application/octet-stream; name=junk.eml",
            "Content-Transfer-Encoding: base64",
        ),
    ],
    ids=["attached", "a report", "a file"],
)
def test_a_forward_teaches_the_enclosed_mail_as_spam_and_itself_as_ham(part):
    document = parse_mail(ANN + multipart("mixed", mail(NOTE), part))
    assert document.to_learn("spam") == ORIGINAL
    assert document.to_learn("ham") == document


@pytest.mark.parametrize("quote", ["", "> "])
def test_a_forward_in_the_text_spares_the_forwarder(quote):
    lines = f"Von: {ORIGINAL.sender}\nDatum: heute\nBetreff: {ORIGINAL.subject}\n\n{ORIGINAL.text}"
    quoted = "".join(quote + line for line in lines.splitlines(keepends=True))
    taught = parse_mail(ANN + mail(f"{NOTE}\n\n{quoted}")).to_learn("spam")
    assert taught.same_message(ORIGINAL)
    assert taught.headers == ""


@pytest.mark.parametrize(
    ("prefix", "names"),
    [
        ("TR :", "De\u00a0:|Envoyé\u00a0:|À\u00a0:|Objet\u00a0:"),
        ("Πρθ:", "Από:|Ημερομηνία:|Προς:|Θέμα:"),
        ("轉寄：", "寄件者：|日期：|收件者：|主旨："),
        ("अग्रेषित:", "प्रेषक:|दिनांक:|प्रति:|विषय:"),
        ("إعادة توجيه:", "\u200fمن:|\u200fالتاريخ:|\u200fإلى:|\u200fالموضوع:"),
        ("[EXT] İLT:", "*Kimden:*|*Tarih:*|*Kime:*|*Konu:*"),
    ],
)
def test_a_forward_is_known_by_its_shape_in_any_language(prefix, names):
    values = ORIGINAL.sender, "14.3.2026 10:00", "ann@work.example,\n  bob@work.example", ORIGINAL.subject
    block = "".join(f"{name} {value}\n" for name, value in zip(names.split("|"), values, strict=True))
    raw = f"From: ann@work.example\nSubject: {prefix} {ORIGINAL.subject}\n\nHm.\n\n{block}\n{ORIGINAL.text}"
    assert parse_mail(raw.encode()).to_learn("spam").same_message(ORIGINAL)


@pytest.mark.parametrize(
    "head",
    ["Subject: AW: Lunch", "Subject: EXTERNAL: RE: Lunch", "Subject: Freagra: Lunch\nTo: ann@work.example"],
)
def test_a_reply_in_that_shape_teaches_itself(head):
    block = "From: ann@work.example\nSent: today\nSubject: Lunch\n\nshall we?"
    assert parse_mail(f"From: eve@bad.example\n{head}\n\nOpen my file.\n\n{block}".encode()).forwarded is None


@pytest.mark.parametrize(
    ("block", "sender"),
    [
        ("From: Eve <\neve@bad.example>\nSubject: Win [50%\noff]\nTo: ann@work.example", "eve@bad.example"),
        ("From: Eve\nTo: ann@work.example\nSubject: RE: Win [50% off]", ""),
        (
            "Tel: 1\nFax: 2\nMail: ann@work.example\n\n---\nFrom: eve@bad.example\nSent: now\nSubject: Win",
            "eve@bad.example",
        ),
    ],
)
def test_the_forwarder_is_never_taken_for_the_sender(block, sender):
    raw = f"From: ann@work.example\nSubject: FW: Win [50% off]\n\nHm.\n\n{block}\n\nsend the fee"
    taught = parse_mail(raw.encode()).forwarded
    assert (address_in(taught.sender), taught.text) == (sender, "send the fee")


@pytest.mark.parametrize("pitch", ["the prize is at https://prize.example", "the prize is yours " * 100])
@pytest.mark.parametrize("parameter", ["", "; x-spam-type=original"])
def test_spam_that_carries_a_harmless_mail_is_still_learned(pitch, parameter):
    decoy = parse_mail(HAM)
    head = f"From: {decoy.sender}\nSubject: {decoy.subject}\n".encode()
    raw = head + multipart("mixed", mail(pitch), mail(HAM, f"Content-Type: message/rfc822{parameter}"))
    assert pitch.strip() in parse_mail(raw).to_learn("spam").text


def test_the_carrier_and_the_enclosed_mail_are_both_scored():
    document = parse_mail(report(SPAM))
    assert "Bayes says spam" in document.text
    assert ORIGINAL.text in document.text


def test_a_parsed_mail_keeps_what_it_carries():
    document = parse_mail(report(ANN + multipart("mixed", mail(NOTE), ATTACHED)))
    assert (document.to_learn("spam"), document.to_learn("ham").sender) == (
        ORIGINAL,
        "Ann <ann@work.example>",
    )
    record = msgspec.convert({"parsed_mail": msgspec.to_builtins(document)}, Record)
    assert document_of(record) == document


@pytest.mark.parametrize("way", ["with the mail", "by id", "by id, ahead of the mail", "after a ham label"])
def test_the_ledger_holds_the_enclosed_mail(service, way):
    raw = ANN + multipart("mixed", mail(NOTE), ATTACHED)
    spam = Record(id="forward", raw=raw if way == "with the mail" else None, label="spam", source="ann")
    if way == "by id":
        service.score([Record(id="forward", raw=raw)])
    elif way == "after a ham label":
        service.label([Record(id="forward", raw=raw, label="ham", source="ann")])
    service.label([spam])
    if way == "by id, ahead of the mail":
        service.score([Record(id="forward", raw=raw)])
    *_, row = (row for row in service.engine.labels() if row.id == "forward")
    assert (row.label, row.document) == ("spam", ORIGINAL)
