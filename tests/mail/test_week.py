"""The guide's week, with `serve` and real Postfix, Dovecot and rspamd. The mails are synthetic."""

import os
import shutil
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest

from streamnb import Filter
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.ledger.entries import AUTOPILOT, OTHER_FILTER
from streamnb.mail.parser import mail_id
from tests.command import STREAMNB, streamnb
from tests.kafka.pipeline import eventually
from tests.mail.dovecot import ANN, BOB, CLEO, GERMAN_FOLDERS, PASSWORD, VERSIONS, dovecot
from tests.mail.guide import options_in, recipe, reserved_port
from tests.mail.mails import blatant, crlf, gazette, mail
from tests.mail.postfix import postfix
from tests.mail.rspamd import rspamd, scoring
from tests.mail.serving import served

ALIAS = "garden@example.test"
ENVIRONMENT = "/etc/default/streamnb"
MAIN = """
virtual_transport = lmtp:inet:127.0.0.1:{lmtp}
virtual_alias_maps = inline:{{ {alias}={ann} }}
smtpd_sasl_type = dovecot
smtpd_sasl_path = inet:127.0.0.1:{sasl}
transport_maps = inline:{{ shop.example=discard: }}
"""
MASTER = """
discard unix - - n - - discard
127.0.0.1:{submission} inet n - n - - smtpd
  -o smtpd_sasl_auth_enable=yes
  -o smtpd_relay_restrictions=permit_sasl_authenticated,reject
"""


class Host:
    def __init__(self, db, boxes, smtp, ports):
        self.db, self.boxes, self.smtp, self.ports = db, boxes, smtp, ports

    @contextmanager
    def serving(self):
        options = options_in((self.boxes.folder / "environment").read_text())
        command = [*STREAMNB, "serve", "--db", self.db]
        with served(command, self.db.with_name("log"), env=os.environ | options):
            yield

    def receive(self, raw, *to, client=None):
        """Returns the folders in which it lands."""
        with client or self.smtp.connect_as_stranger() as session:
            session.sendmail("sender@example.org", to, crlf(raw))
        users = [ANN if address == ALIAS else address for address in to]
        return [
            eventually(lambda user=user: self.boxes.where(user, raw), what=self.boxes.log)[0]
            for user in users
        ]

    def submit(self, user, raw, to):
        with self.smtp.connect(self.ports["submission"]) as session:
            session.login(user, PASSWORD)
            session.sendmail(user, [to], crlf(raw))

    def labels(self, raw):
        with Engine(self.db, Settings(), readonly=True) as engine:
            return {(row.label, row.source) for row in engine.labels() if row.id == mail_id(raw)}

    def revised(self, raw):
        with Filter(self.db, readonly=True) as spam:
            return {
                r.tenant for r in spam.revisions().revisions if (r.id, r.action) == (mail_id(raw), "reject")
            }


@pytest.fixture(params=VERSIONS)
def host(request, site_file, db, folder):
    shutil.copy(site_file, db)
    with ExitStack() as started:
        names = ("spamd", "milter", "submission", "return")
        ports = {name: started.enter_context(reserved_port()) for name in names}
        boxes = started.enter_context(dovecot(request.param, ports["spamd"], GERMAN_FOLDERS))
        options = recipe(ENVIRONMENT, ports["spamd"], ports["milter"]) + recipe(f"{ENVIRONMENT}, in a trial")
        boxes.write("environment", options)
        main = started.enter_context(rspamd(folder))(ports["milter"]) + recipe(
            "/etc/postfix/main.cf, in a trial"
        )
        main += MAIN.format(alias=ALIAS, ann=ANN, **boxes.ports)
        master = recipe("/etc/postfix/master.cf, in a trial").replace("10025", str(ports["return"]))
        smtp = started.enter_context(postfix(folder, main, master + MASTER.format(**ports)))
        yield Host(db, boxes, smtp, ports)
        assert boxes.errors() == []


def test_a_week(host):
    with host.serving():
        the_trial_learns_from_rspamd_and_from_users(host)
    switch = recipe("Switch").replace(ENVIRONMENT, str(host.boxes.folder / "environment"))
    host.boxes.shell(f"systemctl() {{ :; }}\n{switch}")
    with host.serving():
        either_filter_files_spam(host)
        each_recipient_has_their_own_verdict(host)
        a_reply_is_not_junked_but_a_forged_one_is(host)
        a_campaign_is_retracted(host)
    assert host.receive(blatant("spam", 1099), BOB) == ["INBOX"]


