"""A postmaster erases a mailbox or a sender, however the mail came in."""

import mailbox
from contextlib import ExitStack, closing

import pytest

from streamnb.data.document import FIELD_CHARS
from streamnb.data.records import Record
from streamnb.engine.engine import Engine
from streamnb.mail.parser import mail_id, parse_mail
from streamnb.servers.local.server import serving_locally
from streamnb.servers.milter import MilterServer
from streamnb.service.embedded import Service
from tests.command import lines, streamnb
from tests.mail.guide import recipe, reserved_port
from tests.mail.mails import mail, multipart
from tests.mail.postfix import postfix
from tests.mail.test_carriers import report
from tests.mail.test_milter import conversation, offer, packet, replies

ANN, BOB, CLEO = (f"{name}@example.test" for name in ("ann", "bob", "cleo"))


def private(word, *headers, sender="doctor@clinic.example"):
    return mail(f"Your result is {word}.\n", f"From: {sender}", f"Subject: About {word}", *headers)


def held(db, *words):
    """Those of the words that are in the bytes of the file or of its journal."""
    data = b"".join(path.read_bytes() for path in db.parent.glob(f"{db.name}*") if path.is_file())
    return [word for word in words if word.encode() in data]


def erase(db, *options):
    [erasure] = streamnb("erase", "--db", db, *options).records
    return erasure["labels"], erasure["messages"]


@pytest.mark.parametrize("store", [mailbox.mbox, mailbox.Maildir])
@pytest.mark.parametrize("importing", [(), ("--tenant", ANN)])
@pytest.mark.parametrize("erasing", [("--tenant", ANN), ("--sender", "Doctor@clinic.example")])
def test_an_imported_mailbox(db, tmp_path, store, importing, erasing):
    crowd = ", ".join(f"Member of the Club {n} <m{n}@club.example>" for n in range(100))
    own = {
        "sorrel": private("sorrel", "To: Ann Lee <Ann+clinic@example.test>"),
        "teasel": private("teasel", f"To: {crowd}", f"Cc: {BOB},\n {ANN}"),
        "yarrow": private("yarrow", f"Delivered-To: {ANN}", "To: undisclosed-recipients:;"),
        "borage": private("borage", f"Envelope-to: {ANN}"),
        "sedum": f"Delivered-To: {ANN}\n".encode() + report(private("sedum")),
    }
    other = private("tansy", f"To: jo{ANN}, {ANN}.example", sender="shop@shop.example")
    for name, mails, options in (("ann", own.values(), importing), ("other", [other], ())):
        with closing(store(tmp_path / name)) as box:
            for raw in mails:
                box.add(raw)
        streamnb("learn", "--db", db, "--memory", 1, "--label", "ham", *options, tmp_path / name)
    assert held(db, *own) == list(own)
    assert erase(db, *erasing) == (len(own), 0)
    assert held(db, *own, "tansy") == ["tansy"]


@pytest.mark.parametrize("note", ["", "A long note. " * 40])
def test_an_export_keeps_whom_a_forward_and_its_original_were_for(db, tmp_path, note):
    enclosed = mail(private("sorrel", f"Cc: {ANN}"), "Content-Type: message/rfc822")
    forward = f"To: {BOB}\nSubject: Fwd: About sorrel\n".encode() + multipart("mixed", mail(note), enclosed)
    streamnb("learn", "--db", db, "--memory", 1, "--label", "spam", "--format", "eml", "-", input=forward)
    exported = streamnb("export", "--db", db)
    assert exported.records[0]["parsed_mail"]["recipients"] == f"to: {BOB}\ncc: {ANN}"
    for tenant in (ANN, BOB):
        streamnb(
            "learn", "--db", copy := tmp_path / f"{tenant}.db", "--memory", 1, "-", input=exported.stdout
        )
        assert streamnb("export", "--db", copy).stdout == exported.stdout
        assert (erase(copy, "--tenant", tenant), held(copy, "sorrel")) == ((1, 0), [])


def test_mail_through_postfix_by_cc_by_bcc_and_by_an_alias(folder, service, db):
    aliases = f"virtual_alias_maps = inline:{{ sales@example.test={ANN} }}\n"
    with (
        reserved_port() as port,
        postfix(folder, aliases + recipe("/etc/postfix/main.cf", milter=port)) as site,
        MilterServer(service, str(port)),
        serving_locally(service, db),
    ):
        site.receive(private("sorrel", f"To: {BOB}", f"Cc: {ANN}"), [BOB, ANN])
        hidden = site.receive(private("teasel", f"To: {BOB}"), [BOB, CLEO, ANN])
        aliased = site.receive(private("yarrow", "To: sales@example.test"), ["sales@example.test"])
        site.receive(private("tansy", f"To: {BOB}"), [BOB, CLEO])
        service.label(
            [
                Record(id=mail_id(hidden), label="ham"),
                Record(raw=aliased, label="spam", tenant=ANN, source=ANN, report=True),
            ]
        )
        assert erase(db, "--tenant", ANN) == (2, 3)
        assert held(db, "sorrel", "teasel", "yarrow", "tansy") == ["tansy"]


def through_the_milter(service, recipients):
    steps = conversation()
    steps[4:5] = [packet(b"R", f"<{address}>\0".encode()) for address in recipients]
    with MilterServer(service, "0") as milter:
        replies(milter.address, b"".join([offer(), *steps]))
    with service.engine.query(current=True) as tables:
        [seen] = tables.recent.where("tenant IS NULL")
    return seen.document


def test_the_envelope_is_kept_within_a_bound_and_gives_no_feature(service):
    many = [f"member{n}@example.test" for n in range(1000)]
    document = through_the_milter(service, many)
    kept = [line.removeprefix("to: ") for line in document.recipients.splitlines() if line != "to:"]
    assert len(document.recipients) <= FIELD_CHARS
    assert kept == many[: max(len(kept), 100)]
    assert "member" not in document.headers


def test_recipients_change_no_score_version_or_id(service):
    raw = private("sorrel", f"To: {ANN}")
    [message] = service.engine.parser.messages([Record(raw=raw)])
    assert (message.id, message.document.recipients) == ("31523e31ba44543dd13bde34", f"to: {ANN}")
    bare = {"text": "Your result is sorrel.", "subject": "About sorrel", "sender": "doctor@clinic.example"}
    [without] = service.score([Record(id="m", document=bare | {"headers": parse_mail(raw).headers})])
    [verdict] = service.judge([message])
    assert (verdict.score, verdict.version) == (without.score, without.version)


@pytest.mark.parametrize("served", [False, True])
def test_one_tenants_message_is_erased_by_its_id(db, served):
    records = [
        {"id": "7", "tenant": t, "text": w, "label": "ham"} for t, w in (("a", "sorrel"), ("b", "tansy"))
    ]
    streamnb("learn", "--db", db, "--memory", 1, "-", input=lines(records))
    with ExitStack() as running:
        if served:
            running.enter_context(serving_locally(Service(running.enter_context(Engine(db))), db))
        refusal = streamnb("erase", "--db", db, "--id", 7, status=2).stderr
        assert refusal == b"streamnb: tenants have different texts under this id: give the tenant too\n"
        assert erase(db, "--id", 7, "--tenant", "a") == (1, 0)
        assert held(db, "sorrel", "tansy") == ["tansy"]
