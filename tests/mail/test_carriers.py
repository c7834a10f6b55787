"""What a label teaches of a filter's report or a user's forward, and what is scored."""

import base64

import msgspec
import pytest

from streamnb.intake.content import document_of
from streamnb.mail.parsing import parse_mail
from streamnb.records import Record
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
    assert parse_mail(report(SPAM, kind)).lesson(label) == ORIGINAL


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
    assert document.lesson("spam") == ORIGINAL
    assert document.lesson("ham") == document


@pytest.mark.parametrize("quote", ["", "> "])
def test_a_forward_in_the_text_spares_the_forwarder(quote):
    lines = f"Von: {ORIGINAL.sender}\nDatum: heute\nBetreff: {ORIGINAL.subject}\n\n{ORIGINAL.text}"
    quoted = "".join(quote + line for line in lines.splitlines(keepends=True))
    taught = parse_mail(ANN + mail(f"{NOTE}\n\n{quoted}")).lesson("spam")
    assert taught.same_message(ORIGINAL)
    assert taught.headers == ""


@pytest.mark.parametrize("pitch", ["the prize is at https://prize.example", "the prize is yours " * 100])
@pytest.mark.parametrize("parameter", ["", "; x-spam-type=original"])
def test_spam_that_carries_a_harmless_mail_is_still_learned(pitch, parameter):
    decoy = parse_mail(HAM)
    head = f"From: {decoy.sender}\nSubject: {decoy.subject}\n".encode()
    raw = head + multipart("mixed", mail(pitch), mail(HAM, f"Content-Type: message/rfc822{parameter}"))
    assert pitch.strip() in parse_mail(raw).lesson("spam").text


def test_the_carrier_and_the_enclosed_mail_are_both_scored():
    document = parse_mail(report(SPAM))
    assert "Bayes says spam" in document.text
    assert ORIGINAL.text in document.text


def test_a_parsed_mail_keeps_what_it_carries():
    document = parse_mail(report(ANN + multipart("mixed", mail(NOTE), ATTACHED)))
    assert (document.lesson("spam"), document.lesson("ham").sender) == (ORIGINAL, "Ann <ann@work.example>")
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
