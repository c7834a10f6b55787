"""The Exim recipes in the real program, which can deliver to a scratch folder only."""

import email
import smtplib
from contextlib import contextmanager

import pytest

from streamnb.mail.parser import mail_id
from tests.mail.guide import AS_USER, USER, Site, check_marks, recipe, reserved_port, running
from tests.mail.mails import HAM, SPAM
from tests.programs import require

MAIN, ACL = "/etc/exim4/conf.d/main/50_streamnb", "/etc/exim4/streamnb.acl"


@contextmanager
def exim(folder, main, acl):
    with reserved_port() as smtp:
        configure(folder, smtp, main, acl)
        with running(require("exim4"), "-C", folder / "exim.conf", "-bdf", **AS_USER):
            yield Site(folder, smtp)


def configure(folder, smtp, main, acl):
    (folder / "exim.conf").write_text(f"""
primary_hostname = mx.example.test
exim_user = {USER.pw_uid}
exim_group = {USER.pw_gid}
exim_path = {require("exim4")}
spool_directory = {folder}/home/spool
log_file_path = {folder}/home/%s.log
local_interfaces = 127.0.0.1.{smtp}
keep_environment =
tls_advertise_hosts =
host_lookup =
acl_smtp_rcpt = accept domains = example.test
acl_smtp_data = data
{main}
begin acl
data:
{acl}
accept
begin routers
everyone:
  driver = accept
  transport = inbox
begin transports
inbox:
  driver = appendfile
  directory = {folder}/home/Maildir
  maildir_format
  user = {USER.pw_uid}
  group = {USER.pw_gid}
""")


def test_spam_is_marked_and_ham_is_not(folder, port, service):
    with exim(folder, recipe(MAIN, port), recipe(ACL)) as site:
        check_marks(site, service)


def test_spam_can_be_refused(folder, port):
    with exim(folder, recipe(MAIN, port), "deny".join(recipe(ACL).rsplit("warn", 1))) as site:
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            site.receive(SPAM)
        assert b"X-Spam-Status: No" in site.receive(HAM)


def test_mail_is_delivered_while_the_filter_is_down(folder):
    with reserved_port() as closed, exim(folder, recipe(MAIN, closed), recipe(ACL)) as site:
        assert b"X-Spam" not in site.receive(SPAM)


def test_a_trial_beside_another_spamd(folder, port, serve):
    on_trial = serve(trial=True).address.rpartition(":")[2]
    acl = recipe(f"{ACL}, in a trial", on_trial).replace(" 783\n", f" {port}\n")
    acl += "warn spam = nobody\n add_header = X-Spam-Score: $spam_score"
    with exim(folder, recipe(f"{MAIN}, in a trial"), acl) as site:
        marks = email.message_from_bytes(site.receive(b"X-Streamnb-Action: accept\n" + SPAM))
    assert (marks.get_all("X-Streamnb-Action"), marks["X-Streamnb-Id"]) == (["reject"], mail_id(SPAM))
    assert marks.get_all("X-Streamnb-Decided-By") == ["score"]
    assert float(marks["X-Spam-Score"]) >= 5
