"""Comparing two filters' verdicts on a mailbox."""

import os
import pty
import subprocess

import pytest

from streamnb.errors import InputError
from streamnb.evaluation.agreement import Tally
from streamnb.mail.parser import mail_id
from tests.command import STREAMNB, streamnb
from tests.mail.mails import HAM, SPAM, crlf, letter, mail, multipart
from tests.mail.test_spamc import client

YES, NO = b"X-Spam-Status: Yes, score=9.0\n", b"X-Spam-Status: No, score=1.0\n"
MISSED, LOST = letter("spam", -3), letter("ham", -3)


def mbox(path, mails):
    path.write_bytes(b"".join(b"From a Mon Jan  5 10:00:00 2026\n" + raw + b"\n" for raw in mails))
    return path


def test_the_marks_of_a_trial_and_a_judgement_now_give_the_same_account(serve, trained_file, tmp_path):
    on_trial, deciding = client(serve(trial=True).address), client(serve().address)
    theirs = [YES + SPAM, NO + HAM, NO + MISSED, YES + LOST]
    marked = mbox(tmp_path / "marked", [*(on_trial(mail=raw) for raw in theirs), HAM, deciding(mail=SPAM)])
    *found, total = streamnb("trial", marked).records
    assert [(one["place"], one["id"], one["action"], one["other"]) for one in found] == [
        ("message 3", mail_id(MISSED), "reject", "ham"),
        ("message 4", mail_id(LOST), "accept", "spam"),
    ]
    assert total["other_spam"] == total["other_ham"] == {"accept": 1, "review": 0, "reject": 1}
    assert (total["compared"], list(total["skipped"].values())) == (4, [1, 1])
    now = streamnb("trial", "--db", trained_file, mbox(tmp_path / "old", theirs)).records
    assert now == [*found, total | {"skipped": {}}]


@pytest.mark.parametrize(
    ("header", "spam"),
    [
        (b"x-spam-flag: yes", 1),
        (b"X-Spam: Yes", 1),
        (b"X-Bogosity:\n Spam, tests=bogofilter", 1),
        (b"X-Bogosity: Unsure", 0),
        (b"X-Spam-Flag: NO", 0),
        (b"Subject: X-Spam: Yes", 0),
    ],
)
@pytest.mark.parametrize("ends", [bytes, crlf])
def test_other_filters_marks(header, spam, ends):
    tally = Tally()
    tally.add("", ends(b"X-Streamnb-Action: reject\n" + header + b"\n" + SPAM))
    assert (tally.total().compared, tally.total().other_spam["reject"]) == (1, spam)


def test_a_header_of_ones_own_and_marks_inside_a_report():
    original = mail(
        b"X-Streamnb-Action: review\n" + SPAM, "Content-Type: message/rfc822; x-spam-type=original"
    )
    report = b"X-Verdict: Junk (9)\n" + multipart("mixed", mail("This may be spam."), original)
    found = Tally(["x-verdict: junk"]).add("here", report)
    assert (found.action, found.other) == ("review", "spam")
    with pytest.raises(InputError, match="start of a header"):
        Tally(["junk"])


def test_on_a_terminal_a_subject_stays_text(tmp_path):
    raw = mail("hello", "X-Streamnb-Action: reject", "Subject: =?utf-8?q?caf=C3=A9_=1B[2J?=")
    reader, terminal = pty.openpty()
    subprocess.run([*STREAMNB, "trial", mbox(tmp_path / "box", [raw])], stdout=terminal, check=True)
    os.close(terminal)
    shown = ""
    with os.fdopen(reader, "rb", buffering=0) as screen:
        while "--spam-header" not in shown:
            shown += screen.read(4096).decode()
    assert "only streamnb   café \\x1b[2J" in shown
    assert "They agree on 0 of 1 mails." in shown