def the_trial_learns_from_rspamd_and_from_users(host):
    yes, no = b"X-Spam-Status: Yes, score=99\n", b"X-Spam-Status: No, score=0\n"
    skipped, handed_back, ham, mistaken = (blatant("ham", 1000 + n) for n in range(4))
    spam = blatant("spam", 1000)
    # rspamd writes no status on mail from a local address.
    assert host.receive(yes + skipped, BOB, client=host.smtp.connect()) == ["INBOX"]
    assert host.receive(no + handed_back, BOB, client=host.smtp.connect(host.ports["return"])) == ["INBOX"]
    for raw in (scoring(9, mistaken), no + scoring(9, spam), yes + ham):
        assert host.receive(raw, BOB) == ["INBOX"]
    assert host.boxes.marks(BOB, spam)["X-Streamnb-Action"] == "reject"
    eventually(lambda: ("ham", OTHER_FILTER) in host.labels(ham))  # they are learned in order
    assert host.labels(skipped) <= {("ham", AUTOPILOT)}  # its own guess comes in the background
    assert [host.labels(raw) for raw in (handed_back, spam, ham, mistaken)] == [
        {(label, OTHER_FILTER)} for label in ("ham", "spam", "ham", "spam")
    ]

    # Bob finds it in Junk, where a rule for rspamd's mark would have put it.
    host.boxes.shell(f"doveadm move -u {BOB} Werbung mailbox INBOX header X-Streamnb-Id {mail_id(mistaken)}")
    host.boxes.move(BOB, mistaken, "Werbung", "INBOX")
    assert host.labels(mistaken) == {("ham", BOB)}


def either_filter_files_spam(host):
    mails = [blatant("spam", 1010), scoring(9, blatant("ham", 1010)), blatant("ham", 1011)]
    assert [host.receive(raw, BOB) for raw in mails] == [["Werbung"], ["Werbung"], ["INBOX"]]


def each_recipient_has_their_own_verdict(host):
    assert host.receive(gazette(1), ANN, BOB) == ["INBOX", "INBOX"]
    host.boxes.move(ANN, gazette(1), "INBOX", "Werbung")
    assert host.receive(gazette(2), ANN, BOB) == ["Werbung", "INBOX"]
    assert host.receive(gazette(3), ALIAS) == ["Werbung"]


def a_reply_is_not_junked_but_a_forged_one_is(host):
    def reply(number, sender):
        return b"In-Reply-To: <order@example.test>\n" + blatant("spam", number, sender)

    order = mail("Have you any seed potatoes?\n", f"From: {CLEO}", "Message-ID: <order@example.test>")
    host.submit(CLEO, order, "sales@shop.example")
    eventually(lambda: _ties(host.db))
    real, forged = reply(1020, "help@shop.example"), reply(1021, "help@elsewhere.example")
    assert host.receive(real, CLEO, BOB) == ["INBOX", "Werbung"]
    marks = host.boxes.marks(CLEO, real)
    assert (marks["X-Streamnb-Action"], marks["X-Streamnb-Decided-By"]) == ("review", "correspondent")
    assert host.receive(forged, CLEO) == ["Werbung"]


def _ties(db):
    with closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as connection:
        return connection.execute("SELECT count(*) FROM correspondents").fetchone()[0]


def a_campaign_is_retracted(host):
    host.boxes.retract(host.db)
    campaign = blatant("ham", 1030, "prizes@campaign.example")
    assert host.receive(campaign, ANN, BOB) == ["INBOX", "INBOX"]
    host.boxes.read(BOB, campaign)
    (sample := host.db.with_name("sample.eml")).write_bytes(
        campaign.replace(b"Message-ID: <", b"Message-ID: <2")
    )
    streamnb("learn", "--db", host.db, "--label", "spam", sample)
    eventually(lambda: {ANN, BOB} <= host.revised(campaign))
    host.boxes.retract(host.db)
    assert [host.boxes.where(user, campaign) for user in (ANN, BOB)] == [["Werbung"], ["INBOX"]]
    assert {source for _, source in host.labels(campaign)} & {ANN, BOB} == set()
