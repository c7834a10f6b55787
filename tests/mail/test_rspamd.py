"""The rspamd recipe in a real Postfix and rspamd. The mails are synthetic."""

import email
import smtplib

import pytest

from streamnb.servers.milter import MilterServer
from tests.mail.guide import shared_folder
from tests.mail.mails import FORGED, HAM, SPAM
from tests.mail.postfix import postfix
from tests.mail.rspamd import rspamd, scoring

INNOCENT = b"X-Spam: No\nX-Spam-Flag: NO\nX-Spam-Status: No, score=0.0 required=5.0 tests=NONE autolearn=no\n"


@pytest.fixture(scope="module")
def receive(milter_port):
    def marks(raw):
        with site.connect_as_stranger() as client:
            return email.message_from_bytes(site.receive(raw, client=client))

    with shared_folder() as folder, rspamd(folder) as main, postfix(folder, main(milter_port)) as site:
        yield marks


@pytest.mark.parametrize("forged", [b"", INNOCENT, FORGED], ids=["plain", "forged-no", "forged-yes"])
def test_each_filter_marks_by_its_own_score(receive, service, milter_port, forged):
    with MilterServer(service, str(milter_port)):
        for raw, flags in ((SPAM, ["YES"]), (HAM, None)):
            for points in (0, 14):  # rspamd marks from 6, and refuses from 15
                marks = receive(forged + scoring(points, raw))
                assert marks.get_all("X-Spam-Flag") == flags
                assert ("Yes" in marks.get_all("X-Spam", [])) == bool(points)
                [status] = marks.get_all("X-Spam-Status")
                assert "tests=STREAMNB_" in status
        with pytest.raises(smtplib.SMTPDataError, match="Spam message rejected"):
            receive(forged + scoring(15, HAM))


def test_rspamds_score_is_the_same_with_and_without_streamnb(receive, service, milter_port):
    mails = [INNOCENT + scoring(7, HAM), FORGED + scoring(3, SPAM)]
    alone = [receive(raw) for raw in mails]
    with MilterServer(service, str(milter_port), trial=True):
        beside = [receive(raw) for raw in mails]
    for copies in (alone, beside):
        assert [marks.get_all("X-Spam-Status") for marks in copies] == [
            ["Yes, score=7.00"],
            ["No, score=3.00"],
        ]
    assert [marks.get_all("X-Streamnb-Action") for marks in beside] == [["accept"], ["reject"]]
